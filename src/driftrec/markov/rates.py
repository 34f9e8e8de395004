"""Jump rates: from them to transitions, and from expected counts back to them.

exp(A Δt) for any A and any gap is a product of a few tabled matrices, the *ladder*: one for each
set bit of Δt, counted in a unit so short that what is left over is a straight line. The backward
pass sums the gradient by each rung, and the chain rule down the ladder turns those sums into the
exact expected jumps and time in each state.

Rates have the axes clock, chain, from and to, and a diagonal of zero. On the clock `WALL` they are
jumps per tick, and on `EVENTS` the chances of a jump at one rating. Counts have the same axes, with
jumps off the diagonal and, on it, the ticks or ratings spent in a state.
"""

import numpy as np

from driftrec.kernels.arrays import Doubles

WALL, EVENTS = range(2)
STEP, REST, FIRST_BIT = range(3)
"""The rungs: a rating's own step, one unit to take a fraction of, and then 1, 2, 4 … units."""
BITS = 40
RUNGS = FIRST_BIT + BITS

_JUMPS_IN_A_UNIT = 2.0**-9  # a straight line is then off by at most 5e-7
_RANGE = 1e3  # how far a learned rate may move from where it started, either way
_LIKELIEST_STEP = 0.9


def ladder(rates: Doubles) -> tuple[Doubles, float]:
    """Each rung's transition matrices less the identity, and the ticks in a unit."""
    unit = _JUMPS_IN_A_UNIT / max(float(rates[WALL].sum(axis=-1).max()), 1e-30)
    rungs = np.empty((RUNGS, *rates.shape[1:]))
    rungs[STEP] = generator(rates[EVENTS])
    x = generator(rates[WALL]) * unit
    rungs[REST] = rungs[FIRST_BIT] = x + x @ (x / 2 + x @ x / 6)
    for rung in range(FIRST_BIT + 1, RUNGS):
        half = rungs[rung - 1]
        rungs[rung] = half @ half + 2 * half
        if rung % 8 == 0:  # each squaring doubles the rounding error in a row's sum
            rungs[rung] = generator(rungs[rung])
    return rungs, unit


def expected_counts(rates: Doubles, rungs: Doubles, unit: float, flows: Doubles) -> Doubles:
    """The jumps and the time in each state, from the log-likelihood's gradient by each rung."""
    top = max(np.flatnonzero(flows.any(axis=(1, 2, 3))).max(initial=0), FIRST_BIT)
    flow = flows[top]
    for rung in range(top - 1, FIRST_BIT - 1, -1):
        flow = flows[rung] + _through_square(flow, rungs[rung])
    by_rate = unit / 2 * _through_square(flow + flows[REST], generator(rates[WALL]) * unit)
    identity = np.eye(rates.shape[-1])
    steps = ((rungs[STEP] + identity) * flows[STEP]).sum(axis=-1, keepdims=True)
    wall = by_rate * (rates[WALL] + identity)
    return np.stack([wall, flows[STEP] * rates[EVENTS] + steps * identity])


def estimated(counts: Doubles, prior: Doubles, weight: float, reversible: bool) -> Doubles:
    """Jumps over time spent, after `weight` imagined jumps from each state at the `prior` rates."""
    leaving = prior.sum(axis=-1, keepdims=True)
    imagined = weight / np.where(leaving > 0, leaving, 1)
    spent = np.diagonal(counts, axis1=-2, axis2=-1)[..., None].clip(0) + imagined
    jumps = counts.clip(0) + prior * imagined
    rates: Doubles = np.clip(jumps / spent, prior / _RANGE, prior * _RANGE)
    if reversible:  # the same flow each way, so the time spent is in detailed balance
        rates = (rates * spent + (rates * spent).mT) / (2 * spent)
    likeliest = rates[EVENTS].sum(axis=-1, keepdims=True).max(axis=-2, keepdims=True)
    rates[EVENTS] /= np.maximum(likeliest / _LIKELIEST_STEP, 1)
    return rates


def generator(rates: Doubles) -> Doubles:
    """The matrices with the diagonal that makes each row sum to zero."""
    matrices: Doubles = rates - np.eye(rates.shape[-1]) * rates.sum(axis=-1, keepdims=True)
    return matrices


def _through_square(flow: Doubles, half: Doubles) -> Doubles:
    """The gradient by D, from the gradient by (I + D)²."""
    return 2 * flow + flow @ half.mT + half.mT @ flow
