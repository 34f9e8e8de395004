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
    """A tensor's three factors: their numbers, or the places in the table at which they start."""

    left: int
    right: int
    period: int

    def swapped(self) -> Self:
        """The modes of the same tensor with each period's matrix transposed."""
        return self._replace(left=self.right, right=self.left)


class Piece(ABC):
    """Pieces share nothing that they write, so they can run in any order and on any member."""

    def __init__(self, rows: Codes, rank: int, cost: float) -> None:
        self.rows = rows
        """The rows of the table that the rows of the gradient belong to."""
        self.rank = rank
        self.cost = cost
        """Rough nanoseconds at a rank of one slab. The dearest pieces start first."""

    @abstractmethod
    def evaluate(self, factors: Floats, gradient: Floats) -> float:
        """This piece's share of the sum of squared errors.

        Unless `gradient` has no rows, it receives the share of the gradient of half that sum.
        """


def padded_width(rank: int) -> int:
    return -(-rank // SLAB) * SLAB


def padded_table(rows: int, rank: int) -> Floats:
    return aligned_zeros(rows * padded_width(rank)).reshape(rows, padded_width(rank))
