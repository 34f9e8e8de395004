"""Replays a log, stopping at cuts near its end to see what each signal would have said.

One pass builds the signals for every cut and for the whole log: counts carry on from cut to cut,
and the factors start from where they stood.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from driftrec.data.log import EventLog
from driftrec.kernels.arrays import Codes, Floats, Longs, distinct
from driftrec.kernels.executor import Executor
from driftrec.signals import neighbours
from driftrec.signals.candidates import LATEST_FOR_STREAMS
from driftrec.signals.events import Moment, Scale
from driftrec.signals.item_side import ItemSide
from driftrec.signals.lanes import Slate
from driftrec.signals.memory import HABITS, VISITS
from driftrec.signals.state import Signals
from driftrec.signals.taste_fit import TasteFit, TasteOptions

_USERS_AT_A_CUT, _STRANGERS_AT_A_CUT = 1000, 250
_SWEPT_AT_A_CUT = 1_200_000  # events. A smaller log can afford more sweeps, and needs them.
_SWEEPS = (2, 5)


@dataclass(frozen=True)
class Cut:
    """A moment `back` units before the end, and what a sample of users took in the next unit."""

    back: int
    moment: Moment
    users: Codes
    strangers: Codes
    """Users whose first event came after the cut. Both have the whole team's numbers."""
    borders: Longs
    member: int
    pairs: Longs
    """Each (user << 32 | item) that this member's users took, in order."""
    likings: Floats

    def own(self, numbers: Codes) -> Codes:
        """The codes of those of these users, in order, who are this member's."""
        first, stop = self.borders[self.member : self.member + 2].tolist()
        own: Codes = numbers[slice(*np.searchsorted(numbers, [first, stop]))] - np.int32(first)
        return own

    def taken(self, slate: Slate) -> Floats:
        """How much each candidate was liked after the cut: 0 if it was not taken."""
        wanted = np.repeat(slate.users.astype(np.int64) << 32, np.diff(slate.starts)) | slate.items
        low, high = np.searchsorted(self.pairs, [wanted.min(initial=0), wanted.max(initial=0) + 1])
        at = (low + np.searchsorted(self.pairs[low:high], wanted)).clip(max=len(self.pairs) - 1)
        taken: Floats = self.likings[at] * (self.pairs[at] == wanted)
        return taken

    def totals(self, users: Codes) -> Longs:
        """How many items each of these users took."""
        keys = users.astype(np.int64) << 32
        return np.searchsorted(self.pairs, keys + 2**32) - np.searchsorted(self.pairs, keys)


class Rehearsal:
    def __init__(
        self,
        log: EventLog,
        horizon: int,
        used: Collection[str],
        executor: Executor,
        taste: TasteOptions | None = None,
        attributes: pl.DataFrame | None = None,
        per_user_rate: bool = True,
    ) -> None:
        """`used` names the signals to build, besides memory and trend."""
        scale, events = Scale.of(log, horizon)
        self._events, self._position, self._done = events, log.position, 0
        self._executor, self._per_user_rate = executor, per_user_rate
        self._shape = shape = (len(log.users), len(log.items))
        self._borders = executor.team.borders(shape[0])
        sweeps = _SWEPT_AT_A_CUT // executor.team.sum(len(log))
        self._sweeps = int(np.clip(sweeps, *_SWEEPS))
        self._taste = taste and TasteFit(events, shape, attributes, taste, executor)
        self.signals = Signals.with_room(scale, events, shape)
        self._items = ItemSide(events, shape, used, executor)

    def cuts(self, count: int, seed: int) -> Iterator[Cut]:
        """Stop at up to `count` cuts, oldest first. At each, `signals` holds only the past."""
        events, team, random = self._events, self._executor.team, np.random.default_rng(seed)
        for back in range(count, 0, -1):
            window = np.array([-back, 1 - back], np.float32)
            first, stop = np.searchsorted(events.crowd_time, window, "right").tolist()
            future = events.take(slice(first, stop))
            future = future.take(future.liking > 0)
            # The final moment is that of the last event, so a cut's moment is too.
            last = events.take(slice(max(first - 1, 0), first))
            times = team.joined(np.column_stack([last.time, last.crowd_time]))
            if not len(times) or not team.sum(len(future.user)):
                continue
            time, crowd_time = times.max(axis=0).tolist()
            moment = Moment(time, crowd_time, 0.0)
            self._advance(first, back, moment)
            pairs, rows = np.unique(future.user.astype(np.int64) << 32 | future.item, True)
            users, strangers = self._sample(distinct(future.user), random)
            cut = Cut(
                back,
                moment,
                users,
                strangers,
                self._borders,
                team.member,
                pairs,
                future.liking[rows],
            )
            own = cut.own(users)
            latest = neighbours.latest(own, self.signals.user_queues.rows.arrays).rows
            self._items.lend(
                self.signals, latest[latest >= 0], latest[:, :LATEST_FOR_STREAMS].clip(0).ravel()
            )
            self.signals.meet(team, (own, moment))
            yield cut

    def finish(self) -> Signals:
        """The signals of the whole log."""
        scale, every = self.signals.scale, np.arange(self._shape[1])
        self._advance(len(self._events.user), 0, scale.moment(scale.latest))
        self._taste = None  # its tensors are the largest thing in a fit
        self._items.lend(self.signals, every, every)
        self.signals.make_room(*self._shape)
        return self.signals

    def _sample(self, active: Codes, random: np.random.Generator) -> tuple[Codes, Codes]:
        """The numbers of some of the team's active users who are known, and of some who are not."""
        team = self._executor.team
        known = team.joined(self.signals.memory.users[active, HABITS, VISITS] > 0)
        order = random.permutation(len(known))
        active, known = (
            team.joined(active + np.int32(self._borders[team.member]))[order],
            known[order],
        )
        return np.sort(active[known][:_USERS_AT_A_CUT]), np.sort(
            active[~known][:_STRANGERS_AT_A_CUT]
        )

    def _advance(self, stop: int, back: int, moment: Moment) -> None:
        rows, signals, executor = slice(self._done, stop), self.signals, self._executor
        self._done = stop
        self._count(rows)
        signals.survey(moment, self._per_user_rate, executor)
        if self._taste:
            self._taste.look_back(back, signals.half_lives)
            sweeps, signals.taste = self._sweeps if signals.taste else self._sweeps * 3 // 2, None
            for _ in range(sweeps):
                self._taste.sweep(steps=2)
            signals.taste = self._taste.taste()

    def _count(self, rows: slice) -> None:
        events, signals = self._events.take(rows), self.signals
        meant = signals.memory.learn(events, signals.scale.visit, self._executor)
        timed = (events.user, events.item, events.crowd_time, meant.weight)
        position = None if self._position is None else self._position[rows]
        self._items.count(events, meant, position, partial(signals.user_queues.push, *timed))
        signals.trend.items = self._items.trend()
