"""All the signals of one model: they take events, and describe candidates for the blend."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from driftrec.kernels.arrays import Codes, Floats, State, distinct, grown
from driftrec.kernels.executor import Executor
from driftrec.kernels.grouping import tallies
from driftrec.kernels.rows import Rows
from driftrec.kernels.team import Team
from driftrec.kernels.vectors import LANES, aligned
from driftrec.signals import candidates, memory_features, neighbours, pace, streams, taste, trend
from driftrec.signals.candidates import LATEST_FOR_STREAMS, Ballot, Request
from driftrec.signals.events import Events, Moment, Scale
from driftrec.signals.features import COLUMNS, NAMES
from driftrec.signals.lanes import Slate
from driftrec.signals.memory import Memory
from driftrec.signals.neighbours import NEIGHBOURS, USERS_OF_AN_ITEM, Crowd
from driftrec.signals.queues import LENGTH, Queues
from driftrec.signals.taste import Taste
from driftrec.signals.trend import Trend
from driftrec.signals.votes import Voters, blank

_FIRST = {signal: columns.start for signal, columns in COLUMNS.items()}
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
    crowd: Crowd | None = None
    """On a cluster: what `meet` fetched of the other members' users."""

    PER_USER: ClassVar = ("memory", "half_lives", "user_queues", "taste/users", "taste/user_times")
    """The parts of `state` whose rows belong to users."""

    @classmethod
    def with_room(cls, scale: Scale, events: Events, shape: tuple[int, int]) -> Self:
        """Empty signals, with room for these events on the users' side."""
        users = shape[0] + 1
        memory, half_lives = Memory.with_room(events, users), np.ones(users, np.float32)
        queues = Queues.with_room(tallies(events.user, users))
        return cls(scale, *shape, memory, half_lives, (0.0, 0.0), Trend.empty(shape[1]), queues)

    def survey(self, moment: Moment, per_user_rate: bool, executor: Executor) -> None:
        """Work out what depends on everyone at once: the leading items, and the usual pace."""
        self.trend.survey(moment.crowd_time)
        self.pace_prior, self.half_lives = self.memory.paces(per_user_rate, executor)

    def meet(self, team: Team, only: tuple[Codes, Moment] | None = None) -> None:
        """Fetch the queues of all possible neighbours, or `only` of some users' at a moment."""
        if team.size == 1 or self.item_queues is None:
            return
        own, count, queues = self._own_crowd(), self.user_count, self.user_queues.rows
        borders = team.borders(count)
        everyone = (team.joined(values[:count]) for values in (own.stamps, own.occasions))
        self.crowd = Crowd(int(borders[team.member]), own.queues, *everyone)
        if only is None:
            wanted = self.item_queues.rows.packed(np.arange(self.item_count), USERS_OF_AN_ITEM)[1]
        else:
            latest = neighbours.latest(only[0], own.queues)
            wanted = self._neighbours(only[0], latest, only[1], self.crowd).rows
        pooled = queues.pooled(team, borders, wanted[wanted >= 0], LENGTH)
        self.crowd = self.crowd._replace(queues=pooled.arrays)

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

    def update(self, events: Events) -> Events:
        """Take more events, at a cost that depends on their number alone.

        Returns those that are new occasions, for taste, which needs settings to learn from them.
        """
        self.memory.pairs.insert(events.user, events.item)
        self.user_queues.make_room(events.user)
        meant = self.memory.learn(events, self.scale.visit)
        self.trend.learn(events, meant, self.item_count)
        self.user_queues.push(events.user, events.item, events.crowd_time, meant.weight)
        if self.item_queues:
            self.item_queues.make_room(events.item)
            self.item_queues.push(events.item, events.user, events.crowd_time, meant.weight)
        fresh, users = meant.weight > 0, distinct(events.user)
        self.half_lives[users] = pace.half_lives(self.memory.pace_evidence(users), self.pace_prior)
        self.trend.lead(distinct(np.append(self.trend.leaders, events.item)))
        if self.links:
            streams.relink(self.links, events.user[fresh], self.user_queues.rows, self.trend.items)
        return events.take(fresh)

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
        memory, queues = self.memory, self.user_queues.rows.arrays
        own = neighbours.latest(users, queues)
        crowd = self.crowd or self._own_crowd()
        others = self._neighbours(users, own, moment, crowd)
        links = self.links.arrays if self.links else queues
        ballots = (  # a signal that is left out has no voters
            Ballot(
                others,
                NEIGHBOURS if self.item_queues else 0,
                crowd.queues,
                self._blank("neighbours"),
            ),
            Ballot(own, LATEST_FOR_STREAMS if self.links else 0, links, self._blank("streams")),
        )
        vectors = self.taste.items if self.taste else _NO_VECTORS
        if tastes is None:
            tastes = self.taste.users[users] if self.taste else _NO_VECTORS
        marks = blank("marks", self.item_count, 1).view(np.int32).ravel()
        starts, items, places, votes, peaks = candidates.gather(
            users, request, memory.pairs.arrays, ballots, self.trend.leaders, tastes, vectors, marks
        )
        traits = memory_features.traits(users, moment.time, memory.users)
        slate = Slate(users, traits, starts, items, places)

        features = aligned(np.empty(len(items) * len(NAMES) + LANES, np.float32))
        features, pairs = features.reshape(-1, len(NAMES)), memory.pairs.arrays.values
        memory_features.describe(slate, moment.time, pairs, memory.users, self.half_lives, features)
        trend.describe(slate, moment, self.trend.items, self.trend.usual, features, _FIRST["trend"])
        candidates.describe(slate, votes, features, _FIRST["neighbours"])
        if self.taste:
            taste.describe(slate, own, tastes, peaks, vectors, features, _FIRST["taste"])
        else:
            features[:, COLUMNS["taste"]] = 0
        return Described(slate, features, own, others)

    def _own_crowd(self) -> Crowd:
        return Crowd(
            0, self.user_queues.rows.arrays, self.user_queues.stamps, self.memory.occasions
        )

    def _neighbours(self, users: Codes, own: Voters, moment: Moment, crowd: Crowd) -> Voters:
        if self.item_queues is None:
            return own  # which then casts no vote
        queues = (self.item_queues.rows.arrays, self.item_queues.stamps)
        sums = blank("users", len(crowd.stamps) + 1, 2)
        return neighbours.nearest(
            users, own, moment.crowd_time, *queues, self.trend.items, crowd, sums
        )

    def _blank(self, signal: str) -> Floats:
        return blank(signal, self.item_count, 2)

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
