"""The solver's vectors: a member's share of each, in float32, with arithmetic on its threads.

A factor in front of a vector waits for the next sum, so `a * s + b` is one pass with no temporary.
Products wait until one is read, so those asked for together cost one pass and one meeting.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from driftrec.kernels.arrays import Doubles, Floats, Longs
from driftrec.kernels.executor import balanced_spans
from driftrec.kernels.jit import lean_kernel
from driftrec.tensor.layout import Factors, pooled
from driftrec.tensor.objective import CoupledObjective

_VALUES_IN_A_JOB = 1 << 19


@dataclass(frozen=True, eq=False)
class Point:
    """`scale` times `values`. It may also be a direction or a gradient."""

    space: "Space"
    values: Floats
    scale: float = 1.0

    def __mul__(self, factor: float) -> "Point":
        return Point(self.space, self.values, self.scale * factor)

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
        return self.values if self.scale == 1 else self.values * np.float32(self.scale)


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
        layout, team = objective.layout, objective.executor.team
        ends = [s.cuts[1:] + first for s, first in zip(layout.splits, layout.starts, strict=False)]
        self._cuts = np.concatenate([[0], *ends]) * layout.rank
        self._jobs = balanced_spans(self._cuts, layout.size // _VALUES_IN_A_JOB + 1)
        counted = [split.team is team or team.member == 0 for split in layout.splits]
        self._counted = np.repeat(counted, [len(cuts) for cuts in ends])
        """Of the blocks that every member holds, only the first member's count."""

    def start(self, seed: int) -> Point:
        return Point(self, self._objective.start(seed).astype(np.float32))

    def value(self, point: Point) -> float:
        return self._objective.value(point.array())

    def evaluate(self, point: Point) -> tuple[float, Point]:
        value, gradient = self._objective.evaluate(point.array())
        return value, Point(self, gradient)

    def fitted(self, point: Point) -> Factors:
        return self._objective.fitted(point.array())

    def sum(self, a: Point, b: Point) -> Point:
        result = np.empty_like(a.values)
        terms = (a.scale, a.values, b.scale, b.values)
        self._executor.map(lambda job: _add(*terms, self._cuts, *job, result), self._jobs)
        return Point(self, result)

    def multiply(self) -> None:
        """Work out the products that wait."""
        products, self.waiting = self.waiting, []
        parts = np.empty((len(products), len(self._counted)))

        def multiply(job: tuple[int, int]) -> None:
            for product, part in zip(products, parts, strict=True):
                _multiply(product.left.values, product.right.values, self._cuts, *job, part)

        self._executor.map(multiply, self._jobs)
        with np.errstate(invalid="ignore"):  # the line search backs away from a slope that is NaN
            sums = pooled(self._executor.team.gather(parts.T[self._counted]))
        for product, value in zip(products, sums.tolist(), strict=True):
            product.value = value


@lean_kernel
def _add(
    s: float, a: Floats, t: float, b: Floats, cuts: Longs, first: int, stop: int, result: Floats
) -> None:
    for block in range(first, stop):
        for at in range(np.uint64(cuts[block]), np.uint64(cuts[block + 1])):
            result[at] = s * a[at] + t * b[at]


@lean_kernel
def _multiply(a: Floats, b: Floats, cuts: Longs, first: int, stop: int, parts: Doubles) -> None:
    for block in range(first, stop):
        total = 0.0
        for at in range(np.uint64(cuts[block]), np.uint64(cuts[block + 1])):
            total += np.float64(a[at]) * np.float64(b[at])
        parts[block] = total
