"""Fits the blend's weights: a logistic regression in which each user at each cut has an intercept.

The intercepts soak up how much a user takes, so the weights learn only what to put first. They are
eliminated block by block, which leaves Newton's method a small dense system.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy  # which loads `sparse` on first use, and no list needs it

from driftrec.kernels.arrays import Array, Doubles, Floats, Longs, offsets
from driftrec.kernels.executor import Executor

_PULL = 15.0  # toward the built-in weights
_STEPS, _TOLERANCE = 20, 4e-3
_INTERCEPT_DAMPING = 0.05


@dataclass
class Examples:
    """Candidates that one row of weights scores, in order of user."""

    columns: Longs
    """Where their features' weights lie in the flattened matrix of weights."""
    features: Floats
    user: Longs
    taken: Floats
    importance: Floats


@dataclass
class Block:
    """All the examples of some users, who are numbered from 0."""

    users: int
    parts: list[Examples]
    intercepts: Doubles = field(init=False)

    def start(self, weights: Doubles) -> None:
        """Choose intercepts under which each user is expected to take what they took."""
        taken, odds = np.full((2, self.users), 1e-9)
        for part in self.parts:
            scores = (part.features @ weights[part.columns].astype(np.float32)).astype(float)
            taken += np.bincount(part.user, part.importance * part.taken, self.users)
            odds += np.bincount(part.user, part.importance * np.exp(scores), self.users)
        self.intercepts = np.log(taken / odds)

    def newton(self, weights: Doubles, intercepts: Doubles) -> tuple[float, Array, Array, Array]:
        """The loss, its gradient and Hessian, and how the intercepts follow a step."""
        loss, gradient, hessian = 0.0, np.zeros(len(weights)), np.zeros((len(weights),) * 2)
        mixed = np.zeros((self.users, len(weights) + 1), np.float32)
        curvature = np.full(self.users, _INTERCEPT_DAMPING)
        for part in self.parts:
            scores = part.features @ weights[part.columns].astype(np.float32)
            scores = np.clip(scores + intercepts.astype(np.float32)[part.user], -30, 30)
            odds = np.exp(scores)
            chance = odds / (1 + odds)
            loss += float(
                (part.importance * (np.log1p(odds) - part.taken * scores)).sum(dtype=float)
            )
            error, bend = (
                part.importance * (chance - part.taken),
                part.importance * chance / (1 + odds),
            )
            gradient[part.columns] += error @ part.features
            scaled = part.features * np.sqrt(bend)[:, None]
            hessian[np.ix_(part.columns, part.columns)] += scaled.T @ scaled
            starts = offsets(np.bincount(part.user, minlength=self.users))
            mixed[:, part.columns] += (
                scipy.sparse.csr_array((bend, np.arange(len(bend)), starts)) @ part.features
            )
            mixed[:, -1] += np.bincount(part.user, error, self.users)
            curvature += np.bincount(part.user, bend, self.users)
        follow = mixed / curvature[:, None].astype(np.float32)
        eliminated = mixed[:, :-1].T @ follow
        return loss, gradient - eliminated[:, -1], hessian - eliminated[:, :-1], follow


def _totals(rows: Iterable[Iterable[Any]]) -> list[Any]:
    return [sum(column) for column in zip(*rows, strict=True)]


def fit_weights(blocks: list[Block], prior: Floats, executor: Executor) -> Floats:
    """The weights that best explain what was taken, drawn toward `prior`."""
    centre = prior.ravel().astype(float)
    weights, step, length, best = centre, np.zeros_like(centre), 0.0, np.inf
    executor.map(lambda block: block.start(weights), blocks)
    shifts = [np.zeros(block.users) for block in blocks]
    nothing = (0.0, np.zeros_like(centre), np.zeros((len(centre),) * 2))
    for _ in range(_STEPS if executor.team.sum(len(blocks)) else 0):
        trial = weights - length * step
        moved = [b.intercepts - length * shift for b, shift in zip(blocks, shifts, strict=True)]
        results = executor.map(lambda at: blocks[at].newton(trial, moved[at]), range(len(blocks)))  # noqa: B023
        own = _totals([nothing, *(result[:3] for result in results)])
        loss, gradient, hessian = _totals(executor.team.gather(own))
        loss += _PULL / 2 * ((trial - centre) ** 2).sum()
        if not loss <= best:
            length /= 3
            continue
        weights, best, length = trial, loss, 1.0
        gradient = gradient + _PULL * (weights - centre)
        step = np.linalg.solve(hessian + _PULL * np.eye(len(centre)), gradient)
        if gradient @ step < _TOLERANCE * loss:  # the gain in sight is small, so the step is safe
            weights = weights - step
            break
        shifts = [(follow[:, -1] - follow[:, :-1] @ step).clip(-8, 8) for *_, follow in results]
        for block, intercepts in zip(blocks, moved, strict=True):
            block.intercepts = intercepts
    return weights.reshape(prior.shape).astype(np.float32)
