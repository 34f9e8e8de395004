"""From the lists of several models in several trials to metrics, intervals and tests."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from driftrec.backtest.ranking import METRICS, coverage, ranking_metrics
from driftrec.evaluation.significance import estimate, paired_tests, ranked, verdict
from driftrec.evaluation.trial import Outcome, Trial
from driftrec.kernels.arrays import Array, Codes, Doubles, Longs, Mask

ALL = "all"
_SLICES: dict[str, Callable[[Trial], Mask]] = {
    ALL: lambda trial: np.ones(len(trial.truth.item), bool),
    "warm users": lambda trial: ~trial.cold[trial.truth.row],
    "cold users": lambda trial: trial.cold[trial.truth.row],
    "repeated items": lambda trial: trial.truth.repeated,
    "new items": lambda trial: ~trial.truth.repeated,
}
"""Which pairs of the truth each slice keeps. The lists stay the same."""

METRIC_COLUMNS = pl.Schema(
    {"slice": str, "metric": str, "k": int, "model": str}
    | {"value": float, "low": float, "high": float, "users": int}
)
Interval: TypeAlias = tuple[float, float | None, float | None, int]
"""A mean, the ends of its interval, and how many users it is over."""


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
            name: [kept(trial) for trial in self.trials]
            for name, kept in _SLICES.items()
            if name != ALL and ("items" not in name or self.trials[0].repeats)
        }
        parts = {name: self._cases(own) for name, own in found.items() if any(map(np.any, own))}
        return {ALL: self.everyone} | parts

    @cached_property
    def everyone(self) -> Cases:
        return self._cases([_SLICES[ALL](trial) for trial in self.trials])

    def _cases(self, pairs: list[Mask]) -> Cases:
        """Against these pairs of each trial's truth."""
        truths = [trial.truth for trial in self.trials]
        sizes = np.concatenate([t.sizes(own) for t, own in zip(truths, pairs, strict=True)])
        users = np.concatenate([truth.users for truth in truths])
        trial = np.repeat(np.arange(len(truths)), [len(truth.users) for truth in truths])
        kept = sizes > 0
        cases = Cases(trial[kept], users[kept], {})
        for label, found in self._hits.items():
            hits = np.vstack([among_all for among_all, _ in found])
            hits[hits] = np.concatenate(
                [own[at] for own, (_, at) in zip(pairs, found, strict=True)]
            )
            hits = hits[kept]
            for k in self.ks:
                for metric, values in ranking_metrics(hits, sizes[kept], k).items():
                    cases.scores.setdefault((metric, k), {})[label] = values
        return cases

    @cached_property
    def _hits(self) -> dict[str, list[tuple[Mask, Longs]]]:
        """For each model and trial: the right places of its lists, and which pairs those are."""
        return {
            label: [
                (hits := trial.truth.hits(outcome.lists), trial.truth.pairs_at(outcome.lists, hits))
                for trial, outcome in zip(self.trials, outcomes, strict=True)
            ]
            for label, outcomes in self.outcomes.items()
        }

    def deciding(self, cases: Cases) -> dict[str, Doubles]:
        return cases.scores[self.metric, self.ks[0]]

    def verdict(self) -> str:
        cases = self.slices[ALL]
        scores = self.deciding(cases)
        sentence = verdict(f"{METRICS[self.metric]}@{self.ks[0]}", scores, cases.user)
        # The test is about users. Whether the lead lasts through time is a second question.
        sums = {label: np.bincount(cases.trial, values) for label, values in scores.items()}
        return sentence + self._firsts(sums, "cuts")

    def headline(self) -> pl.DataFrame:
        """Each metric at the first k, over all users."""
        return self.metrics.filter(slice=ALL, k=self.ks[0]).drop("slice", "users")

    def tables(self) -> dict[str, pl.DataFrame]:
        deciding = self.metrics.filter(metric=self.metric, k=self.ks[0]).drop("metric", "k")
        return {
            "summary": self._summary(),
            "slices": deciding.filter(pl.col("slice") != ALL).rename({"value": self._column()}),
            "cuts": self._cuts(),
            "metrics": self.metrics,
            "tests": self._tests(),
            "users": self._users(),
        }

    @cached_property
    def _order(self) -> list[str]:
        return ranked(self.deciding(self.slices[ALL]))

    def _column(self, metric: str | None = None) -> str:
        return f"{metric or self.metric}@{self.ks[0]}"

    def _firsts(self, by_trial: Mapping[str, Array], trials: str) -> str:
        """A sentence on how often the best model is first, if that adds anything."""
        best, *rivals = self._order
        if not rivals or len(self.trials) == 1:
            return ""
        ahead = np.count_nonzero(by_trial[best] > np.max([by_trial[r] for r in rivals], axis=0))
        return f" {best} is first at {ahead} of {len(self.trials)} {trials}." if ahead else ""

    @cached_property
    def metrics(self) -> pl.DataFrame:
        rows: list[tuple[object, ...]] = []
        for name, cases in self.slices.items():
            for (metric, k), scores in sorted(cases.scores.items()):
                for label in self._order:
                    rows.append((name, metric, k, label, *interval(scores[label], cases.user)))
        catalogues = [trial.catalogue for trial in self.trials]
        for k in sorted(self.ks):
            for label in self._order:
                lists = (outcome.lists for outcome in self.outcomes[label])
                shares = [coverage(*pair, k) for pair in zip(lists, catalogues, strict=True)]
                rows.append((ALL, "coverage", k, label, np.mean(shares), None, None, None))
        return pl.DataFrame(rows, METRIC_COLUMNS, orient="row")

    def _summary(self) -> pl.DataFrame:
        overall = self.headline()
        rest = set(overall["metric"]) - {self.metric}
        others = [name for name in (*METRICS, "coverage") if name in rest]
        return overall.filter(metric=self.metric).select(
            "model",
            pl.col("value").alias(self._column()),
            "low",
            "high",
            *(overall.filter(metric=name)["value"].alias(name) for name in others),
            pl.Series("fit_s", [self.outcomes[label][-1].fit_seconds for label in self._order]),
        )

    def _in_trial(self, number: int, label: str) -> Interval:
        cases = self.slices[ALL]
        here = cases.trial == number
        return interval(self.deciding(cases)[label][here], cases.user[here])

    def _cuts(self) -> pl.DataFrame:
        rows = []
        for number, trial in enumerate(self.trials):
            cut = trial.past.clock.moment(trial.window.cut)
            sizes = int(trial.cold.sum()), len(trial.past)
            for label in self._order:
                seconds = self.outcomes[label][number].fit_seconds
                rows.append((cut, label, *self._in_trial(number, label), *sizes, seconds))
        names = ["cut", "model", self._column(), "low", "high", "users"]
        names += ["cold_users", "past_events", "fit_s"]
        table = pl.DataFrame(rows, names, orient="row", infer_schema_length=None)
        return table.cast({"low": pl.Float64, "high": pl.Float64})

    def _tests(self) -> pl.DataFrame:
        return pl.concat(tests_of(c.scores, c.user, slice=name) for name, c in self.slices.items())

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


def tests_of(
    scores: Mapping[tuple[str, int], Mapping[str, Doubles]], users: Array, **labels: str
) -> pl.DataFrame:
    """The paired tests of each metric and k, after columns of these labels."""
    return pl.concat(
        paired_tests(values, users).select(
            *(pl.lit(label).alias(name) for name, label in labels.items()),
            pl.lit(metric).alias("metric"),
            pl.lit(k, pl.Int64).alias("k"),
            pl.all(),
        )
        for (metric, k), values in sorted(scores.items())
    )


def interval(values: Doubles, users: Array) -> Interval:
    """Every metric lies between 0 and 1, and so does its interval."""
    mean, low, high, _, count = estimate(values, users)
    return mean, low and max(low, 0.0), high and min(high, 1.0), count
