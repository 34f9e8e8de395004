"""Where the factors lie: stacked in one flat vector, and shared out among a team.

A factor's rows are cut into blocks whose borders depend on the data alone, and a member holds whole
blocks. A sum across rows is made block by block, so a team of any size rounds it alike.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from driftrec.kernels.arrays import Array, Doubles, Longs, offsets
from driftrec.kernels.team import ALONE, Team

_BLOCK_COST = 300_000.0  # nanoseconds; less would not be worth a call
_FINENESS = 30  # beyond this many blocks, their number grows with the root of the work


class Factors(NamedTuple):
    """Each has a column for each component. Those of an absent term have no rows."""

    A1: Doubles
    """Users, shared by all three terms."""
    A2: Doubles
    """Items."""
    A3: Doubles
    """Periods of X."""
    V: Doubles
    """Columns of Y."""
    U1: Doubles
    """Users as partners in Z."""
    U2: Doubles
    """Periods of Z."""


A1, A2, A3, V, U1, U2 = range(len(Factors._fields))


def block_count(cost: float) -> int:
    """Into how many blocks to cut this many nanoseconds of work."""
    return int(min(cost / _BLOCK_COST, (_FINENESS * cost / _BLOCK_COST) ** 0.5)) + 1


def pooled(parts: Iterable[Array]) -> Doubles:
    """The sum of all these arrays' rows, with a rounding that does not depend on their order."""
    total: Doubles = np.sort(np.concatenate(list(parts)), axis=0).sum(axis=0)
    return total


class Split:
    """One factor's rows among a team. A small factor is *common*: each member has it whole."""

    def __init__(self, team: Team, cuts: Longs, borders: Longs) -> None:
        """`cuts` are the borders of all blocks, and `borders` those of the members."""
        self.team, self.borders, self.height = team, borders, int(borders[-1])
        self.first, self.stop = borders[team.member : team.member + 2].tolist()
        self.cuts = cuts[(self.first <= cuts) & (cuts <= self.stop)] - self.first
        """The borders of this member's blocks, among its own rows."""

    def __len__(self) -> int:
        return int(self.stop - self.first)

    @property
    def blocks(self) -> list[tuple[int, int]]:
        return list(pairwise(self.cuts.tolist()))

    @classmethod
    def common(cls, height: int) -> Self:
        return cls(ALONE, np.unique([0, height]), np.array([0, height]))

    @classmethod
    def even(cls, team: Team, costs: Longs) -> Self:
        """Blocks and shares of like cost. Members give the positive costs of consecutive rows."""
        heights, sums = np.array(team.gather((len(costs), costs.sum()))).T
        total = int(sums.sum())
        step = total / block_count(total)
        before = offsets(costs) + offsets(sums)[team.member]
        ends = np.flatnonzero(np.diff((before / step).astype(np.int64))) + 1
        found = np.column_stack([ends + offsets(heights)[team.member], before[ends]])
        cuts, spent = np.unique([(0, 0), *team.joined(found), (heights.sum(), total)], axis=0).T
        fair = np.linspace(0, total, team.size + 1)
        return cls(team, cuts, cuts[np.abs(spent - fair[:, None]).argmin(axis=1)])

    def whole(self, rows: Array) -> Array:
        """A copy of all the rows, from those that this member holds."""
        return np.concatenate(self.team.gather(rows))

    def returned(self, rows: Array, borders: Longs) -> Array:
        """This member's rows under other `borders`, from those that it holds under these."""
        parts = np.split(rows, (borders[1:-1] - self.first).clip(0))
        return np.concatenate(self.team.exchange(parts))


class Layout:
    """A member's rows of all factors, end to end."""

    def __init__(self, splits: Sequence[Split], rank: int) -> None:
        self.splits, self.rank = splits, rank
        self.starts = offsets(np.array([len(split) for split in splits]))
        """The row at which each factor starts, and the end."""
        self.size = int(self.starts[-1]) * rank

    @classmethod
    def whole(cls, heights: Iterable[int], rank: int) -> Self:
        """The layout on one machine of factors with this many rows."""
        return cls([Split.common(height) for height in heights], rank)

    def factors(self, point: Array) -> Factors:
        """The factors in a point or a gradient, as views."""
        rows = point.reshape(-1, self.rank)
        return Factors(*[rows[first:stop] for first, stop in pairwise(self.starts.tolist())])

    def own(self, numbers: Array) -> Array:
        """Where rows that this member holds lie, from their numbers in the whole team's stack."""
        above = offsets(np.array([split.height for split in self.splits]))[:-1]
        shifts = self.starts[:-1] - above - [split.first for split in self.splits]
        own: Array = shifts.astype(np.int32)[np.searchsorted(above, numbers, "right") - 1]
        return numbers + own

    def start(self, seed: int) -> Doubles:
        """Random positive factors whose columns have unit length."""
        point, above = np.empty(self.size), 0
        for split, factor in zip(self.splits, self.factors(point), strict=True):
            stream = np.random.PCG64(seed).advance((above + split.first) * self.rank)
            np.random.Generator(stream).random(out=factor)
            squares = [np.square(factor[slice(*block)]).sum(axis=0) for block in split.blocks]
            factor /= np.sqrt(pooled(split.team.gather(np.reshape(squares, (-1, self.rank)))))
            above += split.height
        return point
