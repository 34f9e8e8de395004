"""From the predicted ratings of several models to metrics, intervals and tests."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self, cast

import numpy as np
import polars as pl

from driftrec.backtest.ratings import log_likelihoods, order_metrics, reliability
from driftrec.data.log import EventLog
from driftrec.errors import InputError
from driftrec.evaluation.significance import estimate, paired_tests, ranked, verdict
from driftrec.kernels.arrays import Array, Codes, Doubles, Longs, Mask
from driftrec.models.ratings import chances_of

_COUNTS_FROM = (0, 1, 2, 5, 10, 20, 50, 100, 200)
_STRETCHES = 20
_ERRORS = dict.fromkeys(("rmse", "mae", "log_likelihood", "calibration"), pl.Float64)


@dataclass(frozen=True)
class Exam:
    """Models predict `asked`, in time order. Its `tested` rows decide, and `past` is the rest."""

    past: EventLog
    asked: EventLog
    tested: Mask
    by_user: Longs
    by_item: Longs
    """How many ratings of that user and of that item a model has had, for each one asked."""
    least_liked: float

    @property
    def ratings(self) -> Doubles:
        return cast(Doubles, self.asked.rating)

    @cached_property
    def liked(self) -> Mask:
        return self.ratings >= self.least_liked - 1e-6 * abs(self.least_liked)  # float32 ratings


@dataclass(frozen=True)
class Answers:
    """One model's predictions. Without level probabilities, `likelihood` and `liking` are None."""

    exam: Exam
    rating: Doubles
    likelihood: Doubles | None
    liking: Doubles | None
    seconds: float

    @classmethod
    def of(cls, exam: Exam, predicted: pl.DataFrame, seconds: float) -> Self:
        rating = predicted["rating"].to_numpy().astype(float)
        if not np.isfinite(rating).all():
            raise InputError("Some predicted ratings are not finite. Try other settings.")
        chances = chances_of(predicted, exam.ratings, exam.least_liked)
        if chances is None:
            return cls(exam, rating, None, None, seconds)
        return cls(exam, rating, log_likelihoods(chances[0]), chances[1], seconds)

    def errors(self, rows: Array | slice) -> dict[str, float | None]:
        truth = self.exam.ratings[rows]
        misses, found = self.rating[rows] - truth, dict.fromkeys(_ERRORS)
        found |= {"rmse": math.sqrt(np.square(misses).mean()), "mae": abs(misses).mean()}
        if self.likelihood is not None and self.liking is not None:
            found["log_likelihood"] = self.likelihood[rows].mean()
            found["calibration"] = reliability(self.liking[rows], self.exam.liked[rows]).error
        return found


@dataclass(frozen=True)
class RatingBoard:
    """The verdict is by RMSE over the tested ratings."""

    exam: Exam
    answers: Mapping[str, Answers]
    ks: list[int]

    def verdict(self) -> str:
        return verdict("RMSE", self._squares, self._users, lower_wins=True, shown=math.sqrt)

    def tables(self) -> dict[str, pl.DataFrame]:
        return {
            "summary": self._summary(),
            "order": self._order(),
            "user_history": self._by_history(self.exam.by_user),
            "item_history": self._by_history(self.exam.by_item),
            "along": self._along(),
            "calibration": self._calibration(),
            "tests": self._tests(),
        }

    @cached_property
    def _users(self) -> Codes:
        return self.exam.asked.user[self.exam.tested]

    @cached_property
    def _truth(self) -> Doubles:
        return self.exam.ratings[self.exam.tested]

    @cached_property
    def _squares(self) -> dict[str, Doubles]:
        tested = self.exam.tested
        return {k: np.square(a.rating[tested] - self._truth) for k, a in self.answers.items()}

    @cached_property
    def _best_first(self) -> dict[str, Answers]:
        return {label: self.answers[label] for label in ranked(self._squares, lower_wins=True)}

    @cached_property
    def orderings(self) -> dict[str, tuple[Codes, dict[str, Doubles]]]:
        """For each model: the tested users, and the precision, nDCG and MRR of each."""
        gains = self._truth - min(self.exam.ratings.min(), 0)
        liked, tested = self.exam.liked[self.exam.tested], self.exam.tested
        return {
            label: order_metrics(self._users, answers.rating[tested], gains, liked, self.ks)
            for label, answers in self._best_first.items()
        }

    def _errors(self, parts: Iterable[tuple[Mapping[str, object], Array]]) -> pl.DataFrame:
        """A row for each model in each part that has ratings. A part is its labels and its rows."""
        rows = [
            {**labels, "model": label, "ratings": len(places), **answers.errors(places)}
            for labels, places in parts
            if len(places)
            for label, answers in self._best_first.items()
        ]
        return pl.DataFrame(rows, schema_overrides=_ERRORS, infer_schema_length=None)

    def _summary(self) -> pl.DataFrame:
        means = [estimate(self._squares[label], self._users) for label in self._best_first]
        low, high = (
            pl.Series(end, [getattr(mean, end) for mean in means], pl.Float64).clip(0).sqrt()
            for end in ("low", "high")
        )
        seconds = pl.Series("fit_s", [answers.seconds for answers in self._best_first.values()])
        errors = self._errors([({}, np.flatnonzero(self.exam.tested))])
        return errors.select("model", "rmse", low, high, *list(_ERRORS)[1:], seconds)

    def _order(self) -> pl.DataFrame:
        return pl.DataFrame(
            {"model": label, **{metric: values.mean() for metric, values in scores.items()}}
            for label, (_, scores) in self.orderings.items()
        )

    def _by_history(self, counts: Longs) -> pl.DataFrame:
        bands = np.where(self.exam.tested, np.searchsorted(_COUNTS_FROM, counts, "right") - 1, -1)
        mosts = [*(least - 1 for least in _COUNTS_FROM[1:]), None]
        return self._errors(
            ({"least": least, "most": most}, np.flatnonzero(bands == band))
            for band, (least, most) in enumerate(zip(_COUNTS_FROM, mosts, strict=True))
        )

    def _along(self) -> pl.DataFrame:
        asked = self.exam.asked
        borders = np.unique(np.linspace(0, len(asked), _STRETCHES + 1).astype(int)).tolist()
        return self._errors(
            ({"until": end, "time": asked.clock.moment(asked.time[end - 1])}, np.arange(start, end))
            for start, end in pairwise(borders)
        )

    def _calibration(self) -> pl.DataFrame:
        liked = self.exam.liked[self.exam.tested]
        rows = [
            (label, *row)
            for label, answers in self._best_first.items()
            if answers.liking is not None
            for row in zip(*reliability(answers.liking[self.exam.tested], liked), strict=True)
        ]
        kinds = {"model": str, "from": float, "ratings": int, "predicted": float, "observed": float}
        return pl.DataFrame(rows, kinds, orient="row")

    def _tests(self) -> pl.DataFrame:
        tested, users = self.exam.tested, self._users
        likelihoods = {
            label: answers.likelihood[tested]
            for label, answers in self.answers.items()
            if answers.likelihood is not None
        }
        sizes = {label: np.sqrt(squares) for label, squares in self._squares.items()}
        tests = {
            "mse": paired_tests(self._squares, users, lower_wins=True),
            "mae": paired_tests(sizes, users, lower_wins=True),
            "log_likelihood": paired_tests(likelihoods, users),
        }
        people, metrics = next(iter(self.orderings.values()))
        for metric in metrics:
            scores = {label: own[metric] for label, (_, own) in self.orderings.items()}
            tests[metric] = paired_tests(scores, people)
        return pl.concat(t.select(pl.lit(m).alias("metric"), pl.all()) for m, t in tests.items())
