"""Replays a log, stopping at cuts near its end to see what each signal would have said.

One pass builds the signals for every cut and for the whole log: counts carry on from cut to cut,
and the factors start from where they stood.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from driftrec.data.log import EventLog
from driftrec.kernels.arrays import Codes, Floats, Longs, distinct
from driftrec.kernels.executor import Executor
from driftrec.signals import neighbours
from driftrec.signals.candidates import LATEST_FOR_STREAMS
from driftrec.signals.events import Moment, Scale
from driftrec.signals.lanes import Slate
from driftrec.signals.memory import HABITS, VISITS
from driftrec.signals.state import Signals
from driftrec.signals.streams import link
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
    """Users whose first event came after the cut."""
    pairs: Longs
    """Each (user << 32 | item) that was taken, in order."""
    likings: Floats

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
        scale, shape = Scale.of(log, horizon), (len(log.users), len(log.items))
        self._events = events = scale.admit(log)
        self._executor, self._per_user_rate, self._done = executor, per_user_rate, 0
        self._with_streams, self._shape = "streams" in used, shape
        self._fresh = np.zeros(len(log), bool)
        self.signals = Signals.with_room(scale, events, shape, "neighbours" in used)
        self._taste = taste and TasteFit(events, shape, attributes, taste, executor)

    def cuts(self, count: int, seed: int) -> Iterator[Cut]:
        """Stop at up to `count` cuts, oldest first. At each, `signals` holds only the past."""
        events, random = self._events, np.random.default_rng(seed)
        for back in range(count, 0, -1):
            window = np.array([-back, 1 - back], np.float32)
            first, stop = np.searchsorted(events.crowd_time, window, "right")
            future = events.take(slice(first, stop))
            if first == 0 or not future.liking.any():
                continue
            # The final moment is that of the last event, so a cut's moment is too.
            moment = Moment(float(events.time[first - 1]), float(events.crowd_time[first - 1]), 0.0)
            self._advance(int(first), back, moment)
            liked = future.liking > 0
            pairs, rows = np.unique(
                (future.user.astype(np.int64) << 32 | future.item)[liked], return_index=True
            )
            active = random.permutation(distinct(future.user[liked]))
            known = self.signals.memory.users[active, HABITS, VISITS] > 0
            users = np.sort(active[known][:_USERS_AT_A_CUT])
            strangers = np.sort(active[~known][:_STRANGERS_AT_A_CUT])
            self._link(users)
            yield Cut(back, moment, users, strangers, pairs, future.liking[liked][rows])

    def finish(self) -> Signals:
        """The signals of the whole log."""
        scale = self.signals.scale
        self._advance(len(self._fresh), 0, scale.moment(scale.latest))
        self._link(None)
        self.signals.make_room(*self._shape)
        return self.signals

    def _advance(self, stop: int, back: int, moment: Moment) -> None:
        rows, signals = slice(self._done, stop), self.signals
        self._fresh[rows] = signals.count(self._events.take(rows), self._executor).weight > 0
        self._done = stop
        signals.survey(moment, self._per_user_rate)
        if self._taste:
            self._taste.look_back(back, signals.half_lives)
            sweeps = int(np.clip(_SWEPT_AT_A_CUT // len(self._fresh), *_SWEEPS))
            for _ in range(sweeps if signals.taste else sweeps * 3 // 2):
                self._taste.sweep(steps=2)
            signals.taste = self._taste.taste()

    def _link(self, users: Codes | None) -> None:
        """Draw the links afresh: only those that these users' lists will read, or all."""
        if not self._with_streams:
            return
        wanted, events, fresh = None, self._events, np.flatnonzero(self._fresh)
        if users is not None:
            latest = neighbours.latest(users, self.signals.user_queues.rows.arrays).rows
            wanted = latest[:, :LATEST_FOR_STREAMS].clip(0).ravel()
        self.signals.links = link(
            events.user[fresh], events.item[fresh], self._shape, wanted, self._executor
        )
