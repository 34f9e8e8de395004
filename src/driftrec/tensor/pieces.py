"""The unit of work of the objective: some known cells, and what they add to its gradient.

All factors have `rank` columns, so they are stacked into one table, and a piece names the rows that
it needs by their place in the stack. Kernels see that table in float32, padded to whole slabs.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

from driftrec.kernels.arrays import Codes, Floats
from driftrec.kernels.tiles import aligned_zeros

SLAB = 32
"""Kernels take the rank this many columns at a time, so one compilation serves every rank."""


class Modes(NamedTuple):
    """The rows of the stack at which a tensor's three factors start."""

    left: int
    right: int
    period: int

    def swapped(self) -> Self:
        """The modes of the same tensor with each period's matrix transposed."""
        return self._replace(left=self.right, right=self.left)


class Piece(ABC):
    """Pieces share nothing that they write, so they can run in any order."""

    def __init__(self, rows: Codes, rank: int, cost: float) -> None:
        self.rows = rows
        """The rows of the stack that the rows of the gradient belong to."""
        self.rank = rank
        self.cost = cost
        """Rough nanoseconds at a rank of one slab. The dearest pieces start first."""

    @abstractmethod
    def value(self, factors: Floats) -> float:
        """This piece's share of the sum of squared errors."""

    @abstractmethod
    def evaluate(self, factors: Floats, gradient: Floats) -> float:
        """Return that value, and write this piece's share of the gradient of half the sum."""


def padded_table(rows: int, rank: int) -> Floats:
    width = -(-rank // SLAB) * SLAB
    return aligned_zeros(rows * width).reshape(rows, width)
