"""SRec's mathematics: Brownian drift, the ordered probit, and one mean-field update.

A belief is a mean and a variance for each coordinate. A user's vector is (bias, 1, factors) and an
item's is (1, bias, factors), where each 1 has no variance, so one product covers the biases too.
"""

import math
from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import Doubles, Longs, Ticks
from driftrec.kernels.jit import inlined, lean_kernel
from driftrec.models.online import ASKING

USER, ITEM = range(2)
CROWD, START, PER_TICK, PER_RATING, SCATTER, WORK = range(6)
"""The rows of `Side.common`: the sum of everyone's means, whose constant coordinate counts them;
the variance of a newcomer, of a tick, of a rating and of a first mean; and room for a belief."""
CUTS, COUNTS = range(2)
"""The rows of the probit. Level n is the span from cut n to cut n + 1, and counts its ratings."""
NEVER = np.iinfo(np.int64).min
"""The time of someone who has no rating yet."""

_REFRESH = 256  # ratings between two placings of the cuts
_SPREAD = 1.5  # of the hidden score among strangers, in units of its noise
_FAR = 50.0  # a cut that no rating passes


class Side(NamedTuple):
    """All users, or all items."""

    beliefs: Doubles
    """(owners, 2, width): means and variances, as of `times`."""
    times: Ticks
    common: Doubles


@lean_kernel
def run(
    user_beliefs: Doubles,
    user_times: Ticks,
    user_common: Doubles,
    item_beliefs: Doubles,
    item_times: Ticks,
    item_common: Doubles,
    probit: Doubles,
    seed: int,
    events: Longs,
    chances: Doubles,
) -> None:
    """Predict each event if `chances` has rows, and then learn from it unless it is `ASKING`.

    An event is a user, an item, a time and a level. The sides come in pieces because Numba takes
    longer to unpack two tuples than to learn from one event.
    """
    user_side = Side(user_beliefs, user_times, user_common)
    item_side = Side(item_beliefs, item_times, item_common)
    of_user, of_item, cuts = user_common[WORK:], item_common[WORK:], probit[CUTS]
    done = _rating_count(probit)
    for event in range(len(events)):
        user, item = events[event, 0], events[event, 1]
        time, level = events[event, 2], events[event, 3]
        _recall(user_side, USER, user, time, of_user)
        _recall(item_side, ITEM, item, time, of_item)
        if len(chances):
            mean, spread = _score(of_user, of_item)
            below = 0.0
            for n in range(len(cuts) - 2):
                up_to = _normal((cuts[n + 1] - mean) / spread)
                chances[event, n], below = up_to - below, up_to
            chances[event, -1] = 1 - below
        if level != ASKING:
            done += 1
            if user_side.times[user] == NEVER:
                _scatter(user_side, of_user, seed + (done << 33))
            if item_side.times[item] == NEVER:
                _scatter(item_side, of_item, seed + (done << 33) + 2**32)
            hidden = _truncated_mean(_score(of_user, of_item)[0], cuts[level], cuts[level + 1])
            _observe(of_user, of_item, hidden)
            _observe(of_item, of_user, hidden)
            _commit(user_side, user, time, of_user)
            _commit(item_side, item, time, of_item)
            probit[COUNTS, level] += 1
            if done < _REFRESH or done % _REFRESH == 0:
                place_cuts(probit)


@inlined
def _rating_count(probit: Doubles) -> int:
    count = 0.0
    for level in range(probit.shape[1] - 1):
        count += probit[COUNTS, level]
    return int(count)


@inlined
def place_cuts(probit: Doubles) -> None:
    """Cut the strangers' hidden score so that each level gets its share of the ratings so far."""
    cuts, everything, below = probit[CUTS], _rating_count(probit), 0.0
    cuts[0], cuts[-1] = -_FAR, _FAR
    for level in range(len(cuts) - 2):
        below += probit[COUNTS, level]
        quantile = 0.0
        for _ in range(100):  # from 0, Newton's method closes in from one side
            step = (_normal(quantile) - below / everything) / _density(quantile)
            quantile -= step
            if abs(step) < 1e-7:
                break
        cuts[level + 1] = quantile * _SPREAD


@inlined
def _recall(side: Side, role: int, owner: int, time: int, belief: Doubles) -> None:
    """A belief as of this time. Drift makes nobody more uncertain than a newcomer."""
    common = side.common
    if owner < 0 or side.times[owner] == NEVER:
        share = 1 / common[CROWD, 1 - role]
        for r in range(belief.shape[1]):
            belief[0, r], belief[1, r] = common[CROWD, r] * share, common[START, r]
        belief[0, 1 - role] = 1
    else:
        wait = max(time - side.times[owner], 0)
        for r in range(belief.shape[1]):
            belief[0, r] = side.beliefs[owner, 0, r]
            drift = wait * common[PER_TICK, r] + common[PER_RATING, r]
            belief[1, r] = min(side.beliefs[owner, 1, r] + drift, common[START, r])


@inlined
def _commit(side: Side, owner: int, time: int, belief: Doubles) -> None:
    for r in range(belief.shape[1]):
        side.common[CROWD, r] += belief[0, r] - side.beliefs[owner, 0, r]
        side.beliefs[owner, 0, r], side.beliefs[owner, 1, r] = belief[0, r], belief[1, r]
    side.times[owner] = max(time, side.times[owner])


@inlined
def _score(user: Doubles, item: Doubles) -> tuple[float, float]:
    """The mean and the standard deviation of u · v + noise, where the noise has variance 1."""
    mean, variance = 0.0, 1.0
    for r in range(user.shape[1]):
        mean += user[0, r] * item[0, r]
        variance += user[1, r] * (item[0, r] ** 2 + item[1, r]) + item[1, r] * user[0, r] ** 2
    return mean, math.sqrt(variance)


@inlined
def _observe(own: Doubles, other: Doubles, hidden: float) -> None:
    """The mean-field optimum of one side, given the other side and the expected hidden score."""
    miss, weight = hidden, 1.0
    for r in range(own.shape[1]):
        kept = 1 / (1 + own[1, r] * other[1, r])
        own[0, r] *= kept
        own[1, r] *= kept
        miss -= own[0, r] * other[0, r]
        weight += own[1, r] * other[0, r] ** 2
    for r in range(own.shape[1]):
        own[0, r] += own[1, r] * other[0, r] * miss / weight
        own[1, r] /= 1 + own[1, r] * other[0, r] ** 2


@inlined
def _scatter(side: Side, belief: Doubles, seed: int) -> None:
    """Factors that all start alike would stay alike. The noise is a hash, so it has no state."""
    bits = np.uint64(seed)
    for r in range(belief.shape[1]):
        bits = (bits ^ (bits >> np.uint64(31)) ^ np.uint64(r + 1)) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
        uniform = (bits >> np.uint64(11)) / 2.0**52 - 1
        belief[0, r] += uniform * math.sqrt(3 * side.common[SCATTER, r])


@inlined
def _truncated_mean(mean: float, low: float, high: float) -> float:
    """The mean of N(mean, 1), given that it lies between `low` and `high`."""
    sign = -1.0 if low > mean else 1.0  # the lower tail keeps its digits
    a, b = sign * (low - mean), sign * (high - mean)
    mass = _normal(b) - _normal(a)
    if abs(mass) < 1e-200:
        return min(max(mean, low), high)
    return mean + sign * (_density(a) - _density(b)) / mass


@inlined
def _normal(x: float) -> float:
    return 0.5 * math.erfc(-x * 0.5**0.5)


@inlined
def _density(x: float) -> float:
    return math.exp(-0.5 * min(x * x, 1400.0)) / math.sqrt(2 * math.pi)
