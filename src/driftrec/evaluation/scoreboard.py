"""From the lists of several models in several trials to metrics, intervals and tests."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from driftrec.backtest.cuts import Truth
from driftrec.backtest.ranking import METRICS, coverage, ranking_metrics
from driftrec.evaluation.significance import estimate, paired_tests, ranked, verdict
from driftrec.evaluation.trial import Outcome, Trial
from driftrec.kernels.arrays import Codes, Doubles, Longs, Mask

ALL = "all"
_SLICES: dict[str, Callable[[Trial], Mask]] = {
    ALL: lambda trial: np.ones(len(trial.truth.item), bool),
    "warm users": lambda trial: ~trial.cold[trial.truth.row],
    "cold users": lambda trial: trial.cold[trial.truth.row],
    "repeated items": lambda trial: trial.truth.repeated,
    "new items": lambda trial: ~trial.truth.repeated,
}
"""Which pairs of the truth each slice keeps. The lists stay the same."""

_INTERVAL = {"value": pl.Float64, "low": pl.Float64, "high": pl.Float64, "users": pl.Int64}
_KEYS = {"slice": pl.String, "metric": pl.String, "k": pl.Int64, "model": pl.String}


class Cases(NamedTuple):
    """A case is one user in one trial who has something to be listed."""

    trial: Longs
    user: Codes
    scores: dict[tuple[str, int], dict[str, Doubles]]
    """By metric and k, and then by model."""


@dataclass(frozen=True)
class Scoreboard:
    """The verdict is by `metric` at the first of `ks`, over all users."""

    trials: Sequence[Trial]
    outcomes: Mapping[str, Sequence[Outcome]]
    ks: Sequence[int]
    metric: str

    @cached_property
    def slices(self) -> dict[str, Cases]:
        """The cases of each slice that has any."""
        found = {
            name: [trial.truth.only(kept(trial)) for trial in self.trials]
            for name, kept in _SLICES.items()
            if "items" not in name or self.trials[0].repeats
        }
        return {
            name: self.cases(truths)
            for name, truths in found.items()
            if any(len(truth.item) for truth in truths)
        }

    def cases(self, truths: Sequence[Truth]) -> Cases:
        sizes = np.concatenate([truth.sizes() for truth in truths])
        users = np.concatenate([truth.users for truth in truths])
        trial = np.repeat(np.arange(len(truths)), [len(truth.users) for truth in truths])
        kept = sizes > 0
        cases = Cases(trial[kept], users[kept], {})
        for label, outcomes in self.outcomes.items():
            hits = np.vstack([t.hits(o.lists) for t, o in zip(truths, outcomes, strict=True)])[kept]
            for k in self.ks:
                for metric, values in ranking_metrics(hits, sizes[kept], k).items():
                    cases.scores.setdefault((metric, k), {})[label] = values
        return cases

    def deciding(self, cases: Cases) -> dict[str, Doubles]:
        return cases.scores[self.metric, self.ks[0]]

    def verdict(self) -> str:
        cases = self.slices[ALL]
        scores = self.deciding(cases)
        sentence = verdict(f"{METRICS[self.metric]}@{self.ks[0]}", scores, cases.user)
        # The test is about users. Whether the lead lasts through time is a second question.
        sums = {label: np.bincount(cases.trial, values) for label, values in scores.items()}
        best, *rivals = ranked(scores)
        ahead = sum(all(sums[best][n] > sums[r][n] for r in rivals) for n in np.unique(cases.trial))
        if not rivals or not ahead or len(self.trials) == 1:
            return sentence
        return f"{sentence} {best} is first at {ahead} of {len(self.trials)} cuts."

    def tables(self) -> dict[str, pl.DataFrame]:
        metrics = self._metrics()
        deciding = metrics.filter(metric=self.metric, k=self.ks[0]).drop("metric", "k")
        return {
            "summary": self._summary(metrics),
            "slices": deciding.filter(pl.col("slice") != ALL).rename({"value": self._column()}),
            "cuts": self._cuts(),
            "metrics": metrics,
            "tests": self._tests(),
            "users": self._users(),
        }

    @cached_property
    def _order(self) -> list[str]:
        return ranked(self.deciding(self.slices[ALL]))

    def _column(self, metric: str | None = None) -> str:
        return f"{metric or self.metric}@{self.ks[0]}"

    def _metrics(self) -> pl.DataFrame:
        rows: list[tuple[object, ...]] = []
        for name, cases in self.slices.items():
            for (metric, k), scores in sorted(cases.scores.items()):
                for label in self._order:
                    rows.append((name, metric, k, label, *_interval(scores[label], cases.user)))
        catalogues = [trial.catalogue for trial in self.trials]
        for k in sorted(self.ks):
            for label in self._order:
                lists = (outcome.lists for outcome in self.outcomes[label])
                shares = [coverage(*pair, k) for pair in zip(lists, catalogues, strict=True)]
                rows.append((ALL, "coverage", k, label, np.mean(shares), None, None, None))
        return pl.DataFrame(rows, _KEYS | _INTERVAL, orient="row")

    def _summary(self, metrics: pl.DataFrame) -> pl.DataFrame:
        overall = metrics.filter(slice=ALL, k=self.ks[0])
        others = [name for name in (*METRICS, "coverage") if name != self.metric]
        return overall.filter(metric=self.metric).select(
            "model",
            pl.col("value").alias(self._column()),
            "low",
            "high",
            *(overall.filter(metric=name)["value"].alias(name) for name in others),
            pl.Series("fit_s", [self.outcomes[label][-1].fit_seconds for label in self._order]),
        )

    def _cuts(self) -> pl.DataFrame:
        cases, rows = self.slices[ALL], []
        for number, trial in enumerate(self.trials):
            here, cut = cases.trial == number, trial.past.clock.moment(trial.window.cut)
            for label in self._order:
                interval = _interval(self.deciding(cases)[label][here], cases.user[here])
                seconds = self.outcomes[label][number].fit_seconds
                rows.append((cut, label, *interval, len(trial.past), seconds))
        names = ["cut", "model", self._column(), "low", "high", "users", "past_events", "fit_s"]
        return pl.DataFrame(rows, names, orient="row", infer_schema_length=None)

    def _tests(self) -> pl.DataFrame:
        return pl.concat(
            paired_tests(scores, cases.user).select(
                pl.lit(name).alias("slice"),
                pl.lit(metric).alias("metric"),
                pl.lit(k, pl.Int64).alias("k"),
                pl.all(),
            )
            for name, cases in self.slices.items()
            for (metric, k), scores in sorted(cases.scores.items())
        )

    def _users(self) -> pl.DataFrame:
        cases, log = self.slices[ALL], self.trials[0].past
        cuts = np.array([trial.window.cut for trial in self.trials])
        who = pl.DataFrame([log.clock.series(cuts[cases.trial], "cut")]).with_columns(
            log.users.decode(cases.user, "user"),
            cold=np.concatenate([trial.cold for trial in self.trials]),
        )
        return pl.concat(
            who.with_columns(pl.lit(label).alias("model"), pl.Series(self._column(), scores))
            for label, scores in self.deciding(cases).items()
        )


def _interval(values: Doubles, users: Codes) -> tuple[float, float | None, float | None, int]:
    """Every metric lies between 0 and 1, and so does its interval."""
    mean, low, high, _, count = estimate(values, users)
    return mean, low and max(low, 0.0), high and min(high, 1.0), count
