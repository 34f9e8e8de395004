"""What a log says about how it should be served: how far ahead, and whether people repeat."""

import numpy as np

from driftrec.data.clock import DAY, Clock
from driftrec.data.log import EventLog

REPEATING = 0.25
"""People repeat if at least this share of what they take is something that they had before."""

_HORIZONS_IN_A_LOG = 12
_MOST_EVENTS = 200_000  # enough to measure a share


def default_horizon(log: EventLog) -> int:
    """A twelfth of an ordered log's span, and no finer than its times."""
    first, last = int(log.time[len(log) // 100]), int(log.time[-1])
    steps = np.diff(log.time[-_MOST_EVENTS:])
    steps = steps[steps > 0]
    if not len(steps):
        return DAY if log.clock is Clock.INSTANTS else 1
    return max((last - first) // _HORIZONS_IN_A_LOG, int(np.median(steps)))


def repeat_share(log: EventLog) -> float:
    """Of what users take after their first moment in an ordered log, the share they had before.

    An item that a user takes twice at one moment, as on two lines of an order, counts once.
    """
    stride = len(log) // _MOST_EVENTS + 1
    if stride > 1:  # a sample of whole users, or of whole items where users are few
        log = log.take((log.user if len(log.users) > 100 * stride else log.item) % stride == 0)
    pairs = (log.user.astype(np.int64) << 32) | log.item
    order = np.argsort(pairs, kind="stable")
    pairs, users, times = pairs[order], log.user[order], log.time[order]
    again = np.diff(pairs, prepend=-1) == 0
    distinct = ~again | (np.diff(times, prepend=times[0]) != 0)
    firsts = np.full(len(log.users), log.time[-1])
    np.minimum.at(firsts, users, times)
    later = distinct & (times > firsts[users])
    return float(again[later].mean()) if later.any() else 0.0
