"""The event log: who did what and when, as arrays of codes and ticks."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from driftrec.data.attributes import Attributes
from driftrec.data.clock import Clock
from driftrec.data.ids import Ids
from driftrec.data.reader_settings import ReaderSettings
from driftrec.kernels.arrays import Array, Codes, Doubles, Longs, Ticks
from driftrec.kernels.executor import spans
from driftrec.kernels.grouping import picked, tallies
from driftrec.kernels.team import ALONE, Team

Hashes = NDArray[np.uint64]
_COLUMNS = ("user", "item", "time", "rating", "count", "position")
_SAMPLED_TIMES, _FEW_RUNS, _EVENTS_AT_ONCE = 4096, 8, 1 << 16


@dataclass(frozen=True, eq=False, repr=False)
class EventLog:
    """Events in the order in which they arrived. `read_events` makes one.

    `user` and `item` are codes into `users` and `items`. `rating` is NaN for an event that has
    none, and `count` is positive. `set_aside` counts, by reason, the rows that were no event.
    """

    users: Ids
    items: Ids
    user: Codes
    item: Codes
    time: Ticks
    rating: Doubles | None = None
    count: Doubles | None = None
    clock: Clock = Clock.INSTANTS
    user_attributes: Attributes | None = None
    item_attributes: Attributes | None = None
    reader: ReaderSettings = field(default_factory=ReaderSettings)
    set_aside: dict[str, int] = field(default_factory=dict)
    team: Team = ALONE
    """On a cluster: the members who hold the other users' events."""
    position: Longs | None = None
    """On a cluster, once the log is ordered: each event's place among those of all members."""

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        sizes = f"{len(self):,} events, {len(self.users):,} users, {len(self.items):,} items"
        return f"EventLog({sizes})"

    def take(self, rows: Array | slice) -> Self:
        """The events at these positions, or where this mask is true, with the same codes."""
        columns = {name: getattr(self, name) for name in _COLUMNS}
        return replace(self, **{name: v[rows] for name, v in columns.items() if v is not None})

    def ordered(self) -> Self:
        """The same events in a form that does not depend on how the rows arrived.

        Ids without an event are dropped and the rest are numbered in text order. Events are in
        time order, with ties ordered by a hash of user and item.
        """
        users, user = _renumbered(self.users, self.user, ALONE)
        items, item = _renumbered(self.items, self.item, self.team)
        return replace(self, users=users, items=items, user=user, item=item).in_time_order()

    def in_time_order(self) -> Self:
        """The events in the order that `ordered` gives them, with the same codes."""
        if not len(self):
            return self
        if self.team.size == 1:
            return self.take(_order(self.time, self._ties(), ALONE))
        position = _positions(self.time, self._ties(), self.team)
        return replace(self, position=position).take(np.argsort(position))

    def _ties(self) -> Hashes:
        """A hash of each event, to order those of one moment."""
        users, items = _hashes(self.users), _mixed(_hashes(self.items))
        ties = np.empty(len(self), np.uint64)
        for span in spans(len(self), _EVENTS_AT_ONCE):
            rows = slice(*span)
            ties[rows] = _mixed(users.take(self.user[rows]) + items.take(self.item[rows]))
            # The lowest bits only tell apart events that agree in time, user and item.
            for values in (self.rating, self.count):
                if values is not None:
                    ties[rows] ^= _mixed(values[rows].view(np.uint64)) >> np.uint64(48)
        return ties

    def to_frame(self) -> pl.DataFrame:
        """The events with their raw ids: user, item, time and, if present, rating and count."""
        columns = [
            self.users.decode(self.user, "user"),
            self.items.decode(self.item, "item"),
            self.clock.series(self.time),
        ]
        for name, values in (("rating", self.rating), ("count", self.count)):
            if values is not None:
                columns.append(pl.Series(name, values, nan_to_null=True))
        return pl.DataFrame(columns)


def _renumbered(ids: Ids, codes: Codes, sharing: Team) -> tuple[Ids, Codes]:
    used = sharing.sum(tallies(codes, len(ids)) > 0)
    order = ids.column.arg_sort().to_numpy()
    order = order[used[order]]
    numbers = np.zeros(len(ids), np.int32)
    numbers[order] = np.arange(len(order))
    return Ids(ids.column.gather(order)), picked(numbers, codes)


def _positions(times: Ticks, ties: Hashes, team: Team) -> Longs:
    """Each event's place among the whole team's. Each member sorts one stretch of time."""

    def places(times: Ticks, ties: Hashes) -> Longs:
        first, order = team.borders(len(times))[team.member], _order(times, ties, team)
        times[order] = np.arange(first, first + len(times))  # they are a copy, and are done with
        return times

    sample = np.sort(team.joined(times[:: len(times) // _SAMPLED_TIMES + 1]))
    borders = sample[np.arange(team.size + 1) * (len(sample) - 1) // team.size]
    return team.ask(borders, places, times, ties)


def _order(times: Ticks, ties: Hashes, team: Team) -> Longs:
    """One key holds a time's rank and as many bits of its tie as the ranks leave room for.

    It overwrites `ties`.
    """
    keys = _dense_ranks(times)
    distinct = team.sum(int(keys.max()) + 1 if len(keys) else 0)
    width = max(1, (distinct - 1).bit_length())
    keys <<= np.uint64(64 - width)
    ties &= np.uint64(2 ** (64 - width) - 1)
    keys |= ties
    return np.argsort(keys)


def _dense_ranks(times: Ticks) -> Hashes:
    falls = int(np.count_nonzero(times[1:] < times[:-1]))
    # The stable sort merges a few runs that are in order, and is the slower for anything else.
    rows = np.argsort(times, stable=falls < _FEW_RUNS) if falls else slice(None)
    rising, steps = times[rows], np.zeros(len(times), bool)
    np.not_equal(rising[1:], rising[:-1], out=steps[1:])
    del rising
    ranks = np.empty(len(times), np.uint64)
    ranks[rows] = np.cumsum(steps, dtype=np.uint32)
    return ranks


def _hashes(ids: Ids) -> Hashes:
    """A hash of each text that is the same on every machine and in every release."""
    texts = ids.column.cast(pl.Binary)  # which Polars hands over a few at a time
    return _mixed(np.fromiter(map(zlib.crc32, texts), np.uint64, len(texts)))


def _mixed(bits: Hashes) -> Hashes:
    """Spread every input bit over the whole word."""
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
