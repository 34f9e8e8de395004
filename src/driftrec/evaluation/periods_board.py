"""The scores of the protocol `periods`: means over users in each split, and then over splits."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from driftrec.backtest.ranking import METRICS
from driftrec.evaluation.scoreboard import (
    ALL,
    METRIC_COLUMNS,
    Cases,
    Interval,
    Scoreboard,
    interval,
    tests_of,
)
from driftrec.evaluation.significance import ranked, verdict
from driftrec.kernels.arrays import Doubles, Longs

MEASURES = ("recall", "precision", "f1")


class Splits(NamedTuple):
    """The splits in which a slice has users, how many, and each model's score in each."""

    trial: Longs
    users: Longs
    scores: dict[tuple[str, int], dict[str, Doubles]]

    @classmethod
    def of(cls, cases: Cases) -> "Splits":
        """A split's F1 comes from its mean recall and its mean precision."""
        trial, place, users = np.unique(cases.trial, return_inverse=True, return_counts=True)
        scores: dict[tuple[str, int], dict[str, Doubles]] = {
            key: {label: np.bincount(place, own) / users for label, own in values.items()}
            for key, values in _of_users(cases).items()
        }
        for k in {k for _, k in scores}:
            recalls, precisions = scores["recall", k], scores["precision", k]
            scores["f1", k] = {label: _f1(recalls[label], precisions[label]) for label in recalls}
        return cls(trial, users, dict(sorted(scores.items())))


class PeriodsBoard(Scoreboard):
    """Every split weighs the same, however many users it has."""

    def verdict(self) -> str:
        name, splits = f"{METRICS[self.metric]}@{self.ks[0]}", self._splits[ALL]
        sentence = verdict(name, self._means, splits.trial, unit="split")
        return sentence + self._firsts(self._means, "splits")

    def tables(self) -> dict[str, pl.DataFrame]:
        return super().tables() | {"splits": self._each_split()}

    @cached_property
    def metrics(self) -> pl.DataFrame:
        people = {name: len(np.unique(cases.user)) for name, cases in self.slices.items()}
        rows = [
            (name, metric, k, label, *interval(scores[label], splits.trial)[:3], people[name])
            for name, splits in self._splits.items()
            for (metric, k), scores in splits.scores.items()
            for label in self._order
        ]
        return pl.DataFrame(rows, METRIC_COLUMNS, orient="row")

    @cached_property
    def _splits(self) -> dict[str, Splits]:
        return {name: Splits.of(cases) for name, cases in self.slices.items()}

    @property
    def _means(self) -> dict[str, Doubles]:
        return self._splits[ALL].scores[self.metric, self.ks[0]]

    @cached_property
    def _order(self) -> list[str]:
        return ranked(self._means)

    def _in_trial(self, number: int, label: str) -> Interval:
        own = super()._in_trial(number, label)
        return (self._means[label][number], None, None, own[3]) if self.metric == "f1" else own

    def _tests(self) -> pl.DataFrame:
        tests = []
        for name, cases in self.slices.items():
            splits = self._splits[name]
            tests.append(tests_of(splits.scores, splits.trial, slice=name, over="splits"))
            tests.append(tests_of(_of_users(cases), cases.user, slice=name, over="users"))
        return pl.concat(tests)

    def _each_split(self) -> pl.DataFrame:
        cuts = self.trials[0].past.clock.series(np.array([t.window.cut for t in self.trials]))
        return pl.concat(
            pl.DataFrame({"cut": cuts[splits.trial], "slice": name, "metric": metric}).with_columns(
                k=pl.lit(k, pl.Int64), model=pl.lit(label), value=scores[label], users=splits.users
            )
            for name, splits in self._splits.items()
            for (metric, k), scores in splits.scores.items()
            for label in self._order
        )


def _of_users(cases: Cases) -> dict[tuple[str, int], dict[str, Doubles]]:
    return {key: scores for key, scores in cases.scores.items() if key[0] in MEASURES[:2]}


def _f1(recall: Doubles, precision: Doubles) -> Doubles:
    total = recall + precision
    f1: Doubles = 2 * recall * precision / np.where(total > 0, total, 1)
    return f1
