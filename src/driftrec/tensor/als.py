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
from scipy.sparse import csr_array

from driftrec.kernels.arrays import Floats, Mask
from driftrec.kernels.executor import Executor, balanced_spans
from driftrec.kernels.grouping import grouped
from driftrec.kernels.vectors import LANES
from driftrec.tensor.als_rows import Side, row_solver
from driftrec.tensor.cells import Cells
from driftrec.tensor.features import Indicators

USER, COLUMN, PERIOD = range(3)
_BLOCKS = 16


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
        self.cells = np.column_stack([*modes, confidence.view(np.int32)])
        self.rows = executor.map(lambda mode: grouped(modes[mode], cells.shape[mode]), range(3))
        self.confidence = np.bincount(cells.period, confidence, cells.shape[PERIOD])
        columns = np.zeros((cells.shape[COLUMN], users.shape[1]), np.float32)
        self.factors = [users, columns, np.ones((cells.shape[PERIOD], users.shape[1]), np.float32)]

    def side(self, mode: int, decay: Floats) -> Side:
        left, right = (other for other in range(3) if other != mode)
        factors = self.factors
        return Side(*self.rows[mode], self.cells, decay, factors[left], left, factors[right], right)

    def gram(self, mode: int, periods: int) -> Floats:
        """The weak zeros, as seen from one factor."""
        factors = [*self.factors[:PERIOD], self.factors[PERIOD][:periods]]
        left, right = (factor.T @ factor for other, factor in enumerate(factors) if other != mode)
        gram: Floats = left * right * np.float32(self.weight / periods)
        return gram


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
        self._users = np.zeros((x.shape[USER], width), np.float32)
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
        return (items * periods[self._periods - 1])[:, : self._rank]

    def sweep(self, decay: Floats, periods: int, steps: int = 2) -> None:
        """Improve every factor once, on the first `periods` periods. `decay` is zero after them."""
        ridge = self._identity * np.float32(self._penalties.ridge)
        for term in self._terms:
            times = term.factors[PERIOD]
            if self._periods:
                times[self._periods : periods] = times[self._periods - 1]
            gram = term.gram(COLUMN, periods) + ridge
            self._solve([term.side(COLUMN, decay)], term.factors[COLUMN], [gram], steps)
        gram = sum((term.gram(USER, periods) for term in self._terms), ridge)
        grams, known, pull = self._attribute_term()
        sides = [term.side(USER, decay) for term in self._terms]
        self._solve(sides, self._users, [gram, *grams], steps, pull, known)
        for term in self._terms:
            times = term.factors[PERIOD][:periods]
            hold = np.float32(self._penalties.steadiness * term.confidence[:periods].mean() + 1e-3)
            gram = term.gram(PERIOD, periods) + hold * self._identity
            self._solve([term.side(PERIOD, decay)], times, [gram], steps, np.full_like(times, hold))
        self._periods = periods

    def _attribute_term(self) -> tuple[list[Floats], Mask | None, Floats | None]:
        """Solve V. Returns Y's part of the users' problem: Gram matrices, whose they are, pulls."""
        if self._y is None:
            return [], None, None
        matrix, known, attribute = self._y
        weight, users = self._penalties.attributes, self._users
        sums = matrix.T @ users
        shares = matrix.sum(axis=0) / known.sum(axis=0).clip(1)[attribute]
        loadings = np.empty_like(sums)
        grams, means = [], []
        for column in range(known.shape[1]):
            described, own = users[known[:, column]], attribute == column
            centred = sums[own] - np.outer(shares[own], described.sum(axis=0))
            gram = described.T @ described + self._penalties.ridge / weight * self._identity
            loadings[own] = np.linalg.solve(gram, centred.T).T
            grams.append(weight * loadings[own].T @ loadings[own])
            means.append(shares[own] @ loadings[own])
        pull = weight * (matrix @ loadings - csr_array(known) @ np.array(means))
        return grams, known, pull.astype(np.float32)

    def _solve(
        self,
        sides: list[Side],
        factors: Floats,
        grams: list[Floats],
        steps: int,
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
            lambda rows: solve(*rows, both, stacked, applies, pull, steps, factors),
            balanced_spans(costs, _BLOCKS),
        )
