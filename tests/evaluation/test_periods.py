"""The protocol `periods`, against literal loops and SciPy's t-test."""

from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_rel

import driftrec as dr
from driftrec.models.eupd_ctf import CTFSettings
from tests.conformance import logs
from tests.models.toy import Toy

MODELS = {"own": Toy(), "crowd": Toy(own=0)}
CUTS = [datetime(*month, 1, tzinfo=UTC) for month in ((2024, 2), (2024, 8), (2025, 2))]


@pytest.fixture(scope="module")
def log():
    """From 2024-01-01 to 2025-02-18, so half-years end with February and August."""
    random = np.random.default_rng(1)
    days = np.append(random.integers(0, 415, 500), [0, 414])
    users = random.integers(0, 4 + days // 20)
    items = (users + random.geometric(0.25, len(days))) % 17
    rows = zip(users.tolist(), items.tolist(), days.tolist(), strict=True)
    return logs.events((f"u{user}", f"i{item}", day) for user, item, day in rows)


@pytest.fixture(scope="module")
def result(log):
    return dr.evaluate(log, MODELS, "periods", period="6mo", k=[3, 1], seen="allow")


def by_hand(log, model, cut, k, most=None):
    """Each tested user's recall and precision; with `most`, of those with so few items."""
    past = log.filter(pl.col("time") < cut)
    month = log.filter(pl.col("time").dt.truncate("1mo") == cut)
    fitted, scores = Toy(own=model.settings.own, horizon="1mo").fit(past), []
    for user in month["user"].unique().sort():
        if most is None or past.filter(user=user)["item"].n_unique() <= most:
            wanted = set(month.filter(user=user)["item"])
            hits = len(wanted & set(fitted.recommend(user, k, seen="allow")["item"]))
            scores.append((hits / len(wanted), hits / k))
    return np.array(scores)


def f1_of(scores):
    recall, precision = scores.mean(axis=0)
    return 2 * recall * precision / (recall + precision)


def test_the_last_month_of_each_half_year_is_tested(result):
    assert result["cuts"]["cut"].unique().sort().to_list() == CUTS
    assert "The last 1mo of each period of 6mo" in result.design
    assert "3 splits" in result.verdict


@pytest.mark.parametrize(("users", "most"), [("all", None), ("cold users", 5)])
def test_f1_comes_from_each_splits_mean_recall_and_precision(log, result, users, most):
    splits = [by_hand(log, Toy(), cut, 3, most) for cut in CUTS]
    wanted = {
        "f1": np.mean(list(map(f1_of, splits))),
        "recall": np.mean([scores[:, 0].mean() for scores in splits]),
        "precision": np.mean([scores[:, 1].mean() for scores in splits]),
    }
    found = result["metrics"].filter(slice=users, k=3, model="own")
    assert dict(found.select("metric", "value").rows()) == pytest.approx(wanted)
    each = result["splits"].filter(slice=users, k=3, model="own", metric="f1")
    assert each["value"].to_list() == pytest.approx(list(map(f1_of, splits)))
    assert each["users"].to_list() == list(map(len, splits))


def test_the_tests_over_splits_and_over_users_are_paired_t_tests(log, result):
    own, crowd = ([by_hand(log, model, cut, 3) for cut in CUTS] for model in MODELS.values())
    tests = result["tests"].filter(slice="all", k=3)
    over_splits = ttest_rel(list(map(f1_of, own)), list(map(f1_of, crowd))).pvalue
    assert tests.filter(metric="f1", over="splits")["p"].item() == pytest.approx(over_splits)
    assert set(tests.filter(over="users")["metric"]) == {"recall", "precision"}
    last = dr.evaluate(log, MODELS, "periods", period="6mo", k=3, seen="allow", cuts=1)["tests"]
    over_users = last.filter(slice="all", metric="recall", over="users")["p"].item()
    assert over_users == pytest.approx(ttest_rel(own[-1][:, 0], crowd[-1][:, 0]).pvalue)


def test_every_fit_gets_one_grid_all_attributes_and_nothing_from_the_test(log, monkeypatch):
    class Gridded(Toy):
        settings_type = type("S", (CTFSettings,), {"own": 1.0, "__annotations__": {"own": float}})

        def _fit(self, past, executor):
            fits.append((self.settings, past.time.max(), len(self.ledger.user_attributes.table)))
            super()._fit(past, executor)

    fits, people = [], log.select(pl.col("user").unique(), age=30)
    dr.evaluate(log, Gridded(), "periods", users=people, period="6mo")
    for (settings, last, described), cut in zip(fits, CUTS, strict=True):
        assert (settings.period, settings.horizon) == ("6mo", "1mo")
        assert settings.grid_end.startswith("2025-03-01T00:00")
        assert last < cut.timestamp() * 1e6
        assert described == len(people)


def test_a_clock_of_period_numbers(log):
    numbered = log.with_columns(time=(pl.col("time") - logs.START).dt.total_days() // 35)
    result = dr.evaluate(numbered, Toy(), "periods", period=4)
    assert result["cuts"]["cut"].to_list() == [3, 7, 11]


def test_a_search_ends_before_the_first_cut(log):
    result = dr.evaluate(log, Toy(), "periods", period="6mo", cuts=1, seen="allow", search=True)
    assert result["search"].filter("chosen")["settings"].item() == "own=10.0"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metric": "ndcg"}, "has recall, precision, f1"),
        ({"cuts": 0}, "from 1 up"),
        ({"cuts": ["2024-05-01"]}, "from 1 up"),
        ({"period": "1mo", "horizon": "2mo"}, "does not fit"),
        ({"period": 3}, "needs a unit"),
        ({"period": "20y"}, "No period of 20y has events both"),
        ({"seen": "yes"}, "auto, allow or exclude"),
    ],
)
def test_bad_options_are_refused(log, options, words):
    with pytest.raises(dr.InputError, match=words):
        dr.evaluate(log, Toy(), "periods", **options)


def test_movielens_gets_the_papers_six_splits(data_path):
    log = dr.load_dataset("ml-1m", data_path("ml-1m.zip"), items="genres")
    cuts = dr.evaluate(log, Toy(), "periods", period="6mo", k=3, seen="allow", cold=0)["cuts"]
    months = cuts["cut"].dt.strftime("%Y-%m").to_list()
    assert months == ["2000-08", "2001-02", "2001-08", "2002-02", "2002-08", "2003-02"]
    assert cuts.select("users", "cold_users").row(0) == (1310, 1101)


def test_a_split_with_nothing_to_test_gives_way_to_an_earlier_one():
    rows = [
        ("ann", f"i{time}", time, 1 if time in (17, 19) else 5 - time % 2) for time in range(20)
    ]
    log = pl.DataFrame(rows, ["user", "item", "time", "rating"], orient="row")
    result = dr.evaluate(log, Toy(), "periods", period=2, cuts=4)
    assert "4 splits, cut from period 9 to period 15" in result.design
