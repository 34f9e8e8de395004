"""Each user's latest items, and each item's latest users. They bound the cost of every search."""

from typing import Self

import numpy as np

from driftrec.kernels.arrays import Array, Codes, Floats, State, grown
from driftrec.kernels.jit import lean_kernel
from driftrec.kernels.powers import fading
from driftrec.kernels.rows import RowArrays, Rows, move
from driftrec.kernels.tiles import prefetch

LENGTH = 128
"""How many entries of a queue are read. Up to twice as many are kept, so that a push is cheap."""
HALF_LIVES = (1.0, 8.0)
"""An entry has a weight for each, as of its row's stamp on the crowd's clock."""

_RESTAMP = 16


class Queues:
    def __init__(self, rows: Rows, stamps: Floats) -> None:
        self.rows, self.stamps = rows, stamps

    @classmethod
    def with_room(cls, events: Array) -> Self:
        """Empty queues, for owners who will have so many events each."""
        rows = Rows.with_room(events.clip(max=2 * LENGTH), len(HALF_LIVES))
        return cls(rows, np.zeros(len(events), np.float32))

    def grow(self, owner_count: int) -> None:
        self.stamps = grown(self.stamps, owner_count)
        self.rows.grow(owner_count)

    def make_room(self, owners: Codes) -> None:
        self.rows.reserve(owners, most=2 * LENGTH)

    def push(self, owners: Codes, keys: Codes, times: Floats, weights: Floats) -> None:
        _push(self.rows.arrays, self.stamps, owners, keys, times, weights)

    def remove(self, owners: Array, key: int) -> None:
        """Take a key out of these queues."""
        arrays = self.rows.arrays
        for owner in owners:
            span = self.rows.span(owner)
            kept = span.start + np.flatnonzero(arrays.keys[span] != key)
            arrays.size[owner] = len(kept)
            span = self.rows.span(owner)
            arrays.keys[span], arrays.values[span] = arrays.keys[kept], arrays.values[kept]

    def state(self, owner_count: int) -> State:
        return {"rows": self.rows.state(owner_count), "stamps": self.stamps[:owner_count]}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(Rows.restore(state["rows"]), state["stamps"])


@lean_kernel
def _push(
    rows: RowArrays, stamps: Floats, owners: Codes, keys: Codes, times: Floats, weights: Floats
) -> None:
    last = len(owners) - 1
    for event in range(len(owners)):
        later, sooner = owners[min(event + 24, last)], owners[min(event + 8, last)]
        prefetch(rows.start, later)
        prefetch(rows.size, later)
        prefetch(stamps, later)
        prefetch(rows.keys, rows.start[sooner] + rows.size[sooner])
        prefetch(rows.values, 2 * (rows.start[sooner] + rows.size[sooner]))
        if weights[event] == 0:
            continue
        row = owners[event]
        start = rows.start[row]
        if rows.size[row] == 2 * LENGTH:
            for at in range(start, start + LENGTH):
                move(rows, at + LENGTH, at)
            rows.size[row] = LENGTH
        end, wait = start + rows.size[row], times[event] - stamps[row]
        if wait > _RESTAMP or end == start:  # before the weights can overflow
            for column in range(2):
                fade = fading(wait / HALF_LIVES[column])
                for at in range(start, end):
                    rows.values[at, column] = max(rows.values[at, column] * fade, 1e-12)
            stamps[row], wait = times[event], 0
        rows.keys[end] = keys[event]
        for column in range(2):
            rows.values[end, column] = weights[event] * fading(-wait / HALF_LIVES[column])
        rows.size[row] += 1
