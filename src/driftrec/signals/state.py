"""All the signals of one model: they take events, and describe candidates for the blend."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from driftrec.kernels.arrays import Codes, Floats, State, grown
from driftrec.kernels.executor import Executor
from driftrec.kernels.rows import Rows
from driftrec.kernels.vectors import LANES, aligned
from driftrec.signals import candidates, memory_features, neighbours, pace, streams, taste, trend
from driftrec.signals.candidates import Request
from driftrec.signals.events import Events, Moment, Scale
from driftrec.signals.features import COLUMNS, NAMES
from driftrec.signals.lanes import Slate
from driftrec.signals.memory import Memory, Occasions
from driftrec.signals.queues import Queues
from driftrec.signals.taste import Taste
from driftrec.signals.trend import Trend
from driftrec.signals.votes import Voters, blank

_NO_VECTORS = np.empty((0, 0), np.float32)


class Described(NamedTuple):
    slate: Slate
    features: Floats
    own: Voters
    neighbours: Voters


@dataclass
class Signals:
    """A signal that a model does without is None. Every user's arrays have one spare row at
    `user_count`, which stands for someone unknown."""

    scale: Scale
    user_count: int
    item_count: int
    memory: Memory
    half_lives: Floats
    pace_prior: tuple[float, float]
    """The mean and spread of users' log2 half-lives. A spread of 0 gives everyone the mean."""
    trend: Trend
    user_queues: Queues
    item_queues: Queues | None = None
    links: Rows | None = None
    taste: Taste | None = None

    @classmethod
    def with_room(
        cls, scale: Scale, events: Events, shape: tuple[int, int], neighbours: bool
    ) -> Self:
        """Empty signals, with room for these events."""
        users, items = shape[0] + 1, shape[1]
        memory, queues = Memory.with_room(events, users), Queues.with_room(events.user, users)
        item_queues = Queues.with_room(events.item, items) if neighbours else None
        half_lives, empty = np.ones(users, np.float32), Trend.empty(items)
        return cls(scale, *shape, memory, half_lives, (0.0, 0.0), empty, queues, item_queues)

    def count(self, events: Events, executor: Executor | None = None) -> Occasions:
        """Take events, for which there is room, into memory, trend and the queues."""
        meant = self.memory.learn(events, self.scale.visit, executor)
        timed = (events.crowd_time, meant.weight)
        jobs = [
            lambda: self.trend.learn(events, meant, self.item_count),
            lambda: self.user_queues.push(events.user, events.item, *timed),
            lambda: self.item_queues and self.item_queues.push(events.item, events.user, *timed),
        ]
        list((executor.map if executor else map)(lambda job: job(), jobs))
        return meant

    def survey(self, moment: Moment, per_user_rate: bool) -> None:
        """Work out what depends on everyone at once: the leading items, and the usual pace."""
        self.trend.survey(moment.crowd_time)
        self.pace_prior, self.half_lives = self.memory.paces(per_user_rate)

    def make_room(self, user_count: int, item_count: int) -> None:
        """Make room for users and items with no events yet."""
        self.user_count, self.item_count = user_count, item_count
        self.memory.grow(user_count + 1)
        self.user_queues.grow(user_count + 1)
        self.half_lives = grown(self.half_lives, user_count + 1, 2 ** self.pace_prior[0])
        for part in (self.item_queues, self.links):
            if part:
                part.grow(item_count)
        if self.taste:
            self.taste.make_room(user_count + 1, item_count)

    def update(self, events: Events) -> None:
        """Take more events, at a cost that depends on their number alone."""
        self.memory.pairs.insert(events.user, events.item)
        self.user_queues.make_room(events.user)
        if self.item_queues:
            self.item_queues.make_room(events.item)
        fresh = self.count(events).weight > 0
        users = np.unique(events.user)
        self.half_lives[users] = pace.half_lives(self.memory.pace_evidence(users), self.pace_prior)
        self.trend.lead(np.union1d(self.trend.leaders, events.item))
        if self.links:
            streams.relink(self.links, events.user[fresh], self.user_queues.rows, self.trend.items)
        if self.taste:
            self.taste.learn(events.take(fresh))

    def forget(self, user: int) -> None:
        if self.item_queues:
            self.item_queues.remove(self.memory.pairs.row(user), user)
        if self.taste:
            self.taste.forget(user)
        self.memory.forget(user)
        self.user_queues.rows.clear(user)
        self.user_queues.stamps[user], self.half_lives[user] = 0, 2 ** self.pace_prior[0]

    def describe(
        self, users: Codes, moment: Moment, request: Request, tastes: Floats | None = None
    ) -> Described:
        """Candidates for these users, with their features. `tastes` stand in for their vectors."""
        memory, queues = self.memory, self.user_queues
        own = neighbours.latest(users, queues.rows.arrays)
        others = nobody = Voters(
            np.empty((len(users), 0), np.int32), np.empty((len(users), 0, 2), np.float32)
        )
        if self.item_queues:
            others = neighbours.nearest(
                users, own, moment.crowd_time, self.item_queues.rows.arrays, self.item_queues.stamps,
                queues.stamps, self.trend.items, memory.users, blank("users", self.user_count + 1, 2),
            )  # fmt: skip
        vectors = _NO_VECTORS
        if self.taste:
            vectors, tastes = (
                self.taste.items,
                self.taste.users[users] if tastes is None else tastes,
            )
        sums = (blank("neighbours", self.item_count, 2), blank("streams", self.item_count, 2))
        starts, items, places, votes, peaks = candidates.gather(
            users, request, memory.pairs.arrays, others, queues.rows.arrays,
            own if self.links else nobody, (self.links or queues.rows).arrays, self.trend.leaders,
            vectors if tastes is None else tastes, vectors, sums, blank("marks", self.item_count, 1),
        )  # fmt: skip
        slate = Slate(
            users, memory_features.traits(users, moment.time, memory.users), starts, items, places
        )
        features = aligned(np.empty(len(items) * len(NAMES) + LANES, np.float32)).reshape(
            -1, len(NAMES)
        )
        pairs = memory.pairs.arrays.values
        memory_features.describe(slate, moment.time, pairs, memory.users, self.half_lives, features)
        trend.describe(
            slate, moment, self.trend.items, self.trend.usual, features, COLUMNS["trend"].start
        )
        candidates.describe(slate, votes, features, COLUMNS["neighbours"].start)
        if self.taste and tastes is not None:
            taste.describe(slate, own, tastes, peaks, vectors, features, COLUMNS["taste"].start)
        else:
            features[:, COLUMNS["taste"]] = 0
        return Described(slate, features, own, others)

    def state(self) -> State:
        users, items = self.user_count, self.item_count
        return {
            "scale": vars(self.scale),
            "memory": self.memory.state(users),
            "half_lives": self.half_lives[:users],
            "pace_prior": list(self.pace_prior),
            "trend": self.trend.state(items),
            "user_queues": self.user_queues.state(users),
            "item_queues": self.item_queues and self.item_queues.state(items),
            "links": self.links and self.links.state(items),
            "taste": self.taste and self.taste.state(users, items),
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        signals = cls(
            Scale(**state["scale"]),
            len(state["half_lives"]),
            len(state["trend"]["items"]),
            Memory.restore(state["memory"]),
            state["half_lives"],
            (state["pace_prior"][0], state["pace_prior"][1]),
            Trend(**state["trend"]),
            Queues.restore(state["user_queues"]),
            state["item_queues"] and Queues.restore(state["item_queues"]),
            state["links"] and Rows.restore(state["links"]),
            state["taste"] and Taste.restore(state["taste"]),
        )
        signals.make_room(signals.user_count, signals.item_count)
        return signals
