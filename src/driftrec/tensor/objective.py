"""The coupled objective (equation 13) and its gradient.

    ‖X − [[A1, A2, A3]]‖² / 2|X|  +  ‖Y − A1·Vᵀ‖² / 2|Y|  +  ‖Z − [[A1, U1, U2]]‖² / 2|Z|

X and Z count on their known cells and Y on all. |·| is the number of cells that are not empty.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, vstack

from driftrec.kernels.arrays import Array, Codes, Floats
from driftrec.kernels.executor import Executor
from driftrec.kernels.team import ALONE, Team
from driftrec.tensor.cells import Cells
from driftrec.tensor.dense import Band, dense_pieces
from driftrec.tensor.layout import A1, A2, A3, U1, U2, Factors, Layout, Split, V
from driftrec.tensor.pieces import Modes, Piece
from driftrec.tensor.sides import Side, sides
from driftrec.tensor.similarity import Similarities
from driftrec.tensor.sparse import FibreBlock, Fibres
from driftrec.tensor.table import Key, Shares, Table

_X, _Z = Modes(A1, A2, A3), Modes(A1, U1, U2)
_ROW_COST = 50.0  # nanoseconds for a row of the solver's vectors, and again for a row of Y


class CoupledObjective:
    """A function of one flat vector that holds all factors. It serves one caller at a time.

    A member of a team gives its own users' X, Y and Z. Its vectors hold its share of the rows, as
    `layout` says, and values are the whole team's.
    """

    def __init__(
        self, x: Cells, y: csr_array | None, z: Similarities | None, rank: int, executor: Executor
    ) -> None:
        self.executor, team = executor, executor.team
        self._users = team.borders(x.shape[0])
        self.cells, heights = extents(x, y, z, team)
        y, z = y if "y" in self.cells else None, z if "z" in self.cells else None
        first = int(self._users[team.member])

        listed = sides([Fibres.of(x)], _X, heights, executor, first)
        bands = [] if z is None else z.bands
        if z is not None:
            listed += sides(z.listed, _Z, heights, executor, first, z.symmetric)
        splits = [_split(factor, listed, heights, team) for factor in range(len(heights))]
        for at, side in enumerate(listed):
            listed[at] = side.dealt(splits[side.modes.left])
        self.layout = Layout(splits, rank)
        self.size = self.layout.size
        self.factors, self.start = self.layout.factors, self.layout.start

        wanted: list[list[Codes]] = [[] for _ in heights]
        wanted[A1], wanted[U1] = [band.users for band in bands], [band.users for band in bands]
        for side in listed:
            wanted[side.modes.right].append(side.fibres.right)
        self.table = table = Table(self.layout, wanted, executor)

        pieces = dict(_tiled(bands, table))
        while listed:
            pieces.update(_listed(listed.pop(), table))
        if y is not None:
            pieces.update(_described(y, first, table))
        self._shares = Shares(table, pieces, self.cells)

    def terms(self, point: Array, guests: Floats | None = None) -> dict[str, float]:
        """The value of each term that is present. The `guests`' rows are borrowed if not given."""
        self._fill(point, guests)
        return self._shares.terms()

    def value(self, point: Array, guests: Floats | None = None) -> float:
        return sum(self.terms(point, guests).values())

    def evaluate(
        self, point: Array, guests: Floats | None = None, out: Floats | None = None
    ) -> tuple[float, Floats]:
        """The value and the gradient, which is written to `out` if that is given."""
        gradient = np.empty(self.size, np.float32) if out is None else out
        self._fill(point, guests)
        return sum(self._shares.evaluate(gradient).values()), gradient

    def fitted(self, point: Array) -> Factors:
        """The factors of a point as a model keeps them: its own users' rows, and all the others."""
        kept = []
        for factor, rows in enumerate(self.factors(point)):
            split = self.layout.splits[factor]
            of_users = factor in (A1, U1) and split.height
            kept.append(split.returned(rows, self._users) if of_users else split.whole(rows))
        return Factors(*kept)

    def _fill(self, point: Array, guests: Floats | None) -> None:
        if guests is None:
            guests = self.table.borrow(point, np.empty(self.table.borrowed, np.float32))
        self.table.fill(point, guests)


def extents(
    x: Cells, y: csr_array | None, z: Similarities | None, team: Team = ALONE
) -> tuple[dict[str, int], list[int]]:
    """The whole team's cells in each term that has any, and the height of each factor."""
    own = np.array([x.shape[0], len(x), 0 if y is None else y.nnz])
    users, in_x, in_y = team.sum(own).tolist()
    sizes = {"x": in_x, "y": in_y, "z": 0 if z is None else z.size}
    heights = [users, *x.shape[1:], y.shape[1] if y is not None and in_y else 0]
    heights += [users, x.shape[2]] if sizes["z"] else [0, 0]
    return {term: size for term, size in sizes.items() if size}, heights


def _split(factor: int, listed: list[Side], heights: list[int], team: Team) -> Split:
    """Share out a factor's rows by the work that they bring."""
    if factor not in (A1, A2, U1) or not heights[factor]:
        return Split.common(heights[factor])
    costs = np.full(len(range(team.member, heights[factor], team.size)), _ROW_COST)
    costs *= 2 if factor == A1 and heights[V] else 1
    for side in listed:
        costs += side.costs(team, heights) if side.modes.left == factor else 0
    return Split.even(team, costs.astype(np.int64))


def _listed(side: Side, table: Table) -> Iterator[tuple[Key, Piece]]:
    split, guests = table.layout.splits[side.modes.left], table.guests[side.modes.right]
    left, right = side.fibres.left - split.first, guests.places(side.fibres.right)
    blocks = side.fibres._replace(left=left, right=right).cut(split.cuts)
    places, term = table.places(side.modes), "x" if side.modes.period == A3 else "z"
    for row, block in zip(split.cuts.tolist(), blocks, strict=False):
        if len(block.left):
            short = guests.size if side.scatters else 0
            piece = FibreBlock(block, places, table.layout.rank, side.counted, short)
            yield (term, 0, side.modes.left, split.first + row), piece


def _tiled(bands: list[Band], table: Table) -> Iterator[tuple[Key, Piece]]:
    for band in bands:
        users = [
            table.guests[factor].places(band.users) + table.starts[factor] for factor in (A1, U1)
        ]
        pieces = dense_pieces(band, users, table.starts[U2] + band.period, table.layout.rank)
        for at, piece in enumerate(pieces):
            yield ("z", 1, band.period, int(band.users[0]), at), piece


def _described(y: csr_array, first: int, table: Table) -> Iterator[tuple[Key, Piece]]:
    split = table.layout.splits[A1]
    borders = (split.borders - first).clip(0, y.shape[0])
    y = vstack(split.team.exchange([y[slice(*rows)] for rows in pairwise(borders)]), "csr")
    for block in split.blocks:
        piece = _Attributes(y, block, int(table.starts[V]), table.layout.rank)
        yield ("y", split.first + block[0]), piece


class _Attributes(Piece):
    """Some users' rows of Y. Gram matrices stand in for its zeros."""

    def __init__(self, y: csr_array, users: tuple[int, int], v_start: int, rank: int) -> None:
        self._users, self._columns = slice(*users), slice(v_start, v_start + y.shape[1])
        self._y = y[self._users].astype(np.float64)
        self._transposed = self._y.T.tocsr()
        self._norm = float(self._y.data @ self._y.data)
        rows = np.r_[self._users, self._columns].astype(np.int32)
        super().__init__(rows, rank, 50.0 * len(rows) + 10.0 * self._y.nnz)

    def evaluate(self, factors: Floats, gradient: Floats) -> float:
        a, v = (factors[r, : self.rank].astype(np.float64) for r in (self._users, self._columns))
        with np.errstate(over="ignore", invalid="ignore"):
            pulled = self._transposed @ a
            of_v = v @ (a.T @ a) - pulled
            if len(gradient):
                gradient[: len(a), : self.rank] = a @ (v.T @ v) - self._y @ v
                gradient[len(a) :, : self.rank] = of_v
            return float(np.vdot(v, of_v - pulled)) + self._norm
