"""The coupled model made to rank, solved by alternating least squares.

    Σ known w (1 − x̂)² + mean over periods of Σ all x̂²       X ≈ [[A, B, C]]
  + the same for Z, weighted                                  Z ≈ [[A, U1, U2]]
  + Σ known (y − ŷ)², weighted                                Y ≈ A Vᵀ, with centred columns
  + a ridge that draws A, B, U1 and V to 0, and C and U2 to 1

An unknown cell is a weak zero. All of those together make a Gram matrix, so a sweep costs time in
proportion to the known cells and not to users × items.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy  # which loads `sparse` on first use, and no list needs it

from driftrec.kernels.arrays import Floats, Mask, drawn
from driftrec.kernels.executor import Executor, balanced_spans
from driftrec.kernels.team import Guests
from driftrec.kernels.vectors import LANES, zeros
from driftrec.tensor.als_rows import Side, row_solver
from driftrec.tensor.als_terms import COLUMN, PERIOD, USER, Term
from driftrec.tensor.cells import Cells
from driftrec.tensor.features import Indicators
from driftrec.tensor.moments import gram, summed

_BLOCKS = 8
_ROWS_IN_A_BLOCK = 32768
_Pull = Callable[[slice], Floats]
"""Gives some rows' linear terms."""


@dataclass(frozen=True)
class Penalties:
    ridge: float
    steadiness: float
    """Draws the period factors to 1, per unit of confidence in an average period."""
    attributes: float
    similarity: float


class CoupledALS:
    """The factors of one fit. Each sweep starts from the last, and may see more periods.

    On a team, `x`, `y` and `z` have this member's users, and Z's partners are the whole team's.
    """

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
        self._periods, self._own, team = 0, x.shape[USER], executor.team
        width = -(-rank // LANES) * LANES
        self._identity = np.eye(width, dtype=np.float32)
        self._terms = [Term(x, 1.0, width, executor)]
        if z is not None and team.sum(len(z)):
            self._terms.append(Term(z, penalties.similarity, width, executor))
        self.guests = Guests(team, self._own, *(u for term in self._terms for u in term.users_read))
        for term in self._terms:
            term.seat(self.guests)

        self._users = zeros(self.guests.size, width)
        normal = np.random.default_rng(seed).standard_normal
        noise = drawn(normal, self.guests.first * rank, self._own * rank)
        np.divide(noise.reshape(-1, rank), rank**0.5, out=self.users)
        self._share_users()
        if y is not None:
            self._marks = scipy.sparse.hstack(
                [y.matrix, scipy.sparse.csr_array(y.known)], "csr", np.float32
            )
            self._totals = team.sum(self._marks.sum(axis=0, dtype=float))

    @property
    def users(self) -> Floats:
        return self._users[: self._own, : self._rank]

    @property
    def items(self) -> Floats:
        """The item factors times those of the latest period: scores are `users @ items.T`."""
        x = self._terms[0]
        now = x.columns[: x.own_columns] * x.periods[self._periods - 1]
        return self._executor.team.joined(now[:, : self._rank])

    def sweep(self, decay: Floats, periods: int, steps: int) -> None:
        """Improve each row by `steps` of conjugate gradients, on the first `periods` periods.

        `decay` is users × periods, guests included, and zero for the periods after those.
        """
        self._steps, users = steps, self._users
        ridge = self._identity * np.float32(self._penalties.ridge)
        of_users, sides, column_grams = ridge, [], []
        for term in self._terms:
            if self._periods:
                term.periods[self._periods : periods] = term.periods[self._periods - 1]
            time_gram = term.periods[:periods].T @ term.periods[:periods]
            weak = term.zeros_gram(self._user_gram, time_gram, periods)
            columns = term.columns[: term.own_columns]
            self._solve([term.side(COLUMN, users, decay)], columns, [weak + ridge])
            term.guests.refresh(term.columns)
            column_grams.append(self._gram(columns))
            of_users = of_users + term.zeros_gram(column_grams[-1], time_gram, periods)
            sides.append(term.side(USER, users, decay))
        grams, known, pull = self._attribute_term()
        self._solve(sides, users[: self._own], [of_users, *grams], pull, known)
        self._share_users()
        for term, column_gram in zip(self._terms, column_grams, strict=True):
            times = term.periods[:periods]
            hold = np.float32(self._penalties.steadiness * term.confidence[:periods].mean() + 1e-3)
            weak = term.zeros_gram(self._user_gram, column_gram, periods) + hold * self._identity
            self._solve(
                [term.side(PERIOD, users, decay)],
                times,
                [weak],
                np.full_like(times, hold).__getitem__,
            )
        self._periods = periods

    def _share_users(self) -> None:
        self.guests.refresh(self._users)
        self._user_gram = self._gram(self._users[: self._own])

    def _gram(self, rows: Floats) -> Floats:
        return gram(rows, self._executor).astype(np.float32)

    def _attribute_term(self) -> tuple[list[Floats], Mask | None, _Pull | None]:
        """Solve V. Returns Y's part of the users' problem: Gram matrices, whose they are, pulls."""
        if self._y is None:
            return [], None, None
        _, known, attribute = self._y
        weight, users, columns = (
            self._penalties.attributes,
            self._users[: self._own],
            len(attribute),
        )
        # The marks are Y's columns, and then one for each attribute that says who has a value.
        sums = summed(
            lambda span: self._marks[span].T @ users[span].astype(float), self._own, self._executor
        ).astype(np.float32)
        shares = self._totals[:columns] / self._totals[columns:].clip(1)[attribute]
        loadings, grams = np.empty_like(sums), []
        ridge = self._penalties.ridge / weight * self._identity
        for column in range(known.shape[1]):
            own = np.flatnonzero(attribute == column)
            centred = sums[own] - np.outer(shares[own], sums[columns + column])
            # A row's gaps are taken out of the sums over all users.
            of_known = self._user_gram - self._gram(users[~known[:, column]]) + ridge
            loadings[own] = np.linalg.solve(of_known, centred.T).T
            grams.append(weight * loadings[own].T @ loadings[own])
            loadings[columns + column] = -shares[own] @ loadings[own]
        loadings *= weight
        return grams, known, lambda rows: self._marks[rows] @ loadings

    def _solve(
        self,
        sides: list[Side],
        factors: Floats,
        grams: list[Floats],
        pull: _Pull | None = None,
        applies: Mask | None = None,
    ) -> None:
        # The kernel always takes two sides, so that it is compiled once.
        both = (*sides, sides[0]._replace(starts=np.empty(0, np.int64)))[:2]
        stacked = np.array(grams, np.float32)
        applies = np.empty((0, 0), bool) if applies is None else applies
        solve = row_solver(factors.shape[1])

        def improve(rows: tuple[int, int]) -> None:
            pulls = pull(slice(*rows)) if pull else factors[:0]
            solve(*rows, both, stacked, applies, pulls, self._steps, factors)

        costs = sides[0].starts[: len(factors) + 1] + 8 * np.arange(len(factors) + 1)
        blocks = _BLOCKS + len(factors) // _ROWS_IN_A_BLOCK
        self._executor.map(improve, balanced_spans(costs, blocks))
