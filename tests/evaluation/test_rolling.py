"""The protocol `rolling`, mostly on toys whose lists can be worked out by hand."""

import time
from datetime import UTC, datetime

import numba
import numpy as np
import polars as pl
import pytest

import driftrec as dr
from driftrec.evaluation.entrants import timed_fit
from driftrec.evaluation.search import candidates
from tests.conformance import logs
from tests.conformance.subject import assert_same
from tests.models.toy import Flat, Toy

CUT = {"cuts": [logs.day(10)], "horizon": "5d"}
PAST = [("ann", "a", 0), ("ann", "a", 1), ("ann", "b", 2), ("bob", "b", 3), ("bob", "c", 9)]
TEST = [("ann", "a", 10), ("ann", "c", 11), ("bob", "new", 12), ("eve", "c", 14), ("bob", "a", 15)]


def value(result, slice_, metric, k=2):
    return result["metrics"].filter(slice=slice_, metric=metric, k=k).row(0, named=True)["value"]


def test_a_log_worked_by_hand():
    """At k = 2, ann gets a and b, bob gets b and c, and eve, who is new, gets c and b."""
    result = dr.evaluate(logs.events(PAST + TEST), Toy(), k=[2, 3], seen="allow", **CUT)
    second = 1 / np.log2(3)
    scores = dict(result["users"].select("user", "ndcg@2").rows())
    assert scores == pytest.approx({"ann": 1 / (1 + second), "bob": 0, "eve": 1})
    assert result["users"].filter("cold")["user"].to_list() == ["eve"]
    recalls = {name: value(result, name, "recall") for name in result["metrics"]["slice"].unique()}
    assert recalls == pytest.approx(
        {"all": 0.5, "warm users": 0.25, "cold users": 1, "repeated items": 1, "new items": 1 / 3}
    )
    assert value(result, "all", "recall", 3) == pytest.approx(2 / 3)
    summary = result["summary"].row(0, named=True)
    assert (summary["precision"], summary["mrr"]) == pytest.approx((1 / 3, 2 / 3))
    assert summary["coverage"] == 1


def test_excluded_repeats_are_neither_listed_nor_asked_for():
    result = dr.evaluate(logs.events(PAST + TEST), Toy(), k=2, seen="exclude", **CUT)
    assert result["users"].filter(user="ann")["ndcg@2"].item() == 1
    assert set(result["slices"]["slice"]) == {"warm users", "cold users"}


def test_whether_people_repeat_is_decided_from_the_past_alone():
    once = [row for row in PAST if row != ("ann", "a", 1)]
    again = [(user, item, 11) for user, item, _ in once]
    assert "are left out" in dr.evaluate(logs.events(once + again + TEST), Toy(), **CUT).design
    assert "count too" in dr.evaluate(logs.events(PAST + TEST), Toy(), **CUT).design


def test_a_low_rating_is_not_something_to_list():
    stars = pl.Series([1, 2, 3, 4, 5, 3, None, 10, 2, 5])
    log = logs.events(PAST + TEST).with_columns(rating=stars)
    result = dr.evaluate(log, Toy(), **CUT)
    assert "counts from 4 up" in result.design  # the 10 is in the test, and sets no scale
    assert result["users"]["user"].to_list() == ["ann", "bob"]
    assert len(dr.evaluate(log, Toy(), liked=2, **CUT)["users"]) == 3
    assert len(dr.evaluate(log.with_columns(rating=1), Toy(), **CUT)["users"]) == 3


def test_a_new_user_brings_attributes_to_the_question_and_not_to_the_fit(fits):
    log = logs.events(PAST + TEST)
    items = pl.DataFrame({"item": ["a", "new"], "title": ["A", "New"]})
    for age, score in ((70, 1), (20, 0)):
        users = pl.DataFrame({"user": ["ann", "eve"], "age": [30, age]})
        result = dr.evaluate(log, Toy(), users=users, items=items, k=1, **CUT)
        assert value(result, "cold users", "recall", 1) == score
    past = fits[0][1]
    assert (list(past.user_attributes.ids), list(past.item_attributes.ids)) == (["ann"], ["a"])
    assert (past.users.texts, past.items.texts) == (["ann", "bob"], ["a", "b", "c"])


def test_models_get_the_horizon_and_the_seed_and_stay_unfitted(fits):
    models = [Toy(), Toy(horizon="1d", seed=3)]
    result = dr.evaluate(logs.shop(), models, cuts=1, horizon="1w", seed=7)
    assert [(m.settings.horizon, m.settings.seed) for m, _ in fits] == [("1w", 7), ("1d", 3)]
    assert list(result["summary"]["model"]) == ["toy", "toy(seed=3, horizon=1d)"]
    assert not any(hasattr(model, "ledger") for model in models)


def test_stray_dates_move_nothing(caplog):
    strays = [datetime(year, 1, 1, tzinfo=UTC) for year in (1970, 2099)]
    dirty = pl.concat([logs.shop(), logs.shop().head(2).with_columns(time=pl.Series(strays))])
    assert_same(dr.evaluate(dirty, Toy())["metrics"], dr.evaluate(logs.shop(), Toy())["metrics"])
    assert "Left out 2 events" in caplog.text


def test_a_model_whose_scores_are_all_equal_does_not_score_well():
    result = dr.evaluate(logs.shop(users=60, items=300, size=6000), [Flat(), Toy()])
    assert result.verdict.startswith("toy wins")
    assert result.verdict.endswith("toy is first at 3 of 3 cuts.")
    assert result["summary"].filter(model="flat")["precision"].item() < 0.05


def test_a_short_log_gets_fewer_cuts_and_says_so(caplog):
    periods = logs.small().with_columns(time=pl.Series([1, 1, 1, 1, 1, 1, 2, 2, 2]))
    result = dr.evaluate(periods, [Toy(), Flat()], cuts=4)
    assert "Only 1 of the 4 cuts" in caplog.text
    assert "one cut, at period 2" in result.design
    assert "wins" not in result.verdict
    assert str(result).startswith(result.verdict)


def test_the_search_sees_only_what_comes_before_the_test(fits):
    result = dr.evaluate(logs.shop(), Toy(own=-5), cuts=2, horizon="1w", search={"own": [0, 10]})
    assert result["search"].filter("chosen")["settings"].to_list() == ["own=10.0"]
    assert set(result["search"]["settings"]) == {"own=-5.0", "own=0.0", "own=10.0"}
    assert [model.settings.own for model, _ in fits[-2:]] == [10, 10]
    edited = pl.when(pl.col("time") >= logs.day(42)).then(pl.lit("i70")).otherwise("item")
    other = logs.shop().with_columns(item=edited)
    again = dr.evaluate(other, Toy(own=-5), cuts=2, horizon="1w", search={"own": [0, 10]})
    assert_same(again["search"], result["search"])


def test_a_search_without_values_uses_each_models_own_space():
    models = {"free": Toy(), "fixed": Toy(own=3), "flat": Flat()}
    searched = dr.evaluate(logs.shop(), models, search=True)["search"]
    assert set(searched.select("model", "settings").rows()) == {
        ("free", "own=10.0"),
        ("free", "own=-1.0"),
    }
    searched = dr.evaluate(logs.shop(), models, search={"fixed": {"own": 4}})["search"]
    assert set(searched["model"]) == {"fixed"}


def test_fit_time_leaves_out_compiling(monkeypatch):
    monkeypatch.setattr(Flat, "_fit", lambda *_: numba.njit(lambda n: n + 1)(1))
    model, log = Flat(), dr.read_events(logs.small())
    start = time.perf_counter()
    clock = iter([0.0, 100.0])  # a fit of 100 s by the wall, of which Numba reports its share
    monkeypatch.setattr("driftrec.evaluation.entrants.perf_counter", lambda: next(clock))
    assert 0 < 100 - timed_fit(model, log) <= time.perf_counter() - start


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "kfold"}, "no protocol 'kfold'"),
        ({"folds": 3}, "no option 'folds'"),
        ({"models": []}, "at least one model"),
        ({"models": [3]}, "neither a model"),
        ({"k": 0}, "k must be"),
        ({"k": "ten"}, "k must be"),
        ({"metric": "auc"}, "no metric 'auc'"),
        ({"seen": "no"}, "auto, allow or exclude"),
        ({"liked": 4}, "no ratings"),
        ({"cuts": 0}, "at least 1"),
        ({"cuts": ["2030-01-01"]}, "runs from 2024-01-01 to 2024-02-25"),
        ({"horizon": "1y"}, "leaves no past"),
        ({"horizon": 3}, "needs a unit"),
        ({"search": {"rank": [1]}}, "'rank' is not a setting of toy"),
        ({"search": {"own": ["much"]}}, "own of toy cannot be 'much'"),
        ({"search": {"own": range(40), "seed": range(40)}}, "1,600 combinations"),
        ({"search": True, "cuts": ["2024-01-02"]}, "no room to search"),
        ({"models": "item-mean"}, "item-mean, on the events before 2024-02.*needs ratings"),
        ({"log": logs.small().with_columns(time=logs.START)}, "cannot be cut"),
        ({"log": logs.events(PAST[:2]), "seen": "exclude"}, "Nothing after the cuts"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(dr.InputError, match=message):
        dr.evaluate(**{"log": logs.shop(), "models": Toy()} | options)


def test_by_default_drift_meets_recent_and_popular():
    result = dr.evaluate(dr.simulate(6000, ratings=False))
    assert set(result["summary"]["model"]) == {"drift", "recent", "popular"}
    assert result["summary"]["model"][-1] == "popular"
    assert set(result["metrics"]["k"]) == {5, 10, 20}


def test_a_setting_given_at_its_default_is_kept(fits):
    log = logs.events(PAST + TEST)
    result = dr.evaluate(log, [Toy(seed=0), Toy()], seed=1, **CUT)
    assert [model.settings.seed for model, _ in fits] == [0, 1]
    assert set(result["summary"]["model"]) == {"toy(seed=0)", "toy"}
    assert set(candidates({"tf": dr.TF(rank=20)}, True).get("tf", ())) == set(
        candidates({"tf": dr.TF(rank=7)}, True).get("tf", ())
    )


def test_a_fitted_model_still_gets_the_shared_settings(fits):
    log = logs.events(PAST + TEST)
    dr.evaluate(log, Toy().fit(log), seed=1, **CUT)
    assert (fits[-1][0].settings.seed, fits[-1][0].settings.horizon) == (1, "5d")


def test_ratings_that_begin_after_the_cut_still_set_what_is_liked():
    ratings = pl.Series([None] * len(PAST) + [5, 4, 1, 1, 5])
    result = dr.evaluate(logs.events(PAST + TEST).with_columns(rating=ratings), Toy(), **CUT)
    assert "from 4 up" in result.design
    assert result["users"]["user"].to_list() == ["ann"]
