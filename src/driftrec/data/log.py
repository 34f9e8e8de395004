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

Hashes = NDArray[np.uint64]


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

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        sizes = f"{len(self):,} events, {len(self.users):,} users, {len(self.items):,} items"
        return f"EventLog({sizes})"

    def take(self, rows: Array | slice) -> Self:
        """The events at these positions, or where this mask is true, with the same codes."""
        rating, count = (None if v is None else v[rows] for v in (self.rating, self.count))
        user, item, time = self.user[rows], self.item[rows], self.time[rows]
        return replace(self, user=user, item=item, time=time, rating=rating, count=count)

    def ordered(self) -> Self:
        """The same events in a form that does not depend on how the rows arrived.

        Ids without an event are dropped and the rest are numbered in text order. Events are in
        time order, with ties ordered by a hash of user and item.
        """
        users, user = _renumbered(self.users, self.user)
        items, item = _renumbered(self.items, self.item)
        log = replace(self, users=users, items=items, user=user, item=item)
        return log.take(log.time_order())

    def time_order(self) -> Longs:
        """The positions of the events in the order that `ordered` gives them."""
        if not len(self):
            return np.empty(0, np.int64)
        pair = _mixed(_hashes(self.users)[self.user] + _mixed(_hashes(self.items))[self.item])
        # The lowest bits only tell apart events that agree in time, user and item.
        for values in (self.rating, self.count):
            if values is not None:
                pair ^= _mixed(values.view(np.uint64)) >> np.uint64(48)
        ranks = _dense_ranks(self.time)
        width = max(1, int(ranks.max()).bit_length())
        key = (ranks << np.uint64(64 - width)) | (pair & np.uint64(2 ** (64 - width) - 1))
        return np.argsort(key)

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


def _renumbered(ids: Ids, codes: Codes) -> tuple[Ids, Codes]:
    used = np.zeros(len(ids), bool)
    used[codes] = True
    order = ids.column.arg_sort().to_numpy()
    order = order[used[order]]
    numbers = np.zeros(len(ids), np.int32)
    numbers[order] = np.arange(len(order))
    return Ids(ids.column.gather(order)), numbers.take(codes)


def _dense_ranks(times: Ticks) -> Hashes:
    rows = slice(None) if np.all(times[1:] >= times[:-1]) else np.argsort(times)
    rising = times[rows]
    ranks = np.empty(len(times), np.uint64)
    ranks[rows] = np.cumsum(np.diff(rising, prepend=rising[0]) > 0)
    return ranks


def _hashes(ids: Ids) -> Hashes:
    """A hash of each text that is the same on every machine and in every release."""
    return _mixed(np.array([zlib.crc32(text.encode()) for text in ids.texts], np.uint64))


def _mixed(bits: Hashes) -> Hashes:
    """Spread every input bit over the whole word."""
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
