"""The coupled objective (equation 13) and its gradient.

    ‖X − [[A1, A2, A3]]‖² / 2|X|  +  ‖Y − A1·Vᵀ‖² / 2|Y|  +  ‖Z − [[A1, U1, U2]]‖² / 2|Z|

X and Z count on their known cells and Y on all. |·| is the number of cells that are not empty.
"""

import numpy as np
from scipy.sparse import csr_array

from driftrec.kernels.arrays import Codes, Doubles, Floats, Longs
from driftrec.kernels.executor import Executor, balanced_spans, spans
from driftrec.kernels.grouping import grouped
from driftrec.kernels.jit import kernel
from driftrec.tensor.cells import Cells
from driftrec.tensor.dense import dense_pieces
from driftrec.tensor.layout import Layout
from driftrec.tensor.pieces import Modes, Piece, padded_table
from driftrec.tensor.similarity import Similarities
from driftrec.tensor.sparse import fibre_blocks, sparse_pieces

_USERS_IN_A_BLOCK = 4096
_SHARES_IN_A_BLOCK = 8192


class CoupledObjective:
    """A function of one flat vector that holds all factors. It serves one caller at a time."""

    def __init__(
        self, x: Cells, y: csr_array | None, z: Similarities | None, rank: int, executor: Executor
    ) -> None:
        y = y if y is not None and y.nnz else None
        z = z if z is not None and z.size else None
        users, items, periods = x.shape
        heights = [users, items, periods, 0 if y is None else y.shape[1]]
        layout = Layout.whole(heights + ([0, 0] if z is None else [users, periods]), rank)
        self.factors, self.start = layout.factors, layout.start
        a1, a2, a3, v, u1, u2, end = layout.starts.tolist()
        self.rank, self.size = rank, end * rank
        self._executor, self._table = executor, padded_table(end, rank)

        sides = fibre_blocks(x), fibre_blocks(x.transposed())
        terms = {"x": (len(x), sparse_pieces(*sides, Modes(a1, a2, a3), rank))}
        if y is not None:
            blocks = spans(users, _USERS_IN_A_BLOCK)
            terms["y"] = (y.nnz, [_Attributes(y, block, v, rank) for block in blocks])
        if z is not None:
            modes = Modes(a1, u1, u2)
            tiled = [piece for band in z.bands for piece in dense_pieces(band, modes, rank)]
            terms["z"] = (z.size, tiled + sparse_pieces(z.listed, z.transposed(), modes, rank))
        self.cells = {name: size for name, (size, _) in terms.items()}
        """How many cells of each term are not empty."""
        named = [(name, piece) for name, (_, pieces) in terms.items() for piece in pieces]
        self._names, self._pieces = zip(*sorted(named, key=lambda n: -n[1].cost), strict=True)

        # Each piece writes its own rows of `_shares`. Each row of the stack then gathers its sum.
        heights = [len(piece.rows) for piece in self._pieces]
        self._shares = padded_table(sum(heights), rank)
        outputs = np.split(self._shares, np.cumsum(heights[:-1], dtype=int))
        self._jobs = list(zip(self._pieces, outputs, strict=True))
        starts, slots = grouped(np.concatenate([piece.rows for piece in self._pieces]), end)
        weights = np.repeat([1 / self.cells[name] for name in self._names], heights)[slots]
        self._sources = (starts, slots, weights)
        self._blocks = balanced_spans(starts, len(slots) // _SHARES_IN_A_BLOCK + 1)

    def terms(self, point: Doubles) -> dict[str, float]:
        """The value of each term that is present."""
        table = self._narrowed(point)
        return self._sums(self._executor.map(lambda piece: piece.value(table), self._pieces))

    def value(self, point: Doubles) -> float:
        return sum(self.terms(point).values())

    def evaluate(self, point: Doubles) -> tuple[float, Doubles]:
        """The value and the gradient. Sums run in float64 and in the order of the pieces."""
        table = self._narrowed(point)
        squares = self._executor.map(lambda job: job[0].evaluate(table, job[1]), self._jobs)
        gradient = np.empty((len(table), self.rank))
        arrays = (self._shares, *self._sources, gradient)
        self._executor.map(lambda rows: _gather(*arrays, *rows), self._blocks)
        return sum(self._sums(squares).values()), gradient.ravel()

    def _narrowed(self, point: Doubles) -> Floats:
        with np.errstate(over="ignore"):  # the line search backs away from an infinite value
            self._table[:, : self.rank] = point.reshape(-1, self.rank)
        return self._table

    def _sums(self, squares: list[float]) -> dict[str, float]:
        sums = dict.fromkeys(self.cells, 0.0)
        for name, part in zip(self._names, squares, strict=True):
            sums[name] += part / (2 * self.cells[name])
        return sums


class _Attributes(Piece):
    """Some users' rows of Y. Gram matrices stand in for its zeros."""

    def __init__(self, y: csr_array, users: tuple[int, int], v_start: int, rank: int) -> None:
        self._users, self._columns = slice(*users), slice(v_start, v_start + y.shape[1])
        self._y = y[self._users].astype(np.float64)
        self._transposed = self._y.T.tocsr()
        self._norm = float(self._y.data @ self._y.data)
        rows = np.r_[self._users, self._columns].astype(np.int32)
        super().__init__(rows, rank, 50.0 * len(rows) + 10.0 * self._y.nnz)

    def value(self, factors: Floats) -> float:
        return self.evaluate(factors, factors[:0])

    def evaluate(self, factors: Floats, gradient: Floats) -> float:
        a, v = (factors[r, : self.rank].astype(np.float64) for r in (self._users, self._columns))
        with np.errstate(over="ignore", invalid="ignore"):
            pulled = self._transposed @ a
            of_v = v @ (a.T @ a) - pulled
            if len(gradient):
                gradient[: len(a), : self.rank] = a @ (v.T @ v) - self._y @ v
                gradient[len(a) :, : self.rank] = of_v
            return float(np.vdot(v, of_v - pulled)) + self._norm


@kernel
def _gather(
    shares: Floats,
    starts: Longs,
    slots: Codes,
    weights: Doubles,
    gradient: Doubles,
    first: int,
    stop: int,
) -> None:
    for row in range(first, stop):
        target = gradient[row]
        for column in range(len(target)):
            target[column] = 0
        for at in range(starts[row], starts[row + 1]):
            source, weight = shares[slots[at]], weights[at]
            for column in range(len(target)):
                target[column] += weight * source[column]
