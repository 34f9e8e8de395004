"""The protocol `periods`: the last part of each period is a test, as in the EUPD-CTF paper."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from numbers import Integral

import numpy as np
import polars as pl

from driftrec.backtest.cuts import Window, rounded, tidy_periods
from driftrec.data.clock import Duration
from driftrec.data.log import EventLog
from driftrec.data.periods import Periods
from driftrec.errors import InputError
from driftrec.evaluation.backtest import Backtest
from driftrec.evaluation.entrants import Entrants
from driftrec.evaluation.lists import Contest, Judge
from driftrec.evaluation.periods_board import MEASURES, PeriodsBoard
from driftrec.evaluation.result import Evaluation
from driftrec.evaluation.rolling import list_lengths, without_strays
from driftrec.evaluation.runs import Conductor, Venue
from driftrec.evaluation.search import Candidates
from driftrec.evaluation.studies import sparsity_shares
from driftrec.models.listing import Seen

_TESTS_IN_A_PERIOD = 6


def periods(
    venue: Venue,
    models: Entrants,
    variants: Candidates,
    *,
    k: int | Iterable[int] = (10, 5, 20),
    metric: str = "f1",
    period: str | int | None = None,
    horizon: str | int | None = None,
    cuts: int = 12,
    seen: Seen = "auto",
    liked: float | None = None,
    cold: int = 5,
    sparsity: bool | float | Iterable[float] = False,
    keep: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    threads: int | None = None,
) -> Evaluation:
    """Test on the last `horizon`, by default a sixth, of each of the latest `cuts` periods.

    The grid of periods is fixed once, and every model that has periods gets it.
    """
    ks, metric, shares = list_lengths(k), str(metric).lower(), sparsity_shares(sparsity)
    if metric not in MEASURES:
        raise InputError(f"The protocol periods has {', '.join(MEASURES)}, and not {metric!r}.")
    if not isinstance(cuts, Integral) or cuts < 1:
        raise InputError(f"In the protocol periods, cuts is a number from 1 up, not {cuts!r}.")

    def plan(log: EventLog) -> Backtest:
        log = without_strays(log)
        grid = _grid(log, period)
        length = _sixth(grid) if horizon is None else Duration.parse(horizon)
        shared = {"seed": seed, "period": str(grid.length), "grid_end": log.clock.moment(grid.end)}
        windows = _windows(log, grid, length)
        if not (latest := list(islice(windows, min(cuts, len(log))))[::-1]):
            span = " to ".join(log.clock.show(log.time[n]) for n in (0, -1))
            raise InputError(
                f"No period of {grid.length} has events both in its last {length} and before that. "
                f"The log runs from {span}. Give another period or horizon."
            )
        test = Backtest(log, latest, length, ks, seen, liked, cold, shared, everyone_described=True)
        return test.topped_up(windows)

    judge = Judge("periods", _schedule, metric, PeriodsBoard)
    return Contest(Conductor(venue, plan, threads, keep), judge).evaluation(
        models, variants, shares
    )


def _schedule(test: Backtest) -> str:
    first, *later = test.cuts()
    splits = f"one split, at {first}"
    if later:
        splits = f"{len(later) + 1} splits, cut from {first} to {later[-1]}"
    period = test.shared["period"]
    return f"The last {test.horizon} of each period of {period} is a test, which gives {splits}."


def _grid(log: EventLog, period: str | int | None) -> Periods:
    """Periods of months end with the log's last calendar month, and shorter ones with its day."""
    last = int(log.time[-1])
    given = None if period is None else str(period)
    length = Periods.covering(log.clock, int(log.time[0]), last, given).length
    length.ticks(log.clock)  # refuses a length that does not suit the clock
    if not length.months:
        return tidy_periods(log.clock, last, length)
    end = log.clock.series(np.array([last])).dt.truncate("1mo").dt.offset_by("1mo")
    return Periods(log.clock, length, end.cast(pl.Int64).item())


def _sixth(grid: Periods) -> Duration:
    if grid.length.months and not grid.length.months % _TESTS_IN_A_PERIOD:
        return Duration(grid.length.months // _TESTS_IN_A_PERIOD, "mo")
    return rounded(grid.clock, max(1, grid.length.ticks(grid.clock) // _TESTS_IN_A_PERIOD))


def _windows(log: EventLog, grid: Periods, length: Duration) -> Iterator[Window]:
    """The windows that have both a past and events of their own, latest first."""
    if length.ticks(log.clock) > grid.length.ticks(log.clock):
        raise InputError(f"A test of {length} does not fit in a period of {grid.length}.")
    for end in grid.starts(grid.occupied(log.time)[1][::-1] - 1).tolist():
        window = Window(int(Periods(log.clock, length, end).starts(np.array([0]))[0]), end)
        test = window.rows(log.time)[1]
        if 0 < test.start < test.stop:
            yield window
