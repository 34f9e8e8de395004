"""The coupled model made to rank, solved by alternating least squares.

    Σ known w (1 − x̂)² + mean over periods of Σ all x̂²       X ≈ [[A, B, C]]
  + the same for Z, weighted                                  Z ≈ [[A, U1, U2]]
  + Σ known (y − ŷ)², weighted                                Y ≈ A Vᵀ, with centred columns
  + a ridge that draws A, B, U1 and V to 0, and C and U2 to 1

An unknown cell is a weak zero. All of those together make a Gram matrix, so a sweep costs time in
proportion to the known cells and not to users × items.
"""

from dataclasses import dataclass

import numpy as np

from driftrec.kernels.arrays import Codes, Floats, Longs, Mask
from driftrec.kernels.executor import Executor, balanced_spans, spans
from driftrec.kernels.grouping import grouped
from driftrec.kernels.vectors import LANES, zeros
from driftrec.tensor.als_rows import Side, row_solver
from driftrec.tensor.cells import Cells
from driftrec.tensor.features import Indicators

USER, COLUMN, PERIOD = range(3)
_BLOCKS = 8
_ROWS_IN_A_GRAM = 8192


@dataclass(frozen=True)
class Penalties:
    ridge: float
    steadiness: float
    """Draws the period factors to 1, per unit of confidence in an average period."""
    attributes: float
    similarity: float


class _Term:
    """One tensor, with its known cells' confidences, and the two factors that are its own."""

    def __init__(self, cells: Cells, users: Floats, weight: float, executor: Executor) -> None:
        self.weight = weight
        confidence = (weight * cells.value).astype(np.float32)
        modes = (cells.user, cells.item, cells.period)
        packed = np.column_stack([*modes, confidence.view(np.int32)])

        def rows(mode: int) -> tuple[Longs, Codes]:
            starts, order = grouped(modes[mode], cells.shape[mode])
            return starts, packed if mode == USER else packed.take(order, axis=0)

        self.rows = executor.map(rows, range(3))
        self.confidence = np.bincount(cells.period, confidence, cells.shape[PERIOD])
        self.factors = [users, *(zeros(size, users.shape[1]) for size in cells.shape[COLUMN:])]
        self.factors[PERIOD][:] = 1

    def side(self, mode: int, decay: Floats) -> Side:
        left, right = (other for other in range(3) if other != mode)
        others = (self.factors[left], np.uint64(left), self.factors[right], np.uint64(right))
        return Side(*self.rows[mode], decay, *others)

    def zeros_gram(self, left: Floats, right: Floats, periods: int) -> Floats:
        """The weak zeros as one factor sees them, from the Gram matrices of the other two."""
        return left * right * np.float32(self.weight / periods)


class CoupledALS:
    """The factors of one fit. Each sweep starts from the last, and may see more periods."""

    def __init__(
        self,
        x: Cells,
        y: Indicators | None,
        z: Cells | None,
        rank: int,
        penalties: Penalties,
        seed: int,
        executor: Executor,
    ) -> None:
        self._rank, self._penalties, self._executor, self._y = rank, penalties, executor, y
        self._periods = 0
        width = -(-rank // LANES) * LANES
        self._identity = np.eye(width, dtype=np.float32)
        self._users = zeros(x.shape[USER], width)
        noise = np.random.default_rng(seed).standard_normal((x.shape[USER], rank), np.float32)
        self._users[:, :rank] = noise / rank**0.5
        self._terms = [_Term(x, self._users, 1.0, executor)]
        if z is not None and len(z):
            self._terms.append(_Term(z, self._users, penalties.similarity, executor))

    @property
    def users(self) -> Floats:
        return self._users[:, : self._rank]

    @property
    def items(self) -> Floats:
        """The item factors times those of the latest period: scores are `users @ items.T`."""
        _, items, periods = self._terms[0].factors
        now: Floats = items * periods[self._periods - 1]
        return now[:, : self._rank]

    def sweep(self, decay: Floats, periods: int, steps: int) -> None:
        """Improve each row by `steps` of conjugate gradients, on the first `periods` periods.

        `decay` is users × periods, and zero for the periods after those.
        """
        self._steps = steps
        ridge = self._identity * np.float32(self._penalties.ridge)
        user_gram, gram, sides, column_grams = self._gram(self._users), ridge, [], []
        for term in self._terms:
            _, columns, times = term.factors
            if self._periods:
                times[self._periods : periods] = times[self._periods - 1]
            time_gram = self._gram(times[:periods])
            weak = term.zeros_gram(user_gram, time_gram, periods)
            self._solve([term.side(COLUMN, decay)], columns, [weak + ridge])
            column_grams.append(self._gram(columns))
            gram = gram + term.zeros_gram(column_grams[-1], time_gram, periods)
            sides.append(term.side(USER, decay))
        grams, known, pull = self._attribute_term(user_gram)
        self._solve(sides, self._users, [gram, *grams], pull, known)
        user_gram = self._gram(self._users)
        for term, column_gram in zip(self._terms, column_grams, strict=True):
            times = term.factors[PERIOD][:periods]
            hold = np.float32(self._penalties.steadiness * term.confidence[:periods].mean() + 1e-3)
            gram = term.zeros_gram(user_gram, column_gram, periods) + hold * self._identity
            self._solve([term.side(PERIOD, decay)], times, [gram], np.full_like(times, hold))
        self._periods = periods

    def _gram(self, factors: Floats) -> Floats:
        blocks = (factors[first:stop] for first, stop in spans(len(factors), _ROWS_IN_A_GRAM))
        return sum(self._executor.map(lambda rows: rows.T @ rows, blocks), 0 * self._identity)

    def _attribute_term(self, user_gram: Floats) -> tuple[list[Floats], Mask | None, Floats | None]:
        """Solve V. Returns Y's part of the users' problem: Gram matrices, whose they are, pulls."""
        if self._y is None:
            return [], None, None
        matrix, known, attribute = self._y
        weight, users = self._penalties.attributes, self._users
        sums = matrix.T @ users
        shares = matrix.sum(axis=0) / known.sum(axis=0).clip(1)[attribute]
        loadings, weights = np.empty_like(sums), known.astype(np.float32)
        totals = weights.T @ users
        grams, means = [], []
        for column in range(known.shape[1]):
            own = attribute == column  # a row's gaps are taken out of the sums over all users
            centred = sums[own] - np.outer(shares[own], totals[column])
            gram = (
                user_gram
                - self._gram(users[~known[:, column]])
                + self._penalties.ridge / weight * self._identity
            )
            loadings[own] = np.linalg.solve(gram, centred.T).T
            grams.append(weight * loadings[own].T @ loadings[own])
            means.append(shares[own] @ loadings[own])
        pull = weight * (matrix @ loadings - weights @ np.array(means, np.float32))
        return grams, known, pull.astype(np.float32)

    def _solve(
        self,
        sides: list[Side],
        factors: Floats,
        grams: list[Floats],
        pull: Floats | None = None,
        applies: Mask | None = None,
    ) -> None:
        # The kernel always takes two sides, so that it is compiled once.
        both = (*sides, sides[0]._replace(starts=np.empty(0, np.int64)))[:2]
        stacked = np.array(grams, np.float32)
        applies = np.empty((0, 0), bool) if applies is None else applies
        pull = factors[:0] if pull is None else pull
        solve = row_solver(factors.shape[1])
        costs = sides[0].starts[: len(factors) + 1] + 8 * np.arange(len(factors) + 1)
        self._executor.map(
            lambda rows: solve(*rows, both, stacked, applies, pull, self._steps, factors),
            balanced_spans(costs, _BLOCKS),
        )
