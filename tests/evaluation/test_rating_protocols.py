import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftrec as dr
from driftrec.models.base import Model
from driftrec.models.item_mean import ItemMean
from driftrec.models.settings import Settings

PROTOCOLS = pytest.mark.parametrize("protocol", ["stream", "random", "ordered"])


class Mean(Model[Settings]):
    """Predicts a number and no levels, cannot learn on, and notes what it is shown."""

    name, summary, settings_type = "mean", "The mean of all ratings.", Settings
    fitted = asked = None

    def _fit(self, log, executor):
        self.mean, Mean.fitted = log.rating.mean(), log.time

    def _predict(self, users, items, times):
        Mean.asked = times
        return {"rating": np.full(len(users), self.mean)}

    _scores = _state = _restore = None


@pytest.fixture(scope="module")
def log():
    """One rating a period. Items differ, and the first twenty never come back."""
    random = np.random.default_rng(0)
    item = np.concatenate([np.arange(100, 120), random.integers(0, 30, 980)])
    rating = 1 + random.binomial(4, (item % 10 + 0.5) / 10)
    user = random.integers(0, 40, 1000)
    return pl.DataFrame({"user": user, "item": item, "time": np.arange(1000), "rating": rating})


def test_stream_scores_the_end_of_a_literal_loop(log):
    model, rows = ItemMean(horizon="1"), []
    for user, item, time, rating in log.iter_rows():
        rows.append(model.predict_one(user, item, time) - rating)
        model.learn_one(user, item, time, rating)
    result = dr.evaluate(log.reverse(), "item-mean", "stream")
    summary, misses = result["summary"].row(0, named=True), np.array(rows)
    assert summary["rmse"] == pytest.approx(np.sqrt(np.mean(misses[800:] ** 2)))
    assert summary["mae"] == pytest.approx(abs(misses[800:]).mean())
    assert summary["low"] < summary["rmse"] < summary["high"]
    assert result["along"]["mae"].to_list() == pytest.approx(abs(misses).reshape(20, -1).mean(1))
    before = log.select(pl.int_range(pl.len()).over("user"))[800:].to_series()
    band = result["user_history"].filter(least=10).row(0, named=True)
    assert band["mae"] == pytest.approx(abs(misses[800:][before.is_between(10, 19)]).mean())


def test_ordered_scores_the_level_probabilities_of_a_fit_on_the_past(log):
    predicted = ItemMean().fit(log[:800]).predict(log[800:])
    chances = predicted.select("^p_.*$").to_numpy()[np.arange(200), log["rating"][800:] - 1]
    result = dr.evaluate(log, "item-mean", "ordered", liked=5)
    assert result["summary"]["log_likelihood"][0] == pytest.approx(np.log(chances).mean())
    table = result["calibration"]
    assert table["predicted"].dot(table["ratings"]) == pytest.approx(predicted["p_5"].sum())
    assert table["observed"].dot(table["ratings"]) == pytest.approx(
        (log[800:]["rating"] == 5).sum()
    )


@pytest.mark.parametrize("protocol", ["random", "ordered"])
def test_a_split_shows_no_tested_rating_and_needs_no_levels(log, protocol):
    result = dr.evaluate(log, [Mean(), "item-mean"], protocol, test_share=0.3)
    assert sorted([*Mean.fitted, *Mean.asked]) == list(range(1000))
    assert len(Mean.asked) == 300
    assert (Mean.fitted.max() < Mean.asked.min()) == (protocol == "ordered")
    assert result.verdict.startswith("item-mean wins")
    assert result["summary"]["log_likelihood"].is_null().to_list() == [False, True]
    assert result["order"]["ndcg@5"][0] > result["order"]["ndcg@5"][1]
    assert result["item_history"].filter(model="mean")["ratings"].sum() == 300


def test_ratings_at_the_cut_are_tested(log):
    dr.evaluate(log.with_columns(pl.col("time") // 300), Mean(), "ordered")
    assert (set(Mean.fitted), set(Mean.asked)) == ({0, 1}, {2, 3})


def test_the_seed_chooses_the_random_split(log):
    first, again, other = (dr.evaluate(log, Mean(), "random", seed=s)["order"] for s in (1, 1, 2))
    assert_frame_equal(first, again)
    assert not first.equals(other)


@PROTOCOLS
def test_a_stray_among_the_tested_ratings_is_named(log, protocol):
    log = log.with_columns(rating=pl.when(time=990).then(7).otherwise("rating"))
    with pytest.raises(dr.InputError, match="The rating 7 lies beyond the rest"):
        dr.evaluate(log, "item-mean", protocol)
    assert "from 4 up" in dr.evaluate(log, ItemMean(scale="1..7"), protocol, liked=4).design


@pytest.mark.parametrize("protocol", ["rolling", "ordered"])
def test_liked_beyond_the_ratings_does_not_pass_in_silence(log, protocol, caplog):
    with pytest.raises(dr.InputError, match="liked cannot be 6, since the highest rating is 5"):
        dr.evaluate(log, "item-mean", protocol, liked=6)
    dr.evaluate(log, "item-mean", protocol, liked=0)
    assert "so every rating counts" in caplog.text


def test_a_split_takes_ratings_on_no_scale(log):
    noisy = log.with_columns(pl.col("rating") + np.random.default_rng(0).normal(size=1000))
    assert dr.evaluate(noisy, Mean(), "random")["summary"]["rmse"][0] > 1


@pytest.mark.parametrize("protocol", ["stream", "ordered"])
def test_a_search_never_sees_the_test(log, protocol):
    edited = log.with_columns(rating=pl.when(pl.col("time") < 800).then("rating").otherwise(1))
    search = {"smoothing": [1, 1000]}
    tables = [dr.evaluate(x, "item-mean", protocol, search=search)["search"] for x in (log, edited)]
    assert_frame_equal(*tables)
    assert tables[0]["settings"][-1] == "smoothing=1000.0"


@PROTOCOLS
def test_the_default_field_prints(log, protocol):
    result = dr.evaluate(log, protocol=protocol)
    assert set(result["summary"]["model"]) == {"rt", "item-mean"}
    assert "A rating is a liking from 4 up" in repr(result)
    assert {"mse", "log_likelihood", "mrr"} < set(result["tests"]["metric"])


@PROTOCOLS
def test_what_cannot_be_tested_is_refused(log, protocol):
    with pytest.raises(dr.InputError, match="needs ratings"):
        dr.evaluate(log.drop("rating"), protocol=protocol)
    with pytest.raises(dr.InputError, match="cannot split the ratings"):
        dr.evaluate(log[:1], protocol=protocol)
    with pytest.raises(dr.InputError, match="test_share"):
        dr.evaluate(log, protocol=protocol, test_share=20)
    with pytest.raises(dr.UnsupportedError, match="popular cannot predict"):
        dr.evaluate(log, "popular", protocol)


def test_stream_refuses_a_model_that_cannot_learn_on(log):
    with pytest.raises(dr.UnsupportedError, match="event by event"):
        dr.evaluate(log, Mean(), "stream")


@pytest.mark.parametrize("search", [False, {"seed": [1, 2]}])
def test_predictions_that_are_not_finite_are_refused(log, search):
    class Broken(Mean):
        def _fit(self, log, executor):
            self.mean = np.nan if self.settings.seed == 0 else 3

    with pytest.raises(dr.InputError, match="mean: Some predicted ratings are not finite"):
        dr.evaluate(log, [Broken(), "item-mean"], "ordered", search=search)
