"""What memory tells the blend about a user, and about an item that they have had."""

import numpy as np

from driftrec.kernels.arrays import Codes, Floats
from driftrec.kernels.jit import kernel, lean_kernel
from driftrec.kernels.powers import doublings, exp2, log2
from driftrec.kernels.vectors import LANES, load, splat, store
from driftrec.signals.lanes import AWAY, OLDEST, REGULARITY, REPEATER, SIZE, Slate, in_lanes
from driftrec.signals.memory import (
    FIRST,
    HABITS,
    HALF_LIVES,
    LAST,
    LAST_VISIT,
    LIKING,
    OCCASIONS,
    PER_UNIT,
    PER_VISIT,
    TIMES,
    VISIT_START,
    VISITS,
)
from driftrec.signals.pace import REMEMBERED, REPEATS

FEATURES = (
    *(f"had, half-life {half_life:g}" for half_life in HALF_LIVES),
    *("had, by 2 visits", "had, by 12 visits", "volume, lately", "volume, ever"),
    *("since last", "since first", "visits since", "usual gap", "disliked", "had again", "had"),
    *("had, at own pace", "faded at own pace", "off the usual gap", "overdue"),
    *("had, squared", "had by visits, squared", "had × repeater", "had × away"),
)
# A feature is log2(1 + value × sensitivity), so that no evidence is 0.
_SENSITIVITY = in_lanes({0: [20] * TIMES, TIMES: (10, 10, 1, 10, 1, 1, 1)})


@kernel
def traits(users: Codes, now: float, state: Floats) -> Floats:
    found = np.zeros((len(users), 4), np.float32)
    for row in range(len(users)):
        habits = state[users[row], HABITS]
        if habits[VISITS] > 0:
            away = min(max(now - habits[VISIT_START], 0), 16)
            found[row, SIZE] = doublings(habits[OCCASIONS] + 1) / 2 - 2.5
            found[row, REGULARITY] = doublings(habits[VISITS]) / 2 - 1
            found[row, AWAY] = doublings(away + 0.1) / 2
            share = (habits[REPEATS] + 1) / (max(habits[OCCASIONS] - habits[REPEATS], 0) + 4)
            found[row, REPEATER] = min(doublings(share) + 2, 4)
    return found


@lean_kernel
def describe(
    slate: Slate, now: float, pairs: Floats, state: Floats, half_lives: Floats, features: Floats
) -> None:
    """Write `FEATURES` into the first columns. They are zero for an item never had."""
    per_unit, per_visit = load(PER_UNIT, 0, LANES), load(PER_VISIT, 0, LANES)
    one, width, places = splat(1, LANES), features.shape[1], slate.places
    for row in range(len(slate.users)):
        user, first, stop = slate.users[row], slate.starts[row], slate.starts[row + 1]
        for at in range(first, stop):
            pair = places[at]
            if pair < 0:
                store(features, at * width, splat(0, 24))
                continue
            age = max(now - pairs[pair, LAST], 0)
            missed = state[user, HABITS, VISITS] - pairs[pair, LAST_VISIT]
            fade = exp2(per_unit * splat(-age, LANES) + per_visit * splat(-missed, LANES))
            store(features, at * width, load(pairs, pair * LANES, LANES) * fade)
            times, lifetime = pairs[pair, TIMES], pairs[pair, LAST] - pairs[pair, FIRST]
            features[at, 9], features[at, 10] = min(age, OLDEST), min(age + lifetime, OLDEST)
            features[at, 11], features[at, 12] = missed, min(lifetime / max(times - 1, 1), OLDEST)
            features[at, 13] = 1 - pairs[pair, LIKING]
            features[at, 14], features[at, 15] = times > 1, 1

        # The count at the user's own pace lies between those of two fixed half-lives.
        position = min(max(doublings(half_lives[user] * REMEMBERED / HALF_LIVES[0]) / 2, 0), 3.999)
        below, above = int(position), np.float32(position % 1)
        for at in range(first, stop):
            if places[at] >= 0:
                age = features[at, 9]
                scaled = load(features, at * width, LANES) * load(_SENSITIVITY, 0, LANES)
                store(features, at * width, log2(one + scaled))
                early = features[at, 9] - features[at, 12]
                features[at, 16] = (
                    features[at, below] * (1 - above) + features[at, below + 1] * above
                )
                features[at, 17] = min(age / half_lives[user], 4)
                features[at, 18] = abs(early) * features[at, 14]
                features[at, 19] = max(early, 0) * features[at, 14]
                features[at, 20] = features[at, 3] ** 2 / 8
                features[at, 21] = features[at, 6] ** 2 / 8
                features[at, 22] = slate.traits[row, REPEATER]
                features[at, 23] = slate.traits[row, AWAY]
