"""What a log says about how it should be served: how far ahead, and whether people repeat."""

import numpy as np

from driftrec.data.clock import DAY, Clock
from driftrec.data.log import EventLog
from driftrec.data.whole import WholeLog

REPEATING = 0.25
"""People repeat if at least this share of what they take is something that they had before."""

_HORIZONS_IN_A_LOG = 12
_MOST_EVENTS = 200_000  # enough to measure a share


def default_horizon(log: EventLog) -> int:
    """A twelfth of an ordered log's span, and no finer than its times."""
    whole = WholeLog(log)
    if not (step := whole.usual_step()):
        return DAY if log.clock is Clock.INSTANTS else 1
    return max(whole.lively_span() // _HORIZONS_IN_A_LOG, step)


def repeat_share(log: EventLog) -> float:
    """Of what users take after their first moment in an ordered log, the share they had before.

    An item that a user takes twice at one moment, as on two lines of an order, counts once.
    """
    team, end = log.team, log.time[-1]
    stride, borders = team.sum(len(log)) // _MOST_EVENTS + 1, team.borders(len(log.users))
    if stride > 1:  # a sample of whole users, or of whole items where users are few
        many = borders[-1] > 100 * stride
        log = log.take((log.user + int(borders[team.member]) if many else log.item) % stride == 0)
    pairs = (log.user.astype(np.int64) << 32) | log.item
    order = np.argsort(pairs, kind="stable")
    pairs, users, times = pairs[order], log.user[order], log.time[order]
    again = np.diff(pairs, prepend=-1) == 0
    distinct = ~again | (np.diff(times, prepend=times[:1]) != 0)
    firsts = np.full(len(log.users), end)
    np.minimum.at(firsts, users, times)
    later = distinct & (times > firsts[users])
    return team.sum(int(again[later].sum())) / max(team.sum(int(later.sum())), 1)
