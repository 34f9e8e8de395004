"""The comparison models against the plainest baselines on MovieLens-100K, at default settings.

python -m benchmarks.comparison_quality [ratings] [lists]

Every tested event lies in the last fifth of the log. The defaults were chosen without it.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

import driftrec as dr
from benchmarks.common import print_table
from benchmarks.comparison import Row, movies, rmse
from driftrec.backtest.cuts import Truth, Window
from driftrec.backtest.ranking import ranking_metrics
from driftrec.data.clock import DAY
from driftrec.data.log import EventLog
from driftrec.evaluation.trial import Trial
from driftrec.models.factors import FactorModel
from driftrec.models.settings import Settings
from driftrec.progress import quiet

RATERS = ("item-mean", "timesvd++", "btmf", "srec", "rrn")
RANKERS = ("tf", "tcars", "deeprec", "gru4rec")


class AllTime(FactorModel[Settings]):
    name, summary, settings_type = "all-time", "The items with the most events.", Settings

    def _fit(self, log, executor):
        self._keep(np.ones((len(log.users), 1)), np.bincount(log.item)[:, None], {})

    def _cold_scores(self, at):
        return self._scores(np.zeros(1, np.int32), at)[0]


def last_fifth(log: EventLog) -> np.ndarray:
    return np.arange(len(log)) >= len(log) * 4 // 5


def rating_errors(log: EventLog, model: dr.Model) -> Row:
    """RMSE on a random half of the last fifth, and on all of it with none of it learned."""
    scattered = last_fifth(log) & (np.random.default_rng(0).random(len(log)) < 0.5)
    row: Row = {"model": model.name}
    for name, tested in (("scattered", scattered), ("future", last_fifth(log))):
        test = log.take(tested)
        predicted = model.fit(log.take(~tested)).predict(test)
        row[name] = rmse(predicted["rating"], test.rating)
    warm = ~predicted["cold"].to_numpy()
    return row | {"future, known pairs": rmse(predicted["rating"].filter(warm), test.rating[warm])}


def next_ten(log: EventLog, model: dr.Model) -> np.ndarray:
    """Each user's nDCG@10 on their last ten events, of those that lie in the last fifth."""
    to_come = pl.len().over("user") - pl.int_range(pl.len()).over("user")
    tested = last_fifth(log) & (log.to_frame().select(to_come).to_series().to_numpy() <= 10)
    past, test = log.take(~tested), log.take(tested)
    truth = Truth.of((past.user, past.item), (test.user, test.item), repeats=False)
    whole = Trial.at(log, Window(int(test.time[0]), int(test.time[-1]) + 1), False, None)
    lists = replace(whole, past=past, truth=truth).run(model, 10).lists
    return ranking_metrics(truth.hits(lists), truth.sizes(), 10)["ndcg"]


def ratings(log: EventLog) -> Iterator[Row]:
    for name in RATERS:
        yield rating_errors(log, dr.create(name))


def lists(log: EventLog) -> Iterator[Row]:
    models = [AllTime(), *map(dr.create, RANKERS)]
    assert log.time[last_fifth(log)][0] < log.time[-1] - 45 * DAY
    tables = dr.evaluate(log, models, cuts=3, horizon="15d", k=10).tables
    for model in models:
        gains = next_ten(log, model)
        everyone = tables["summary"].filter(model=model.name)
        warm = tables["slices"].filter(model=model.name, slice="warm users")
        yield {
            "model": model.name,
            "next ten": f"{gains.mean():.3f} ± {1.96 * gains.std() / len(gains) ** 0.5:.3f}",
            "rolling": _interval(everyone),
            "rolling, known users": _interval(warm),
        }


def _interval(row: pl.DataFrame) -> str:
    return f"{row['ndcg@10'].item():.3f} ± {(row['high'] - row['ndcg@10']).item():.3f}"


def main() -> None:
    log, tables = movies("ml-100k"), {"ratings": (ratings, "RMSE"), "lists": (lists, "nDCG@10")}
    for name in sys.argv[1:] or tables:
        rows, title = tables[name]
        with quiet():
            print_table(rows(log), title)


if __name__ == "__main__":
    main()
