"""How fast each user's taste moves.

The paper's UPD compares a user's latest items with their earlier ones, and so mostly measures how
much they do. This asks instead how that overlap falls with time. Among all pairs of a user's
occasions in different visits, those on the same item are spread like the rest if taste is fixed,
and lean toward short lags as 2^(−lag / h) if it has the half-life h. The likelihood of h is then

    Σ same-item pairs [ −ln 2 · lag / h − ln Σ all pairs 2^(−lag / h) ],

which needs only running sums. Each user's h is shrunk toward the population's.
"""

import numpy as np

from driftrec.kernels.arrays import Doubles, Floats
from driftrec.kernels.vectors import LANES

_LOG_GRID = np.linspace(-3, 6.75, LANES)
GRID_RATES = np.exp2(-_LOG_GRID).astype(np.float32)
"""The halvings a unit of the half-lives that are tried."""

REPEATS, SAME_PAIRS, LAG_SUM = range(LANES - 3, LANES)
"""The lanes of a user's habits that hold the sums."""

REMEMBERED = 1 / 4
"""Counts predict best when they fade faster than taste does: at this share of its half-life."""

_LEAST_SPREAD = 0.5
USERS_FOR_A_PRIOR = 5000


def likelihoods(all_pairs: Floats, habits: Floats) -> Doubles:
    """Users × grid: the log-likelihood of each half-life, up to a constant."""
    same = np.maximum(habits[:, SAME_PAIRS, None], 1e-9)
    mean_lag = habits[:, LAG_SUM, None] / same
    per_pair = -np.log(2) * mean_lag * GRID_RATES - np.log(all_pairs + 1e-30)
    # Pairs overlap, so each repeat counts as one observation however many pairs it makes.
    evidence: Doubles = per_pair * habits[:, REPEATS, None]
    return evidence


def population(evidence: Doubles) -> tuple[float, float]:
    """The mean and spread of log2 half-lives, by expectation–maximisation."""
    mean, spread = 2.5, 2.0
    for _ in range(10):
        # The starting values count as a few users, which decides the case with no evidence.
        belief = _posterior(evidence, (mean, spread)).sum(axis=0)
        belief += 3 * _posterior(np.zeros((1, LANES)), (2.5, 2.0))[0]
        mean = float(np.average(_LOG_GRID, weights=belief))
        spread = max(
            float(np.average((_LOG_GRID - mean) ** 2, weights=belief)) ** 0.5, _LEAST_SPREAD
        )
    return mean, spread


def half_lives(evidence: Doubles, prior: tuple[float, float]) -> Floats:
    """Each user's half-life, in units."""
    logs = np.full(len(evidence), prior[0])
    if prior[1]:
        informed = evidence.any(axis=1)
        logs[informed] = (_posterior(evidence[informed], prior) * _LOG_GRID).sum(axis=1)
    return np.asarray(np.exp2(logs), np.float32)


def _posterior(evidence: Doubles, prior: tuple[float, float]) -> Doubles:
    belief = evidence - ((_LOG_GRID - prior[0]) / prior[1]) ** 2 / 2
    belief = np.exp(belief - belief.max(axis=1, keepdims=True))
    shares: Doubles = belief / belief.sum(axis=1, keepdims=True)
    return shares
