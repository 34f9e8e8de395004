"""What the signals' kernels share: vectors with one meaning to a lane, and a slate to describe."""

from typing import Any, NamedTuple

import numpy as np

from driftrec.kernels.arrays import Codes, Floats, Longs
from driftrec.kernels.vectors import LANES

OLDEST = 64
"""Ages are capped at this many units, so that the blend never extrapolates far."""

SIZE, REGULARITY, AWAY, REPEATER = range(4)


class Slate(NamedTuple):
    """Some users' candidates. Row r's are `[starts[r] : starts[r + 1]]`."""

    users: Codes
    traits: Floats
    """For each user: how much they have had, in how many visits, how long they have been away
    and how much they repeat. Each is about 0 for a usual user."""
    starts: Longs
    items: Codes
    places: Longs
    """Where memory holds each candidate's pair, or -1 if the user never had the item."""


def in_lanes(runs: dict[int, Any]) -> Floats:
    """A vector with these values from these lanes on, and zero elsewhere."""
    vector = np.zeros(LANES, np.float32)
    for lane, values in runs.items():
        vector[lane : lane + np.size(values)] = values
    return vector
