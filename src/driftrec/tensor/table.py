"""What a member's pieces read and write: its copy of the factors, and shares of the gradient."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from driftrec.kernels.arrays import Array, Codes, Floats, Longs, offsets
from driftrec.kernels.executor import Executor, balanced_spans, spans
from driftrec.kernels.grouping import grouped
from driftrec.kernels.jit import lean_kernel
from driftrec.kernels.team import Guests
from driftrec.kernels.vectors import load, splat, store
from driftrec.tensor.cells import run_starts
from driftrec.tensor.layout import Layout, pooled
from driftrec.tensor.pieces import SLAB, Modes, Piece, padded_table

Key = tuple[Any, ...]
"""Names a piece alike on any team: its term, and then numbers that set it apart."""

_ROWS_IN_A_COPY, _SHARES_IN_A_BLOCK = 32_768, 16_384
_VALUES_IN_A_MEETING = 1 << 21  # larger parcels take fresh pages, which cost more than a meeting
_EVERYONE = -1


class Table:
    """Each factor's own rows, and after them the guests' rows that this member reads."""

    def __init__(self, layout: Layout, wanted: Sequence[list[Codes]], executor: Executor) -> None:
        self.layout, self.executor = layout, executor
        self.guests = [
            Guests(split.team, len(split), *numbers)
            for split, numbers in zip(layout.splits, wanted, strict=True)
        ]
        self.starts = offsets(np.array([guests.size for guests in self.guests]))
        self.rows = padded_table(int(self.starts[-1]), layout.rank)
        team, own = executor.team, np.diff(layout.starts)
        shared = [at for at, split in enumerate(layout.splits) if split.team is team]
        lent = [self.guests[at].lend(np.arange(*layout.starts[at : at + 2])) for at in shared]

        # Borrowed rows lie in order of the member that lends them, and then of factor.
        borders = np.array(
            [np.searchsorted(self.guests[at].numbers, layout.splits[at].borders) for at in shared]
        ).T
        runs = offsets(np.diff(borders, axis=0).ravel())
        places = (borders[:-1] + (self.starts[:-1] + own)[shared]).ravel()
        self._copies = [(0, *copy) for copy in _copies(layout.starts, self.starts[:-1])]
        self._copies += [(1, *copy) for copy in _copies(runs, places)]
        self._inboxes = runs[: -1 : len(shared)] * layout.rank
        self.borrowed = int(runs[-1]) * layout.rank
        """How many values the guests' rows have."""
        rounds = max(team.gather(self.borrowed)) // _VALUES_IN_A_MEETING + 1
        parts = (np.array_split(np.concatenate(rows), rounds) for rows in zip(*lent, strict=True))
        self._rounds = list(zip(*parts, strict=True))

    def places(self, modes: Modes) -> Modes:
        """The rows at which these factors start."""
        return Modes(*self.starts[list(modes)].tolist())

    def borrow(self, vector: Array, out: Floats) -> Floats:
        """The guests' rows of a vector, of which each member gives its own rows."""
        rows, cursors = vector.reshape(-1, self.layout.rank), self._inboxes.copy()
        for lent in self._rounds:
            arrived = self.executor.team.exchange([rows.take(some, axis=0) for some in lent])
            for member, values in enumerate(arrived):
                out[cursors[member] : cursors[member] + values.size] = values.ravel()
                cursors[member] += values.size
        return out

    def fill(self, own: Array, guests: Floats) -> None:
        """Take this member's rows of a point, and those that it has borrowed."""
        sources = [rows.reshape(-1, self.layout.rank) for rows in (own, guests)]

        def copy(block: tuple[int, int, int, int]) -> None:
            source, first, stop, shift = block
            self.rows[first + shift : stop + shift, : self.layout.rank] = sources[source][
                first:stop
            ]

        self.executor.map(copy, self._copies)

    def homes(self) -> tuple[Codes, Codes]:
        """For each row: the member that holds it, and its number in the whole team's stack."""
        holders, numbers, above = [], [], 0
        for split, guests in zip(self.layout.splits, self.guests, strict=True):
            rows = np.r_[split.first : split.stop, guests.numbers]
            holder = np.searchsorted(split.borders[1:-1], rows, "right")
            holders.append(holder if split.team.size > 1 else holder + _EVERYONE)
            numbers.append(rows + above)
            above += split.height
        return np.concatenate(holders, dtype=np.int32), np.concatenate(numbers, dtype=np.int32)


class Shares:
    """Each piece writes its own rows. The member that holds a row sums them in order of key."""

    def __init__(self, table: Table, pieces: dict[Key, Piece], cells: dict[str, int]) -> None:
        self._table, self._cells = table, cells
        team, rank = table.executor.team, table.layout.rank
        keys = sorted(key for theirs in team.gather(list(pieces)) for key in theirs)
        turn = {key: place for place, key in enumerate(keys)}
        own = sorted(pieces)
        heights = np.array([len(pieces[key].rows) for key in own], np.int64)
        rows = np.concatenate([np.empty(0, np.int32), *(pieces[key].rows for key in own)])
        turns = np.repeat(np.array([turn[key] for key in own], np.int32), heights)
        holders, numbers = (column[rows] for column in table.homes())
        self._sent = [
            np.flatnonzero((holders == member) | (holders == _EVERYONE)).astype(np.int32)
            for member in range(team.size)
        ]
        arrived = team.exchange([(numbers[slots], turns[slots]) for slots in self._sent])
        kept, self._sent[team.member] = self._sent[team.member], rows[:0].copy()

        # What the other members send lies after what this one's pieces write.
        sizes = [0 if m == team.member else len(sent[0]) for m, sent in enumerate(arrived)]
        self._inboxes = (len(rows) + offsets(np.array(sizes))).tolist()
        self._shares = padded_table(self._inboxes[-1], rank)
        slots = np.arange(len(rows), len(self._shares), dtype=np.int32)
        slots = np.insert(slots, self._inboxes[team.member] - len(rows), kept)
        numbers, turns = map(np.concatenate, zip(*arrived, strict=True))
        order = np.argsort(turns, kind="stable")
        starts, by_row = grouped(table.layout.own(numbers)[order], int(table.layout.starts[-1]))
        order = order[by_row]
        weights = np.array([1 / cells[key[0]] for key in keys], np.float32)
        self._sources = (starts, slots[order], weights[turns[order]])
        self._blocks = balanced_spans(starts, len(order) // _SHARES_IN_A_BLOCK + 1)

        outputs = dict(zip(own, np.split(self._shares, offsets(heights)[1:]), strict=False))
        own.sort(key=lambda key: -pieces[key].cost)
        self._jobs = [(pieces[key], outputs[key]) for key in own]
        self._terms = np.array([key[0] for key in own], str)[:, None] == list(cells)

    def terms(self) -> dict[str, float]:
        """The value of each term, at the point that the table holds."""
        rows, executor = self._table.rows, self._table.executor
        nothing = rows[:0]
        squares = executor.map(lambda job: job[0].evaluate(rows, nothing), self._jobs)
        return self._sums(executor.team.gather(self._by_term(squares)))

    def evaluate(self, gradient: Floats) -> dict[str, float]:
        """Return those values, and write this member's rows of the gradient."""
        rows, executor, layout = self._table.rows, self._table.executor, self._table.layout
        squares = self._by_term(executor.map(lambda job: job[0].evaluate(rows, job[1]), self._jobs))
        shares = self._shares[:, : layout.rank]
        arrived = executor.team.exchange([(squares, shares[slots]) for slots in self._sent])
        for first, (_, sent) in zip(self._inboxes, arrived, strict=False):
            shares[first : first + len(sent)] = sent
        arrays = (self._shares, *self._sources, gradient.reshape(-1, layout.rank))
        executor.map(lambda block: _gather(*arrays, *block, np.empty(SLAB, "f4")), self._blocks)
        return self._sums([squares for squares, _ in arrived])

    def _by_term(self, squares: list[float]) -> Array:
        return np.where(self._terms, np.array(squares)[:, None], 0.0)

    def _sums(self, squares: list[Array]) -> dict[str, float]:
        sums = zip(self._cells.items(), pooled(squares).tolist(), strict=True)
        return {term: total / (2 * size) for (term, size), total in sums}


def _copies(starts: Longs, places: Longs) -> Iterator[tuple[int, int, int]]:
    """Blocks of the runs between `starts`, each with how far it must move to reach its place."""
    shifts = places - starts[:-1]
    for run, end in pairwise(run_starts(shifts).tolist()):
        for first, stop in spans(int(starts[end] - starts[run]), _ROWS_IN_A_COPY):
            yield int(starts[run]) + first, int(starts[run]) + stop, int(shifts[run])


@lean_kernel
def _gather(
    shares: Floats,
    starts: Longs,
    slots: Codes,
    weights: Floats,
    gradient: Floats,
    first: int,
    stop: int,
    spare: Floats,
) -> None:
    width, rank = shares.shape[1], gradient.shape[1]
    for row in range(first, stop):
        for slab in range(0, width, SLAB):
            sums = splat(0, SLAB)
            for at in range(starts[row], starts[row + 1]):
                sums += splat(weights[at], SLAB) * load(shares, slots[at] * width + slab, SLAB)
            # The padding spills into the next rows, which are written later, but not past the last.
            if row * rank + slab + SLAB <= stop * rank:
                store(gradient, row * rank + slab, sums)
            else:
                store(spare, 0, sums)
                for column in range(slab, min(slab + SLAB, rank)):
                    gradient[row, column] = spare[column - slab]
