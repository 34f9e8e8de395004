"""The protocol `rolling`: fit before a cut, list for the horizon after it, and move on."""

import os
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np

from driftrec.backtest.cuts import Window, last_windows, rounded, window_from
from driftrec.backtest.ranking import METRICS
from driftrec.data.clock import Duration, Moment
from driftrec.data.habits import default_horizon
from driftrec.data.log import EventLog
from driftrec.data.timeline import Timeline
from driftrec.errors import InputError
from driftrec.evaluation.backtest import Backtest
from driftrec.evaluation.entrants import Entrants
from driftrec.evaluation.lists import Contest, Judge
from driftrec.evaluation.result import Evaluation
from driftrec.evaluation.runs import Conductor, Venue
from driftrec.evaluation.search import Candidates
from driftrec.evaluation.studies import sparsity_shares
from driftrec.models.listing import Seen
from driftrec.progress import notice, quiet

_USUAL_CUTS = 3


def rolling(
    venue: Venue,
    models: Entrants,
    variants: Candidates,
    *,
    k: int | Iterable[int] = (10, 5, 20),
    metric: str = "ndcg",
    cuts: int | Iterable[Moment] | None = None,
    horizon: str | int | None = None,
    seen: Seen = "auto",
    liked: float | None = None,
    cold: int = 0,
    sparsity: bool | float | Iterable[float] = False,
    keep: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    threads: int | None = None,
) -> Evaluation:
    """Test lists at several global cuts. The verdict is by `metric` at the first `k`.

    `cuts` is how many, counted back from the end of the log one horizon at a time, or their
    moments. What `seen="auto"` means, and the lowest rating that is `liked`, follow from the
    events before the first cut.
    """
    ks, metric, shares = list_lengths(k), str(metric).lower(), sparsity_shares(sparsity)
    if metric not in METRICS:
        raise InputError(f"There is no metric {metric!r}. The metrics are {', '.join(METRICS)}.")
    given = None if horizon is None else Duration.parse(horizon)
    cuts = list(cuts) if isinstance(cuts, Iterator) else cuts  # it may have to travel

    def plan(log: EventLog) -> Backtest:
        log = without_strays(log)
        length = given or rounded(log.clock, default_horizon(log))
        windows = _windows(log, length, cuts)
        test = Backtest(log, windows, length, ks, seen, liked, cold, {"seed": seed})
        found, wanted = len(test.trials), cuts if isinstance(cuts, int) else len(windows)
        if found < wanted:
            notice(f"Only {found} of the {wanted} cuts have both a past and something to test.")
        return test

    contest = Contest(Conductor(venue, plan, threads, keep), Judge("rolling", _schedule, metric))
    return contest.evaluation(models, variants, shares)


def without_strays(log: EventLog) -> EventLog:
    """The log in order, less its stray dates: they could belong on either side of any cut."""
    if not len(log):
        raise InputError("The log has no events.")
    log = log.ordered()
    with quiet():
        timeline = Timeline.of(log)
    inside = log.time == np.clip(log.time, timeline.start, timeline.now)
    if strays := len(log) - int(inside.sum()):
        notice(
            f"Left out {strays:,} {'event' if strays == 1 else 'events'} far outside the rest of "
            f"the log, at {log.clock.show(log.time[inside.argmin()])}."
        )
    return log.take(inside) if strays else log


def list_lengths(k: int | Iterable[int]) -> list[int]:
    ks = list(k) if isinstance(k, Iterable) else [k]
    if not ks or not all(isinstance(n, Integral) and 1 <= n < 2**31 for n in ks):
        raise InputError(f"k must be one or more whole numbers of at least 1, not {k!r}.")
    return list(dict.fromkeys(map(int, ks)))


def _windows(log: EventLog, length: Duration, cuts: int | Iterable[Moment] | None) -> list[Window]:
    first, last = int(log.time[0]), int(log.time[-1])
    if first == last:
        raise InputError(f"Every event is at {log.clock.show(last)}, so the log cannot be cut.")
    span = f"The log runs from {log.clock.show(first)} to {log.clock.show(last)}."
    if cuts is None or isinstance(cuts, Integral):
        if (count := _USUAL_CUTS if cuts is None else int(cuts)) < 1:
            raise InputError(f"cuts must be at least 1, not {cuts}.")
        if windows := last_windows(log.clock, log.time, length, count):
            return windows
        raise InputError(f"A horizon of {length} leaves no past to learn from. {span}")
    moments: Any = cuts if isinstance(cuts, Iterable) and not isinstance(cuts, str) else [cuts]
    ticks = sorted(set(map(log.clock.tick, moments)))
    if not ticks or ticks[0] <= first or ticks[-1] > last:
        raise InputError(f"Each cut needs events both before it and from it on. {span}")
    return [window_from(log.clock, tick, length) for tick in ticks]


def _schedule(test: Backtest) -> str:
    (first, *later), length = test.cuts(), test.horizon
    cuts = f"one cut, at {first}"
    if later:
        cuts = f"{len(later) + 1} cuts, from {first} to {later[-1]}"
    ahead = str(length)
    if not length.unit:
        ahead = test.log.clock.show_length(length.amount).removeprefix("1 ")
    return f"Lists made at {cuts}, are held against the next {ahead}."
