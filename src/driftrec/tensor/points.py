"""The solver's vectors: a member's share of each, in float32, with arithmetic on its threads.

A factor in front of a vector waits for the next sum, so `a * s + b` is one pass with no temporary.
Products wait until one is read, so those asked for together cost one pass and one meeting. The
guests' rows of a direction are borrowed once, and give those of every point along it.
"""

import math
import weakref
from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np

from driftrec.kernels.arrays import Doubles, Floats, Longs
from driftrec.kernels.executor import balanced_spans, spans
from driftrec.kernels.jit import lean_kernel
from driftrec.kernels.team import Team
from driftrec.tensor.cells import Cells
from driftrec.tensor.layout import Factors, pooled
from driftrec.tensor.objective import CoupledObjective
from driftrec.tensor.pieces import padded_width

_VALUES_IN_A_JOB = 1 << 19
_MOST_VECTORS = 7  # a point, its gradient, the direction, and two trials of a point and a gradient
_MOST_BORROWED = 4  # a point, the direction and two trials
_BYTES_IN_A_SHARE = 40  # beside its row: where it goes, and the scratch space to work that out
_BYTES_IN_A_CELL, _BYTES_IN_A_FIBRE = 12, 100


def descent_bytes(x: Cells, terms: int, with_z: bool, rank: int, team: Team) -> float:
    """What a member needs at most for an objective of so many terms and its descent, apart from Z.

    Members hold like shares of the rows, but each may read them all.
    """
    users, cells, fibres = team.sum(np.array([x.shape[0], len(x), len(x.fibres())])).tolist()
    rows, row_bytes = users * (1 + with_z) + x.shape[1], 4 * padded_width(rank)
    shares = (users * (terms + with_z) + x.shape[1]) * (row_bytes + _BYTES_IN_A_SHARE)
    listed = (_BYTES_IN_A_CELL * cells + _BYTES_IN_A_FIBRE * fibres) * min(team.size, 2)
    shared = 4 * rank * _MOST_VECTORS * rows + shares + listed
    borrowed = 4 * rank * _MOST_BORROWED * rows * (team.size - 1)
    return float((shared + borrowed) / team.size + (rows + 2 * x.shape[2]) * row_bytes)


@dataclass(eq=False)
class _Rows:
    own: Floats
    guests: Floats | None = None


@dataclass(frozen=True, eq=False)
class Point:
    """`scale` times `rows`. It may also be a direction or a gradient."""

    space: "Space"
    rows: _Rows
    scale: float = 1.0

    def __mul__(self, factor: float) -> "Point":
        return Point(self.space, self.rows, self.scale * factor)

    def __neg__(self) -> "Point":
        return self * -1.0

    def __add__(self, other: Self) -> "Point":
        return self.space.sum(self, other)

    def __sub__(self, other: Self) -> "Point":
        return self.space.sum(self, -other)

    def __matmul__(self, other: Self) -> "_Product":
        self.space.waiting.append(product := _Product(self, other))
        return product

    def array(self) -> Floats:
        return self.rows.own if self.scale == 1 else self.rows.own * np.float32(self.scale)


@dataclass(eq=False)
class _Product:
    left: Point
    right: Point
    value: float | None = None

    def __float__(self) -> float:
        if self.value is None:
            self.left.space.multiply()
        return self.left.scale * self.right.scale * (self.value or 0.0)


class Space:
    """A coupled objective as a function of `Point`s."""

    def __init__(self, objective: CoupledObjective) -> None:
        self._objective, self._executor, self.cells = objective, objective.executor, objective.cells
        self.waiting: list[_Product] = []
        self._spare: dict[int, list[Floats]] = defaultdict(list)
        layout, team = objective.layout, objective.executor.team
        ends = [s.cuts[1:] + first for s, first in zip(layout.splits, layout.starts, strict=False)]
        self._cuts = np.concatenate([[0], *ends]) * layout.rank
        self._jobs = balanced_spans(self._cuts, layout.size // _VALUES_IN_A_JOB + 1)
        counted = [split.team is team or team.member == 0 for split in layout.splits]
        self._counted = np.repeat(counted, [len(cuts) for cuts in ends])
        """Of the blocks that every member holds, only the first member's count."""

    def start(self, seed: int) -> Point:
        values = self._blank(self._objective.size)
        values[:] = self._objective.start(seed)
        return Point(self, _Rows(values))

    def value(self, point: Point) -> float:
        return self._objective.value(*self._both(point))

    def evaluate(self, point: Point) -> tuple[float, Point]:
        room = self._blank(self._objective.size)
        value, gradient = self._objective.evaluate(*self._both(point), room)
        return value, Point(self, _Rows(gradient))

    def fitted(self, point: Point) -> Factors:
        return self._objective.fitted(point.array())

    def sum(self, a: Point, b: Point) -> Point:
        """It has the guests' rows if `b` has, as a point does that has been evaluated."""
        s, t = _shortened(a.scale), _shortened(b.scale)
        rows = _Rows(self._added(s, a.rows.own, t, b.rows.own))
        if b.rows.guests is not None:
            rows.guests = self._added(s, self._guests(a.rows), t, b.rows.guests)
        return Point(self, rows)

    def multiply(self) -> None:
        """Work out the products that wait."""
        products, self.waiting = self.waiting, []
        parts = np.empty((len(products), len(self._counted)))

        def multiply(job: tuple[int, int]) -> None:
            for product, part in zip(products, parts, strict=True):
                _multiply(product.left.rows.own, product.right.rows.own, self._cuts, *job, part)

        self._executor.map(multiply, self._jobs)
        with np.errstate(invalid="ignore"):  # the line search backs away from a slope that is NaN
            sums = pooled(self._executor.team.gather(parts.T[self._counted]))
        for product, value in zip(products, sums.tolist(), strict=True):
            product.value = value

    def _both(self, point: Point) -> tuple[Floats, Floats]:
        rows = point.rows if point.scale == 1 else _Rows(point.array())
        return rows.own, self._guests(rows)

    def _guests(self, rows: _Rows) -> Floats:
        table = self._objective.table
        if self._executor.team.size == 1:
            return rows.own[:0]
        if rows.guests is None:
            rows.guests = table.borrow(rows.own, self._blank(table.borrowed))
        return rows.guests

    def _added(self, s: float, a: Floats, t: float, b: Floats) -> Floats:
        result = self._blank(len(a))
        self._executor.map(
            lambda job: _add(s, a, t, b, *job, result), spans(len(a), _VALUES_IN_A_JOB)
        )
        return result

    def _blank(self, size: int) -> Floats:
        """Room for a vector. It is used again, as fresh pages can cost more than the arithmetic."""
        spare = self._spare[size]
        room = spare.pop() if spare else np.empty(size, np.float32)
        weakref.finalize(view := room[:], spare.append, room)
        return view


def _shortened(factor: float) -> float:
    """With the digits of a float32, its products are exact, so a guest's sum equals its host's."""
    digits, exponent = math.frexp(factor)
    return float(np.float32(digits)) * 2 * 2.0 ** (exponent - 1)


@lean_kernel
def _add(s: float, a: Floats, t: float, b: Floats, first: int, stop: int, result: Floats) -> None:
    for at in range(np.uint64(first), np.uint64(stop)):
        result[at] = s * a[at] + t * b[at]


@lean_kernel
def _multiply(a: Floats, b: Floats, cuts: Longs, first: int, stop: int, parts: Doubles) -> None:
    for block in range(first, stop):
        total = 0.0
        for at in range(np.uint64(cuts[block]), np.uint64(cuts[block + 1])):
            total += np.float64(a[at]) * np.float64(b[at])
        parts[block] = total
