"""Alternating least squares for the CP model of a sparse tensor whose other cells are zero.

The cells are read twice in a round, not three times: the sums over each (user, period) fibre serve
both the users' step and the periods', because the items do not move between them.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from driftrec.kernels.arrays import Array, Codes, Doubles, Floats, Longs
from driftrec.kernels.executor import Executor, balanced_spans
from driftrec.kernels.jit import kernel
from driftrec.kernels.vectors import LANES, load, padded, splat, store
from driftrec.progress import progress
from driftrec.tensor.cells import Cells

_WIDE = 2 * LANES
_CELLS_IN_A_BLOCK = 100_000
_NEGLIGIBLE = 1e-6  # of the largest eigenvalue: what float32 sums cannot tell from zero


class Decomposition(NamedTuple):
    """The columns of `users` and `items` have length 1, so `periods` carries the weights."""

    users: Floats
    items: Floats
    periods: Floats
    fit: float
    """1 − ‖X − model‖ / ‖X‖."""
    iterations: int


def cp_als(
    cells: Cells, items: Array, periods: Array, rounds: int, tolerance: float, executor: Executor
) -> Decomposition:
    """Solve for users, periods and items in turn, from these starting items and periods."""
    rank, starts = items.shape[1], cells.fibres()
    user, period = cells.user[starts[:-1]], cells.period[starts[:-1]]
    size = float(np.linalg.norm(cells.value / cells.value.max()) * cells.value.max())
    shape = (len(user), cells.shape[1])
    unfolded = sparse.csr_array(
        ((cells.value / size).astype(np.float32), cells.item, starts), shape
    )
    by_fibre, by_item = _Product(unfolded, executor), _Product(unfolded.T.tocsr(), executor)
    by_user = _Product(_adder(user, cells.shape[0]), executor)
    by_period = _Product(_adder(period, cells.shape[2]), executor)

    item_side, period_side = _Factor.of(items), _Factor.of(periods)
    fit, done = 0.0, 0
    with progress("Fitting tf", rounds) as advance:
        while done < rounds:
            sums = by_fibre(item_side.rows)
            user_side = _solved(by_user(sums * period_side.rows[period]), item_side, period_side)
            users = user_side.rows[user]
            period_side = _solved(by_period(sums * users), user_side, item_side)
            item_side = _solved(by_item(users * period_side.rows[period]), user_side, period_side)
            # After a least-squares step the residual is orthogonal to the model.
            grams = user_side.gram * period_side.gram * item_side.gram
            explained = item_side.lengths @ grams @ item_side.lengths
            before, fit, done = fit, 1 - max(1 - float(explained), 0) ** 0.5, done + 1
            advance(f"fit {fit:.5f}")
            if abs(fit - before) < tolerance:
                break
    weighted = period_side.rows[:, :rank] * (item_side.lengths * size).astype(np.float32)
    return Decomposition(user_side.rows[:, :rank], item_side.rows[:, :rank], weighted, fit, done)


class _Factor(NamedTuple):
    """Padded rows in columns of length 1, their Gram matrix, and the lengths that they had."""

    rows: Floats
    gram: Doubles
    lengths: Doubles

    @classmethod
    def of(cls, matrix: Array) -> "_Factor":
        gram = matrix.T @ matrix
        lengths = np.sqrt(gram.diagonal())
        shrink = 1 / np.where(lengths > 0, lengths, np.inf)
        return cls(padded(matrix * shrink, _WIDE), gram * np.outer(shrink, shrink), lengths)


def _solved(sums: Floats, one: _Factor, other: _Factor) -> _Factor:
    """The pseudo-inverse copes with a rank above the number of users, items or periods."""
    inverse = np.linalg.pinv(one.gram * other.gram, _NEGLIGIBLE, hermitian=True)
    return _Factor.of(sums[:, : len(inverse)] @ inverse)


def _adder(groups: Codes, count: int) -> sparse.csr_array:
    """The matrix that adds up rows by group."""
    ones, rows = np.ones(len(groups), np.float32), np.arange(len(groups))
    return sparse.csr_array((ones, (groups, rows)), (count, len(groups)))


class _Product:
    """Multiplies a sparse matrix by padded dense ones."""

    def __init__(self, matrix: sparse.csr_array, executor: Executor) -> None:
        self._starts = matrix.indptr.astype(np.int64)
        self._entries = matrix.indices.astype(np.int32, copy=False), matrix.data
        self._blocks = balanced_spans(self._starts, 1 + matrix.nnz // _CELLS_IN_A_BLOCK)
        self._executor = executor

    def __call__(self, dense: Floats) -> Floats:
        sums = np.empty((len(self._starts) - 1, dense.shape[1]), np.float32)
        self._executor.map(
            lambda block: _multiply(*block, self._starts, *self._entries, dense, sums), self._blocks
        )
        return sums


@kernel
def _multiply(
    first: int, stop: int, starts: Longs, keys: Codes, values: Floats, dense: Floats, sums: Floats
) -> None:
    width = dense.shape[1]
    for row in range(first, stop):
        for lane in range(0, width, _WIDE):
            sum_ = splat(0.0, _WIDE)
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                sum_ += splat(values[at], _WIDE) * load(dense, keys[at] * width + lane, _WIDE)
            store(sums, row * width + lane, sum_)
