"""A log's windows in time, as trials that a model's lists can be put to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from driftrec.backtest.cuts import Window, last_windows
from driftrec.data.clock import Duration
from driftrec.data.habits import REPEATING, repeat_share
from driftrec.data.log import EventLog
from driftrec.errors import DriftrecError, InputError
from driftrec.evaluation import studies
from driftrec.evaluation.kept import digest
from driftrec.evaluation.runs import Test
from driftrec.evaluation.trial import Trial
from driftrec.kernels.arrays import Doubles, State
from driftrec.kernels.executor import Executor
from driftrec.models.base import Model
from driftrec.models.listing import Seen
from driftrec.models.ratings import least_liked

_SEARCH_CUTS = 2


class Part(NamedTuple):
    """One of the trials, or of the `earlier` ones, after this `share` of its past."""

    number: int
    earlier: bool = False
    share: float = 1.0


@dataclass(frozen=True)
class Backtest(Test):
    """What `seen="auto"` means, and the default of `liked`, follow from the first window's past."""

    windows: Sequence[Window]
    horizon: Duration
    ks: Sequence[int]
    seen: Seen
    liked: float | None
    cold: int
    shared: dict[str, Any]
    """Settings for each model that has them, and has not been given its own."""
    everyone_described: bool = False
    """Whether a fit gets the attributes of users who have no event yet."""

    @cached_property
    def trials(self) -> list[Trial]:
        """The trial of each window that has something to test."""
        if not self._found:
            raise InputError(f"Nothing after the cuts can be tested. {self._rules()}")
        return [studies.with_cold(trial, self.cold) for trial in self._found]

    @cached_property
    def earlier(self) -> list[Trial]:
        """The trials of a search, whose windows end before the first cut."""
        known = self._known
        windows = last_windows(known.clock, known.time, self.horizon, _SEARCH_CUTS)
        if not (earlier := self._trials_in(known, windows)):
            raise InputError("There is no room to search before the first cut. Use fewer cuts.")
        return earlier

    def topped_up(self, older: Iterable[Window]) -> Self:
        """With one of these windows, latest first, for each of its own that has nothing to test."""
        usable = (window for window in older if self._trials_in(self.log, [window]))
        more = list(islice(usable, len(self.windows) - len(self._found)))
        return replace(self, windows=[*reversed(more), *self.windows]) if more else self

    def cuts(self, earlier: bool = False) -> list[str]:
        trials = self.earlier if earlier else self.trials
        return [self.log.clock.show(trial.window.cut) for trial in trials]

    def rules(self) -> str:
        return f"{self._rules()} {studies.cold_note(self.trials, self.cold)}"

    def run(self, part: Part, model: Model[Any], executor: Executor) -> State:
        trial = self._trial(part)
        try:
            return vars(trial.run(model, max(self.ks), executor))
        except DriftrecError as error:
            where = f"{model.name}, on the events before {self.log.clock.show(trial.window.cut)}"
            raise type(error)(f"{where}: {error}") from error

    def digest(self, part: Part) -> str:
        trial = self._trial(part)
        return digest(trial.past, trial.newcomers, trial.truth.users, trial.repeats, max(self.ks))

    def _trial(self, part: Part) -> Trial:
        trial = (self.earlier if part.earlier else self.trials)[part.number]
        seed = self.shared.get("seed") or 0
        return studies.thinned(trial, part.share, seed) if part.share < 1 else trial

    @cached_property
    def _found(self) -> list[Trial]:
        return self._trials_in(self.log, self.windows)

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
        if self.liked is not None:
            if not len(ratings := _ratings(self.log)):
                raise InputError("liked is a rating, and this log has no ratings.")
            return least_liked(ratings, self.liked)
        for ratings in map(_ratings, (self._known, self.log)):  # they may begin after the cut
            if len(ratings) and np.ptp(ratings):
                return least_liked(ratings)
        return None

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


def _ratings(log: EventLog) -> Doubles:
    return np.empty(0) if log.rating is None else log.rating[~np.isnan(log.rating)]
