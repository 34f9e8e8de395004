"""How fast each user's taste moves, and the weights that this gives to their past.

Equations 6 to 8 of Tahmasbi, Jalali and Shakeri (2021).
"""

import numpy as np

from driftrec.kernels.arrays import Doubles
from driftrec.tensor.cells import Cells, run_starts


def preference_dynamics(cells: Cells) -> Doubles:
    """UPD: 1 − Jaccard(a user's items in the last period, their items in all earlier ones).

    It is 0 for a user with no event, and 1 for one who is absent from either side.
    """
    users = cells.shape[0]
    last = cells.period == cells.shape[2] - 1
    # A pair's cell in the last period sorts straight after its earlier ones.
    keys = (cells.user.astype(np.int64) << 32) | (cells.item.astype(np.int64) << 1) | last
    keys.sort()
    starts = run_starts(keys >> 1)
    oldest, newest = keys[starts[:-1]], keys[starts[1:] - 1]
    owners = oldest >> 32
    either = np.bincount(owners, minlength=users)
    both = np.bincount(owners[oldest != newest], minlength=users)
    rates: Doubles = (either - both) / np.maximum(either, 1)
    return rates


def exponential_decay(cells: Cells, rates: Doubles) -> Cells:
    """Each cell times exp(−its user's rate × its age)."""
    return cells.scaled(np.exp(-rates[cells.user] * cells.age))


def flat_decay(cells: Cells, rates: Doubles) -> Cells:
    """Each cell before the last period times 1 − its user's rate."""
    return cells.scaled(np.where(cells.age > 0, 1 - rates[cells.user], 1.0))
