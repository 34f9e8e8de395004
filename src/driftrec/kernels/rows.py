"""Sparse matrices that can grow: each row is a list of keys, and each key has some values."""

from typing import NamedTuple, Self

import numpy as np

from driftrec.kernels.arrays import (
    Array,
    Codes,
    Floats,
    Longs,
    State,
    distinct,
    grown,
    offsets,
    runs,
)
from driftrec.kernels.grouping import picked_runs
from driftrec.kernels.jit import inlined, kernel, lean_kernel
from driftrec.kernels.team import Team
from driftrec.kernels.tiles import prefetch
from driftrec.kernels.vectors import zeros

_KEY = 2**32 - 1


class RowArrays(NamedTuple):
    """What kernels see. Row r holds `keys[start[r] : start[r] + size[r]]`, and the same values."""

    start: Longs
    size: Codes
    room: Codes
    keys: Codes
    values: Floats


class Rows:
    """Rows share one pool. A row that outgrows its room moves to the end, with half more."""

    def __init__(self, starts: Longs, keys: Codes, values: Floats | None = None) -> None:
        sizes = np.diff(starts).astype(np.int32)
        values = np.empty((len(keys), 0), np.float32) if values is None else values
        self.arrays = RowArrays(starts[:-1].copy(), sizes, sizes.copy(), keys, values)
        self._used = int(starts[-1])

    @classmethod
    def with_room(cls, room: Array, width: int = 0) -> Self:
        """Empty rows with this much room each, and `width` values for a key."""
        starts = offsets(room)
        rows = cls(starts, np.zeros(0, np.int32))
        rows.arrays.size[:] = 0
        rows.repool(width)
        return rows

    def repool(self, width: int) -> None:
        """Give each key `width` values of zero, in a pool with room for every row to move once.

        Memory costs nothing until it is written, and the first updates then copy no pool.
        """
        keys = np.zeros(3 * self._used, np.int32)
        keys[: len(self.arrays.keys)] = self.arrays.keys
        self.arrays = self.arrays._replace(keys=keys, values=zeros(len(keys), width))

    def span(self, row: int) -> slice:
        start = int(self.arrays.start[row])
        return slice(start, start + int(self.arrays.size[row]))

    def row(self, row: int) -> Codes:
        return self.arrays.keys[self.span(row)]

    def grow(self, row_count: int) -> None:
        """Make sure that there are this many rows."""
        if row_count > len(self.arrays.start):
            start, size, room, keys, values = self.arrays
            size, room = grown(size, row_count), grown(room, row_count)
            self.arrays = RowArrays(grown(start, row_count), size, room, keys, values)

    def reserve(self, rows: Codes, each: int = 1, most: int = 2**31 - 1) -> None:
        """Make room for `each` more keys a mention in `rows`, but for no more than `most` a row."""
        rows, mentions = np.unique(rows, return_counts=True)
        self.grow(int(rows.max(initial=-1)) + 1)
        start, size, room, keys, values = self.arrays
        needed = np.minimum(size[rows] + each * mentions, most)
        full = needed > room[rows]
        if not full.any():
            return
        rows, larger = rows[full], np.maximum(needed[full], room[rows[full]] // 2 * 3).clip(4, most)
        sources = self._positions(rows)
        starts = self._used + offsets(larger)
        start[rows], room[rows], self._used = starts[:-1], larger, int(starts[-1])
        keys, values = grown(keys, self._used), grown(values, self._used)
        targets = self._positions(rows)
        keys[targets], values[targets] = keys[sources], values[sources]
        self.arrays = RowArrays(start, size, room, keys, values)

    def clear(self, row: int) -> None:
        self.arrays.size[row] = 0

    def packed(self, rows: Array, last: int = 2**31 - 1) -> tuple[Codes, Codes, Floats]:
        """The sizes, keys and values of these rows end to end, or of their `last` entries."""
        start, size, _, keys, values = self.arrays
        sizes = size[rows].clip(max=last)
        firsts = start[rows] + size[rows] - sizes
        return sizes, picked_runs(keys, firsts, sizes), picked_runs(values, firsts, sizes)

    def pooled(self, team: Team, borders: Longs, wanted: Array, last: int = 2**31 - 1) -> "Rows":
        """The whole of a table whose rows are split among a team, with the wanted rows filled."""
        if team.size == 1:
            return self
        wanted = np.flatnonzero(np.bincount(wanted))
        asked = team.exchange(np.split(wanted, np.searchsorted(wanted, borders[1:-1])))
        parcels = [self.packed(rows - borders[team.member], last) for rows in asked]
        sizes, keys, values = map(np.concatenate, zip(*team.exchange(parcels), strict=True))
        every = np.zeros(borders[-1], np.int32)
        every[wanted] = sizes
        return Rows(offsets(every), keys, values)

    def _positions(self, rows: Array) -> Longs:
        """The pool positions of these rows' entries, end to end."""
        return runs(self.arrays.start[rows], self.arrays.size[rows])

    def state(self, row_count: int) -> State:
        self.grow(row_count)
        start, size, _, keys, values = self.arrays
        starts = offsets(size[:row_count])
        if np.any((start[:row_count] != starts[:-1]) & (size[:row_count] > 0)):
            _, keys, values = self.packed(np.arange(row_count))
        return {"starts": starts, "keys": keys[: starts[-1]], "values": values[: starts[-1]]}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(state["starts"], state["keys"], state["values"])


class SortedRows(Rows):
    """Rows whose keys are distinct and in order, so that one can be found by bisection."""

    @classmethod
    def of_pairs(cls, rows: Codes, keys: Codes, row_count: int) -> Self:
        """The distinct (row, key) pairs, without values."""
        pairs = distinct((rows.astype(np.int64) << 32) | keys)
        starts = np.searchsorted(pairs, np.arange(row_count + 1) << 32)
        return cls(starts, pairs.astype(np.int32))

    def find(self, rows: Codes, keys: Codes, chosen: Codes) -> Longs:
        """The pool positions of the chosen (row, key) pairs, which must be there."""
        places = np.empty(len(chosen), np.int64)
        _find(self.arrays, rows, keys, chosen, places)
        return places

    def insert(self, rows: Codes, keys: Codes) -> None:
        """Add the pairs that are missing, with values of zero."""
        self.grow(int(rows.max(initial=-1)) + 1)
        pairs = np.sort((rows.astype(np.int64) << 32) | keys)
        waiting = _insert(self.arrays, pairs)
        if len(waiting):
            self.reserve((waiting >> 32).astype(np.int32))
            _insert(self.arrays, waiting)


@inlined
def seek(rows: RowArrays, row: int, key: int) -> int:
    """The pool position at which `key` is, or would be, in a sorted row."""
    low: int = rows.start[row]
    left = np.int64(rows.size[row])
    while left > 0:
        half = left >> 1
        below = rows.keys[np.uint64(low + half)] < key
        low += (left - half) * below
        left = half
    return low


@inlined
def holds(rows: RowArrays, row: int, key: int) -> bool:
    position = seek(rows, row, key)
    return bool(position < rows.start[row] + rows.size[row] and rows.keys[position] == key)


@inlined
def move(rows: RowArrays, source: int, target: int) -> None:
    """Copy an entry from one position of the pool to another."""
    rows.keys[target] = rows.keys[source]
    for column in range(rows.values.shape[1]):
        rows.values[target, column] = rows.values[source, column]


@lean_kernel
def _find(rows: RowArrays, row_of: Codes, keys: Codes, chosen: Codes, places: Longs) -> None:
    for at in range(len(chosen)):
        coming = chosen[min(at + 12, len(chosen) - 1)]
        prefetch(row_of, coming)
        prefetch(keys, coming)
        places[at] = seek(rows, row_of[chosen[at]], keys[chosen[at]])


@kernel
def _insert(rows: RowArrays, pairs: Longs) -> Longs:
    """Merge sorted (row << 32 | key) pairs into rows that have room. Returns the other new ones."""
    new, count, first = np.empty(len(pairs), np.int64), 0, 0
    for at in range(len(pairs)):
        row = pairs[at] >> 32
        if (at == 0 or pairs[at] != pairs[at - 1]) and not holds(rows, row, pairs[at] & _KEY):
            new[count] = pairs[at]
            count += 1
        if at + 1 < len(pairs) and pairs[at + 1] >> 32 == row:
            continue
        if rows.size[row] + count - first <= rows.room[row]:
            # From the end, so that an entry moves once however many new ones come before it.
            source = rows.start[row] + rows.size[row] - 1
            rows.size[row] += count - first
            while count > first:
                key, target = new[count - 1] & _KEY, source + count - first
                if source >= rows.start[row] and rows.keys[source] > key:
                    move(rows, source, target)
                    source -= 1
                else:
                    rows.keys[target] = key
                    for column in range(rows.values.shape[1]):
                        rows.values[target, column] = 0
                    count -= 1
        first = count
    return new[:count]
