"""What the protocols for lists share: from windows in time to an `Evaluation`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from driftrec.backtest.cuts import Window, last_windows
from driftrec.data.clock import Duration
from driftrec.data.habits import REPEATING, repeat_share
from driftrec.data.log import EventLog
from driftrec.errors import DriftrecError, InputError
from driftrec.evaluation import studies
from driftrec.evaluation.entrants import Entrants, changed, copy_of
from driftrec.evaluation.kept import Kept, digest
from driftrec.evaluation.result import Evaluation
from driftrec.evaluation.scoreboard import ALL, Scoreboard
from driftrec.evaluation.search import Candidates, search_best
from driftrec.evaluation.trial import Outcome, Trial
from driftrec.models.base import Model
from driftrec.models.listing import Seen
from driftrec.models.ratings import least_liked
from driftrec.progress import progress

_SEARCH_CUTS = 2


@dataclass(frozen=True)
class Backtest:
    """What `seen="auto"` means, and the default of `liked`, follow from the first window's past."""

    log: EventLog
    windows: Sequence[Window]
    horizon: Duration
    ks: Sequence[int]
    metric: str
    seen: Seen
    liked: float | None
    cold: int
    shared: Mapping[str, Any]
    """Settings for each model that has them, and has not been given its own."""
    threads: int | None
    kept: Kept
    board: type[Scoreboard] = Scoreboard
    everyone_described: bool = False
    """Whether a fit gets the attributes of users who have no event yet."""

    @cached_property
    def trials(self) -> list[Trial]:
        """The trial of each window that has something to test."""
        if not (trials := self._trials_in(self.log, self.windows)):
            raise InputError(f"Nothing after the cuts can be tested. {self._rules()}")
        return [studies.with_cold(trial, self.cold) for trial in trials]

    def evaluation(
        self,
        protocol: str,
        design: str,
        models: Entrants,
        variants: Candidates,
        shares: list[float],
    ) -> Evaluation:
        """Search, test, and then test again on each smaller share of the past."""
        extra = {}
        if variants:
            models, extra["search"] = search_best(models, variants, self._earlier_score())
        board = self._tested("Backtest", self.trials, models)
        if shares:
            extra["sparsity"] = studies.sparsity_table(dict(self._levels(board, shares, models)))
        design = f"{design} {self._rules()} {studies.cold_note(self.trials, self.cold)}"
        shown = ("summary", "slices", *extra)
        tables = board.tables() | extra
        return Evaluation(protocol, board.verdict(), design, tables, shown, log=self.log)

    def _levels(
        self, board: Scoreboard, shares: list[float], models: Entrants
    ) -> Iterator[tuple[float, pl.DataFrame]]:
        seed = self.shared.get("seed") or 0
        for share in shares:
            if share < 1:
                thin = (studies.thinned(trial, share, seed) for trial in self.trials)
                board = self._tested(f"With {share:.0%} of the past", thin, models)
            yield share, board.headline()

    @cached_property
    def _known(self) -> EventLog:
        return self.log.take(self.windows[0].rows(self.log.time)[0])

    @cached_property
    def _repeats(self) -> bool:
        if self.seen not in ("auto", "allow", "exclude"):
            raise InputError(f"seen is auto, allow or exclude, not {self.seen!r}.")
        if self.seen == "auto":
            return repeat_share(self._known) >= REPEATING
        return self.seen == "allow"

    @cached_property
    def _least_liked(self) -> float | None:
        """The lowest rating that is a hit. Without ratings that differ, every event is one."""
        if (ratings := self._known.rating) is None:
            if self.liked is not None:
                raise InputError("liked is a rating, and this log has no ratings.")
            return None
        ratings = ratings[~np.isnan(ratings)]
        varied = len(ratings) and np.ptp(ratings)
        return least_liked(ratings, self.liked) if varied or self.liked is not None else None

    def _rules(self) -> str:
        rule = "Items that a user already had " + (
            "count too." if self._repeats else "are left out."
        )
        liked = self._least_liked
        return rule if liked is None else f"{rule} A rating counts from {liked:g} up."

    def _trials_in(self, log: EventLog, windows: Sequence[Window]) -> list[Trial]:
        trials = [Trial.at(log, window, self._repeats, self._least_liked) for window in windows]
        if self.everyone_described:
            trials = [
                replace(
                    t, past=replace(t.past, user_attributes=log.user_attributes), newcomers=None
                )
                for t in trials
            ]
        return [trial for trial in trials if len(trial.truth.users)]

    def _earlier_score(self) -> Callable[[Model[Any]], float]:
        """The deciding metric on windows that end before the first cut."""
        known = self._known
        windows = last_windows(known.clock, known.time, self.horizon, _SEARCH_CUTS)
        if not (earlier := self._trials_in(known, windows)):
            raise InputError("There is no room to search before the first cut. Use fewer cuts.")

        def score(model: Model[Any]) -> float:
            outcomes = {"": [self._runner(trial)(model) for trial in earlier]}
            board = self.board(earlier, outcomes, self.ks[:1], self.metric)
            return float(board.deciding(board.slices[ALL])[""].mean())

        return score

    def _tested(self, title: str, trials: Iterable[Trial], models: Entrants) -> Scoreboard:
        outcomes: dict[str, list[Outcome]] = {label: [] for label in models}
        with progress(title, len(self.trials) * len(models)) as advance:
            for trial in trials:
                run = self._runner(trial)
                for label, model in models.items():
                    outcomes[label].append(run(model))
                    advance(f"{label} at {self.log.clock.show(trial.window.cut)}")
        return self.board(self.trials, outcomes, self.ks, self.metric)

    def _runner(self, trial: Trial) -> Callable[[Model[Any]], Outcome]:
        k = max(self.ks)
        task = cache(
            partial(digest, trial.past, trial.newcomers, trial.truth.users, trial.repeats, k)
        )

        def run(model: Model[Any]) -> Outcome:
            fields = model.settings_type.model_fields
            shared = {key: v for key, v in self.shared.items() if key in fields and v is not None}
            own = copy_of(model, **{"horizon": str(self.horizon)} | shared | changed(model))
            try:
                return Outcome(
                    **self.kept.result(own, task, lambda: vars(trial.run(own, k, self.threads)))
                )
            except DriftrecError as error:
                where = (
                    f"{model.name}, on the events before {self.log.clock.show(trial.window.cut)}"
                )
                raise type(error)(f"{where}: {error}") from error

        return run
