"""The Gibbs sampler of BTMF."""

from typing import TYPE_CHECKING

import numpy as np

from driftrec.errors import InputError
from driftrec.kernels.arrays import Array, Codes, Doubles, Floats, offsets, runs
from driftrec.kernels.executor import Executor, balanced_spans
from driftrec.kernels.memory import require_memory
from driftrec.models.btmf.draws import Chains, Priors, draw_chains, draw_transitions
from driftrec.models.btmf.matrices import WIDTH
from driftrec.models.paths import Steps
from driftrec.models.targets import Targets

if TYPE_CHECKING:
    from driftrec.models.btmf import BTMFSettings

_BETA = 2.0  # β₀; the other priors are ν₀ = R, μ₀ = 0 and W₀ = Z₀ = I
_DIVERGED = 1e3  # a mean squared error, on targets of variance 1
_FIRST_SPREAD = 0.1
_FIRST_STEP_PRECISION = 100.0
_TARGETS_LIKE_A_STEP = 100
_COST_OF_A_BLOCK = 100_000
_MOVES_IN_A_BLOCK = 1024


class Sampler:
    """The latest draw of every unknown. A *mover* is a user with two steps or more."""

    def __init__(
        self, targets: Targets, period: Codes, settings: "BTMFSettings", executor: Executor
    ) -> None:
        self._settings, self._executor = settings, executor
        self._random = np.random.default_rng(settings.seed)
        self._rank = rank = settings.rank
        self._width = (rank // WIDTH + 1) * WIDTH  # with a spare column for right-hand sides
        self.steps = users = Steps.of(targets.user, period, targets.user_count)
        self._item_steps = items = Steps.of(targets.item, period * 0, targets.item_count)
        lengths = np.diff(users.owner_starts)
        self._movers = np.flatnonzero(lengths > 1)
        rows = 4 * (len(users.owner) + len(items.owner)) + rank * len(self._movers)
        require_memory(rows * self._width * 4, "This btmf fit", "Lower rank or lengthen period.")

        places = np.cumsum(lengths > 1, dtype=np.int32) - np.int32(1)
        self._chains = [
            Chains(
                own.owner_starts,
                own.starts,
                other.of_targets()[own.order],
                targets.value[own.order],
                places,
            )
            for own, other in ((users, items), (items, users))
        ]
        self._users, self._items = (
            self._wide(self._random.normal(0, _FIRST_SPREAD, (len(side.owner), rank)))
            for side in (users, items)
        )
        self._usual = np.eye(rank)  # Zᵀ
        self._transitions = np.tile(self._wide(self._usual), (len(self._movers), 1, 1))
        self._step_precision = np.eye(rank) * _FIRST_STEP_PRECISION
        self._sharpness = 2.0

    def sweep(self) -> float:
        """Draw everything once. Returns the mean squared error on the targets."""
        try:
            return self._sweep()
        except np.linalg.LinAlgError:
            # Loose transitions multiply factors at each step, until float32 cannot solve a chain.
            raise InputError(
                "Fitting btmf diverged. Raise the setting stiffness above "
                f"{self._settings.stiffness:g}, or lengthen period."
            ) from None

    def _sweep(self) -> float:
        users, items = self._chains
        heads = users.owner_starts[:-1][np.diff(users.owner_starts) > 0]
        self._new_user, user_prior = self._draw_prior(self._users[heads, : self._rank])
        self._new_item, item_prior = self._draw_prior(self._items[:, : self._rank])
        self._draw_side(users, user_prior, self._items, self._users)
        squares = self._draw_side(items, item_prior, self._users, self._items)
        if not (loss := squares / len(users.value)) < _DIVERGED:
            raise np.linalg.LinAlgError
        self._sharpness = self._random.gamma(1 + len(users.value) / 2, 1 / (1 + squares / 2))
        if len(self._movers):
            self._draw_movement()
        return loss

    def vectors(self) -> list[Floats]:
        """This draw of the users' steps, of what lies ahead of them, and of the items.

        The last two end with a row for a stranger.
        """
        rank, starts = self._rank, self.steps.owner_starts
        last = self._users[starts[1:] - 1, :rank]
        ahead = np.vstack([last @ self._usual, self._new_user])
        ahead[self._movers] = (last[self._movers, None] @ self._transitions)[:, 0, :rank]
        ahead[:-1][starts[1:] == starts[:-1]] = self._new_user
        items = np.tile(self._new_item, (len(self._item_steps.owner_starts), 1))
        items[self._item_steps.owner] = self._items[:, :rank]
        return [part.astype(np.float32) for part in (self._users[:, :rank], ahead, items)]

    def _draw_side(self, chains: Chains, first: Floats, partners: Floats, vectors: Floats) -> float:
        priors = Priors(first, self._wide(self._step_precision), self._transitions, self._sharpness)
        noise = self._random.standard_normal((len(vectors), self._rank), np.float32)
        costs = chains.starts[chains.owner_starts] + _TARGETS_LIKE_A_STEP * chains.owner_starts
        blocks = balanced_spans(costs, 1 + costs[-1] // _COST_OF_A_BLOCK)
        return sum(
            self._executor.map(
                lambda block: draw_chains(*block, chains, priors, partners, noise, vectors), blocks
            )
        )

    def _draw_prior(self, vectors: Floats) -> tuple[Doubles, Floats]:
        """μ and [Λ | Λ μ], from the Gaussian–Wishart posterior of these vectors."""
        count, summed = len(vectors), vectors.sum(axis=0, dtype=np.float64)
        weight = _BETA + count
        precision = self._wishart(_gram(vectors) - np.outer(summed, summed) / weight, count)
        mean = summed / weight + self._random.standard_normal(self._rank) @ _root(
            weight * precision
        )
        return mean, self._wide(np.column_stack([precision, precision @ mean]))

    def _draw_movement(self) -> None:
        """Draw the movers' B, their common mean Z, and the precision Λ of a step."""
        rank, count, weight = self._rank, len(self._movers), self._settings.stiffness
        starts, root = self.steps.owner_starts, _root(self._step_precision)
        pulls, wide_root = (
            self._wide(weight * np.array([np.eye(rank), self._usual])),
            self._wide(root),
        )
        learning = self._settings.transitions

        def work(job: tuple[tuple[int, int], np.random.Generator]) -> tuple[Doubles, ...]:
            movers, matrices = self._movers[slice(*job[0])], self._transitions[slice(*job[0])]
            firsts, stops = starts[movers], starts[movers + 1]
            if learning:
                noise = job[1].standard_normal((len(movers) * rank, rank), np.float32) @ wide_root
                noise = noise.reshape(matrices.shape)
                draw_transitions(firsts, stops, self._users, pulls, noise, matrices)
            sizes = stops - firsts - 1
            rows = runs(firsts, sizes)
            moved = self._users[rows, None, :rank] @ np.repeat(matrices, sizes, axis=0)
            misses = _gram((self._users[rows + 1] - moved[:, 0])[:, :rank])
            offsets = matrices[:, :, :rank] - np.eye(rank, dtype=np.float32)
            return misses, _gram(offsets.reshape(-1, rank)), offsets.sum(axis=0, dtype=np.float64)

        moves = offsets(np.diff(starts)[self._movers] - 1)
        blocks = balanced_spans(moves, 1 + moves[-1] // _MOVES_IN_A_BLOCK)
        parts = self._executor.map(work, zip(blocks, self._random.spawn(len(blocks)), strict=True))
        scatter, spread, summed = np.sum(parts, axis=0)
        if not learning:
            self._step_precision = self._wishart(scatter, moves[-1])
            return
        scatter += weight * (spread - summed.T @ summed / (_BETA + count))
        self._step_precision = self._wishart(scatter, moves[-1] + rank * count)
        root = _root(weight * (_BETA + count) * self._step_precision)
        noise = self._random.standard_normal((rank, rank)) @ root
        self._usual = np.eye(rank) + summed / (_BETA + count) + noise

    def _wishart(self, scatter: Doubles, count: int) -> Doubles:
        """A precision, given the scatter of this many vectors: Bartlett's construction."""
        rank, random = self._rank, self._random
        lower = np.tril(random.standard_normal((rank, rank)), -1)
        np.fill_diagonal(lower, np.sqrt(random.chisquare(rank + count - np.arange(rank))))
        return _gram(lower.T @ _root(np.eye(rank) + scatter))

    def _wide(self, matrix: Array) -> Floats:
        wide = np.zeros((*matrix.shape[:-1], self._width), np.float32)
        wide[..., : matrix.shape[-1]] = matrix
        return wide


def _gram(rows: Array) -> Doubles:
    exact = rows.astype(np.float64)
    return exact.T @ exact


def _root(precision: Doubles) -> Doubles:
    """Standard normal rows times this matrix have that precision."""
    if not np.isfinite(precision).all():  # which `cholesky` may pass on in silence
        raise np.linalg.LinAlgError
    return np.linalg.inv(np.linalg.cholesky(precision)).astype(np.float64)
