"""Neighbours: the users whose latest items are most like this user's. They are found on demand.

Likeness is a cosine over shared items, in which rare and recent ones count for more. The search
reads only the user's queue and those items' queues, so its cost does not grow with the log.
"""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import Codes, Floats
from driftrec.kernels.jit import kernel
from driftrec.kernels.powers import fading
from driftrec.kernels.rows import RowArrays
from driftrec.kernels.tiles import prefetch
from driftrec.kernels.vectors import LANES
from driftrec.signals.queues import HALF_LIVES, LENGTH
from driftrec.signals.trend import EVER
from driftrec.signals.votes import Voters, strongest, tally

NEIGHBOURS = 64
USERS_OF_AN_ITEM = 48
_SHRINKAGE = 10
_SHARP, _GENTLE = 6, 48  # half-lives, in places from the end of the queue


class Crowd(NamedTuple):
    """Everyone who can be a neighbour. On a cluster they have the whole team's numbers."""

    first: int
    """The number of this member's first user."""
    queues: RowArrays
    stamps: Floats
    occasions: Floats


@kernel
def latest(users: Codes, queues: RowArrays) -> Voters:
    """Each user's latest items, with shares that lean sharply and gently toward the very last."""
    items = np.full((len(users), LENGTH), -1, np.int32)
    weights = np.zeros((len(users), LENGTH, 2), np.float32)
    for row in range(len(users)):
        size = min(queues.size[users[row]], LENGTH)
        last = queues.start[users[row]] + queues.size[users[row]] - 1
        for back in range(size):
            items[row, back] = queues.keys[last - back]
        for column, half_life in enumerate((_SHARP, _GENTLE)):
            total, lean, step = 1e-30, 1.0, fading(1 / half_life)
            for back in range(size):
                weights[row, back, column] = queues.values[last - back, column] * lean
                total += weights[row, back, column]
                lean *= step
            for back in range(size):
                weights[row, back, column] /= total
    return Voters(items, weights)


@kernel
def nearest(
    users: Codes,
    own: Voters,
    now: float,
    item_queues: RowArrays,
    item_stamps: Floats,
    trend: Floats,
    crowd: Crowd,
    sums: Floats,
) -> Voters:
    """Each user's neighbours, with weights that also bring their queues to `now`."""
    found = np.full((len(users), NEIGHBOURS), -1, np.int32)
    weights = np.zeros((len(users), NEIGHBOURS, 2), np.float32)
    touched = np.empty(LENGTH * USERS_OF_AN_ITEM + 1, np.int32)
    likeness, asked = np.empty(len(touched), np.float32), np.zeros((LENGTH, 2), np.float32)
    for row in range(len(users)):
        for item in own.rows[row]:
            prefetch(trend, item * LANES)
            prefetch(item_stamps, item)
        for at in range(LENGTH):
            item = own.rows[row, at]
            if item >= 0:
                fade = fading(min((now - item_stamps[item]) / HALF_LIVES[1], 20))
                asked[at, 1] = own.weights[row, at, 1] * fade / np.sqrt(1 + trend[item, EVER])
        count = tally(own.rows[row], asked, item_queues, USERS_OF_AN_ITEM, sums, touched)
        sums[crowd.first + users[row], 1] = 0
        for at in range(count):
            other = np.uint32(touched[at])
            prefetch(crowd.occasions, touched[min(at + 32, count - 1)])
            likeness[at] = sums[other, 1] / np.sqrt(crowd.occasions[other] + np.float32(_SHRINKAGE))
            sums[other, 1] = likeness[at]
        size = strongest(touched[:count], likeness, found[row])
        for at in range(size):
            prefetch(crowd.stamps, found[row, at])
        for at in range(size):
            other = found[row, at]
            for column in range(2):
                fade = fading(min((now - crowd.stamps[other]) / HALF_LIVES[column], 30))
                weights[row, at, column] = sums[other, 1] * fade
        for at in range(count):
            sums[np.uint32(touched[at]), 1] = 0
    return Voters(found, weights)
