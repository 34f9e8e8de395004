"""Where the parameters start. Types that start alike stay alike, so they start apart.

The numbers were chosen on the first 80 % of MovieLens-100K and -1M. All of them go on learning.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from driftrec.kernels.arrays import Doubles


class Chains(NamedTuple):
    """One side's starting distributions, and its jump rates as `rates` describes them."""

    start: Doubles
    rates: Doubles


class Start(NamedTuple):
    p: Doubles
    """By chain, the user's state and the item's."""
    users: Chains
    items: Chains


class _Role(NamedTuple):
    """What a chain starts out to describe. Its states lie along an axis, u for users and v for
    items, and its log-odds are user · u + item · v + match · u · v.
    """

    user: float
    item: float
    match: float
    user_jumps: tuple[float, float]
    item_jumps: tuple[float, float]
    """How often the state is drawn afresh: in a day, and at a rating."""


_USUAL_LOG_ODDS = 0.6
_LEVEL = _Role(0.48, 0.3, 0, (1.2e-3, 1e-4), (5e-5, 1.5e-5))
_FINE_LEVEL = _LEVEL._replace(user=0.16, item=0.1)
_MOOD = _Role(0.33, 0.04, 0, (5, 0.012), (2.5e-3, 4e-4))
_TASTE = _Role(0.1, 0.05, 0.21, (1.7e-4, 2e-4), (1e-4, 3e-6))
_NEXT_TASTE = 0.935  # of the match of the one before
_WIDTH = 0.85  # of the axis, in standard deviations for each root of a step along it

_PLAIN = _Role(0.55, 0.5, 0.15, (1e-3, 1.5e-2), (1e-3, 1e-4))
_PLAIN_RANK = 3


def starting(chains: int, shape: tuple[int, int], levels: int, day: float, seed: int) -> Start:
    """The first parameters for so many user and item states, with `day` ticks in a day."""
    random = np.random.default_rng(seed)
    if chains == 1:  # each type has a level, and a little of several tastes
        roles, shares = [_PLAIN], [np.full(states, 1 / states) for states in shape]
        u, v = (ndtri((np.arange(states) + 0.5) / states) for states in shape)
        tastes, traits = (random.normal(size=(states, _PLAIN_RANK)) for states in shape)
        match = tastes @ traits.T
    else:
        roles = [_LEVEL, _MOOD, *([_FINE_LEVEL] if chains > 4 else [])]
        for place in range(chains - len(roles)):
            user, item = random.normal(size=2) * (_TASTE.user, _TASTE.item)
            roles.append(_Role(user, item, _TASTE.match * _NEXT_TASTE**place, *_TASTE[3:]))
        (u, theirs), (v, its) = map(_axis, shape)
        shares = [theirs, its]
        match = np.outer(u, v)
    logits = np.array(
        [role.user * u[:, None] + role.item * v + role.match * match for role in roles]
    )
    logits *= max(2 / np.sqrt(levels - 1), 1)  # the same taste moves a thumb's odds further
    logits[0] += _USUAL_LOG_ODDS
    return Start(
        1 / (1 + np.exp(-logits)),
        _redrawn(shares[0], [role.user_jumps for role in roles], day),
        _redrawn(shares[1], [role.item_jumps for role in roles], day),
    )


def _axis(states: int) -> tuple[Doubles, Doubles]:
    """Evenly spaced places, and their shares of a bell curve with a variance of one."""
    places = np.linspace(-1, 1, states) * _WIDTH * np.sqrt(states - 1)
    shares = np.exp(-(places**2) / 2)
    shares /= shares.sum()
    return places / (np.sqrt(shares @ places**2) or 1), shares


def _redrawn(shares: Doubles, jumps: list[tuple[float, float]], day: float) -> Chains:
    often = (np.array(jumps) / (day, 1)).T[..., None, None]
    return Chains(np.tile(shares, (len(jumps), 1)), often * shares * (1 - np.eye(len(shares))))
