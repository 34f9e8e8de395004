"""The protocol `rolling`: fit before a cut, list for the horizon after it, and move on."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from driftrec.backtest.cuts import Window, last_windows, rounded, window_from
from driftrec.backtest.ranking import METRICS
from driftrec.data.clock import Duration, Moment
from driftrec.data.habits import REPEATING, default_horizon, repeat_share
from driftrec.data.log import EventLog
from driftrec.data.timeline import Timeline
from driftrec.errors import DriftrecError, InputError
from driftrec.evaluation.entrants import Entrants, changed, copy_of
from driftrec.evaluation.result import Evaluation
from driftrec.evaluation.scoreboard import ALL, Scoreboard
from driftrec.evaluation.search import Candidates, search_best
from driftrec.evaluation.trial import Outcome, Trial
from driftrec.models.base import Model
from driftrec.models.listing import Seen
from driftrec.models.ratings import least_liked
from driftrec.progress import notice, progress, quiet

_USUAL_CUTS, _SEARCH_CUTS = 3, 2


def rolling(
    log: EventLog,
    models: Entrants,
    variants: Candidates,
    *,
    k: int | Iterable[int] = (10, 5, 20),
    metric: str = "ndcg",
    cuts: int | Iterable[Moment] | None = None,
    horizon: str | int | None = None,
    seen: Seen = "auto",
    liked: float | None = None,
    seed: int | None = None,
    threads: int | None = None,
) -> Evaluation:
    """Test lists at several global cuts. The verdict is by `metric` at the first `k`.

    `cuts` is how many, counted back from the end of the log one horizon at a time, or their
    moments. What `seen="auto"` means, and the lowest rating that is `liked`, follow from the
    events before the first cut.
    """
    ks, metric = list_lengths(k), str(metric).lower()
    _check(metric, seen)
    log = without_strays(log)
    length = (
        rounded(log.clock, default_horizon(log)) if horizon is None else Duration.parse(horizon)
    )
    windows = _windows(log, length, cuts)
    known = log.take(windows[0].rows(log.time)[0])
    repeats = repeat_share(known) >= REPEATING if seen == "auto" else seen == "allow"
    liked = _threshold(known, liked)
    shared = {"horizon": str(length)} | ({} if seed is None else {"seed": seed})

    def trials_in(part: EventLog, windows: list[Window]) -> list[Trial]:
        trials = (Trial.at(part, window, repeats, liked) for window in windows)
        return [trial for trial in trials if len(trial.truth.users)]

    def run(trial: Trial, model: Model[Any]) -> Outcome:
        own = copy_of(model, **shared | changed(model))
        try:
            return trial.run(own, max(ks), threads)
        except DriftrecError as error:
            where = f"{model.name}, on the events before {log.clock.show(trial.window.cut)}"
            raise type(error)(f"{where}: {error}") from error

    if not (trials := trials_in(log, windows)):
        raise InputError(f"Nothing after the cuts can be tested. {_rules(repeats, liked)}")
    if len(trials) < (wanted := cuts if isinstance(cuts, int) else len(windows)):
        notice(f"Only {len(trials)} of the {wanted} cuts have both a past and something to test.")
    searched = {}
    if variants:
        earlier = trials_in(known, last_windows(log.clock, known.time, length, _SEARCH_CUTS))
        if not earlier:
            raise InputError("There is no room to search before the first cut. Use fewer cuts.")

        def score(model: Model[Any]) -> float:
            board = Scoreboard(earlier, {"": [run(t, model) for t in earlier]}, ks[:1], metric)
            return float(board.deciding(board.slices[ALL])[""].mean())

        models, searched["search"] = search_best(models, variants, score)
    outcomes: dict[str, list[Outcome]] = {label: [] for label in models}
    with progress("Backtest", len(trials) * len(models)) as advance:
        for trial in trials:
            for label, model in models.items():
                outcomes[label].append(run(trial, model))
                advance(f"{label} at {log.clock.show(trial.window.cut)}")
    board = Scoreboard(trials, outcomes, ks, metric)
    design = f"{_schedule(log, trials, length)} {_rules(repeats, liked)}"
    shown = ("summary", "slices", *searched)
    return Evaluation("rolling", board.verdict(), design, board.tables() | searched, shown)


def without_strays(log: EventLog) -> EventLog:
    """The log in order, less its stray dates: they could belong on either side of any cut."""
    if not len(log):
        raise InputError("The log has no events.")
    log = log.ordered()
    with quiet():
        timeline = Timeline.of(log.clock, log.user, log.time)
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


def _check(metric: str, seen: str) -> None:
    if metric not in METRICS:
        raise InputError(f"There is no metric {metric!r}. The metrics are {', '.join(METRICS)}.")
    if seen not in ("auto", "allow", "exclude"):
        raise InputError(f"seen is auto, allow or exclude, not {seen!r}.")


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


def _threshold(past: EventLog, given: float | None) -> float | None:
    """The lowest rating that is a hit. Without ratings that differ, every event is one."""
    if past.rating is None:
        if given is not None:
            raise InputError("liked is a rating, and this log has no ratings.")
        return None
    ratings = past.rating[~np.isnan(past.rating)]
    varied = len(ratings) and np.ptp(ratings)
    return least_liked(ratings, given) if varied or given is not None else None


def _schedule(log: EventLog, trials: list[Trial], length: Duration) -> str:
    first, last = (log.clock.show(trials[n].window.cut) for n in (0, -1))
    cuts = f"{len(trials)} cuts, from {first} to {last}" if trials[1:] else f"one cut, at {last}"
    ahead = str(length) if length.unit else log.clock.show_length(length.amount).removeprefix("1 ")
    return f"Lists made at {cuts}, are held against the next {ahead}."


def _rules(repeats: bool, liked: float | None) -> str:
    rule = "Items that a user already had " + ("count too." if repeats else "are left out.")
    return rule if liked is None else f"{rule} A rating counts from {liked:g} up."
