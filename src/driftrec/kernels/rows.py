"""A sparse matrix that can grow: each row is a sorted list of keys, each key with some values."""

from typing import NamedTuple, Self

import numpy as np

from driftrec.kernels.arrays import Array, Codes, Floats, Longs, State, grown, offsets
from driftrec.kernels.jit import inlined, kernel


class RowArrays(NamedTuple):
    """What kernels see. Row r holds `keys[start[r] : start[r] + size[r]]`, and the same values."""

    start: Longs
    size: Codes
    room: Codes
    keys: Codes
    values: Floats


class SortedRows:
    """Rows share one pool. A full row moves to the pool's end with twice the room."""

    def __init__(self, starts: Longs, keys: Codes, values: Floats | None = None) -> None:
        sizes = np.diff(starts).astype(np.int32)
        values = np.empty((len(keys), 0), np.float32) if values is None else values
        self.arrays = RowArrays(starts[:-1].copy(), sizes, sizes.copy(), keys, values)
        self._used = len(keys)

    @classmethod
    def of_pairs(cls, rows: Codes, keys: Codes, row_count: int) -> Self:
        """The distinct (row, key) pairs, without values."""
        pairs = (rows.astype(np.int64) << 32) | keys
        pairs.sort()
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]
        starts = np.searchsorted(pairs, np.arange(row_count + 1) << 32)
        return cls(starts, pairs.astype(np.int32))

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

    def insert(self, rows: Codes, keys: Codes) -> None:
        """Add the pairs that are missing, with values of zero."""
        self.grow(int(rows.max(initial=-1)) + 1)
        done = 0
        while True:
            done, self._used, needed = _insert(self.arrays, self._used, rows, keys, done)
            if done == len(rows):
                return
            pool, values = grown(self.arrays.keys, needed), grown(self.arrays.values, needed)
            self.arrays = self.arrays._replace(keys=pool, values=values)

    def clear(self, row: int) -> None:
        self.arrays.keys[self.span(row)] = 0
        self.arrays.values[self.span(row)] = 0
        self.arrays.size[row] = 0

    def positions(self, rows: Array) -> tuple[Longs, Longs]:
        """The pool positions of these rows' entries, end to end, and where each row starts."""
        sizes = self.arrays.size[rows]
        starts = offsets(sizes)
        return np.repeat(self.arrays.start[rows] - starts[:-1], sizes) + np.arange(
            starts[-1]
        ), starts

    def state(self, row_count: int) -> State:
        positions, starts = self.positions(np.arange(row_count))
        keys, values = self.arrays.keys[positions], self.arrays.values[positions]
        return {"starts": starts, "keys": keys, "values": values}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(state["starts"], state["keys"], state["values"])


@inlined
def seek(rows: RowArrays, row: int, key: int) -> int:
    """The pool position at which `key` is, or would be, in a row."""
    low: int = rows.start[row]
    left = np.int64(rows.size[row])
    while left > 0:
        half = left >> 1
        below = rows.keys[low + half] < key
        low += (left - half) * below
        left = half
    return low


@inlined
def holds(rows: RowArrays, row: int, key: int) -> bool:
    position = seek(rows, row, key)
    return bool(position < rows.start[row] + rows.size[row] and rows.keys[position] == key)


@kernel
def _insert(rows: RowArrays, used: int, row_of: Codes, keys: Codes, done: int) -> tuple[int, ...]:
    """Insert from `done` on until the pool is full. Returns (done, used, the pool size needed)."""
    for event in range(done, len(keys)):
        row, key = row_of[event], keys[event]
        if holds(rows, row, key):
            continue
        start, size = rows.start[row], rows.size[row]
        if size == rows.room[row]:
            room = max(4, 2 * size)
            if used + room > len(rows.keys):
                return event, used, used + room
            for offset in range(size):
                _move(rows, start + offset, used + offset)
            start = used
            rows.start[row], rows.room[row] = start, room
            used += room
        position = seek(rows, row, key)
        for source in range(start + size - 1, position - 1, -1):
            _move(rows, source, source + 1)
        rows.keys[position] = key
        for column in range(rows.values.shape[1]):
            rows.values[position, column] = 0
        rows.size[row] += 1
    return len(keys), used, used


@inlined
def _move(rows: RowArrays, source: int, target: int) -> None:
    rows.keys[target] = rows.keys[source]
    for column in range(rows.values.shape[1]):
        rows.values[target, column] = rows.values[source, column]
