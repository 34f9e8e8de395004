import copy

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftrec as dr
from driftrec.data.clock import SECOND, YEAR
from driftrec.data.datasets import load_dataset
from driftrec.models.file import read_state
from driftrec.models.rt import RT

PLAIN = {"chains": 1, "user_types": 6, "item_types": 4, "event_clock": False}
BOTH = pytest.mark.parametrize("settings", [{}, PLAIN], ids=["default", "plain"])
START = 1_700_000_000


def tastes(events, low=1, step=1, levels=5, users=150, items=60, seed=0):
    """An ordered log, with ties, in which people differ in level and in taste."""
    random = np.random.default_rng(seed)
    user, item = random.integers(0, users, events), random.integers(0, items, events)
    theirs, its = random.normal(size=(users, 2))[user], random.normal(size=(items, 2))[item]
    logit = 0.5 * (theirs[:, 0] + its[:, 0]) + 1.5 * theirs[:, 1] * its[:, 1]
    rating = low + step * random.binomial(levels - 1, 1 / (1 + np.exp(-logit)))
    time = START + 600 * np.sort(random.integers(0, events // 2, events))
    frame = pl.DataFrame({"user": user, "item": item, "time": time, "rating": rating})
    log = dr.read_events(frame.with_columns(pl.from_epoch("time")))
    return log.ordered().to_frame()


def rmse(predicted, log, tail):
    return float(np.sqrt(((predicted["rating"] - log["rating"]) ** 2).tail(tail).mean()))


@BOTH
def test_every_way_through_a_stream_gives_the_same_model(settings, tmp_path):
    log = tastes(1500)
    fitted, updated = RT(**settings).fit(log), RT(**settings).update(log)
    streamed, single, resumed = (RT(**settings) for _ in range(3))
    in_bulk, one_by_one = streamed.predict_then_learn(log)["rating"].to_list(), []
    for user, item, time, rating in log.iter_rows():
        one_by_one.append(single.predict_one(user, item, time))
        single.learn_one(user, item, time, rating)
    for part in (log[:333], log[333:512], log[512:]):
        resumed.update(part).save(tmp_path / "model")
        resumed = dr.load(tmp_path / "model")
    assert one_by_one == in_bulk
    for model in (updated, streamed, single, resumed):
        assert_frame_equal(model.predict(log), fitted.predict(log), check_exact=True)


@pytest.mark.parametrize("chains", [1, 2, 15])
@pytest.mark.parametrize(
    "layout",
    [{}, {"queue": 1, "event_clock": False}, {"user_types": 1, "item_types": 7, "queue": 6}],
)
def test_a_loaded_or_copied_model_learns_on_like_the_live_one(chains, layout, tmp_path):
    log = tastes(900)
    live = RT(chains=chains, **layout).fit(log[:300])
    live.save(tmp_path / "model")
    models = live, dr.load(tmp_path / "model"), copy.deepcopy(live)
    wanted, *found = (model.predict_then_learn(log[300:])["rating"].to_list() for model in models)
    assert found == [wanted, wanted]
    assert all(model.recommend("3").equals(live.recommend("3")) for model in models)


@BOTH
def test_lists_hold_the_predicted_ratings(settings):
    model = RT(**settings).fit(tastes(2000, items=1500))
    listed = model.recommend(["3", "nobody"], k=2000, at="2025-01-01")
    predicted = model.predict(listed.select("user", "item"), at="2025-01-01")
    np.testing.assert_allclose(listed["score"], predicted["rating"], atol=1e-4)


@pytest.mark.parametrize(
    ("low", "step", "levels"), [(1, 1, 5), (0.5, 0.5, 10), (0, 1, 11), (-1, 2, 2), (0, 1, 101)]
)
def test_it_learns_taste_on_any_scale(low, step, levels):
    log, scale = tastes(12_000, low, step, levels), (low, low + step * (levels - 1), step)
    predicted = RT(scale=scale).predict_then_learn(log)
    chances = predicted.select("^p_.*$").to_numpy()
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_allclose(
        chances @ (low + step * np.arange(levels)), predicted["rating"], atol=1e-9
    )
    # Fitted to the very ratings that it is scored on, and blind only to taste.
    mean = pl.col("rating").mean()
    levels_alone = log.select(mean.over("user") + mean.over("item") - mean)
    assert rmse(predicted, log, 3000) < 0.99 * rmse(levels_alone, log, 3000)


def test_it_follows_a_user_who_changes():
    model = RT().fit(tastes(5000))
    for day in range(60):
        model.learn_one("fickle", day, START + 86_400 * (20 + day), 5 if day < 50 else 1)
        if day == 49:
            assert model.predict_one("fickle", "new") > 4
    assert model.predict_one("fickle", "new") < 2.8


def test_the_default_learns_every_parameter():
    before, after = RT().parameters(), RT().fit(tastes(3000)).parameters()
    assert set(after) == {"p", "pi", "omega", "A", "B", "A_step", "B_step"}
    assert not any(np.array_equal(before[name], after[name]) for name in after)


@BOTH
def test_a_century_fades_a_user_and_breaks_nothing(settings):
    log = tastes(2000)
    model = RT(**settings).fit(log)
    far = START + 1000 * YEAR // SECOND
    assert model.predict_one(1, 2) != pytest.approx(model.predict_one(2, 2), abs=0.01)
    assert model.predict_one(1, 2, far) == pytest.approx(model.predict_one(2, 2, far), abs=0.01)
    later = log.with_columns(pl.col("time") + pl.duration(microseconds=100 * YEAR))
    predicted = model.predict_then_learn(later)
    assert predicted["rating"].is_between(1, 5).all()
    assert all(np.isfinite(values).all() for values in model.parameters().values())


@pytest.mark.parametrize("settings", [{}, PLAIN, {"chains": 2, "user_types": 1, "queue": 100}])
def test_a_stubborn_stream_with_weak_priors_stays_finite(settings):
    model = RT(scale="0..100", p_prior=1, rate_prior=1e-3, start_prior=1e-3, memory=100, **settings)
    rating = np.repeat([100, 0, 100, 0], [3000, 1, 999, 1000])
    log = {"user": ["a"] * 5000, "item": ["x"] * 5000, "time": [1] * 5000, "rating": rating}
    predicted = model.predict_then_learn(log)["rating"]
    assert predicted.is_between(0, 100).all()
    assert predicted[2999] > 90 > 10 > predicted[-1]


def test_a_late_rating_counts_as_at_the_latest_time():
    log = tastes(500)
    late, punctual = RT().fit(log), RT().fit(log)
    user, item, time, _ = log.row(-1)
    late.learn_one(user, item, START, 1)
    punctual.learn_one(user, item, time, 1)
    assert late.predict_one(user, item) == punctual.predict_one(user, item)
    assert late.predict_one(user, item) < RT().fit(log).predict_one(user, item)


@BOTH
def test_an_explanation_shows_the_queue_and_changes_nothing(settings):
    log = tastes(2000)
    model = RT(queue=4, **settings).fit(log)
    explanation = model.explain("7", k=3)
    recent = log.filter(user="7").tail(4).select("time", "item", "rating")
    assert_frame_equal(explanation.history.select(recent.columns), recent)
    assert explanation.history["certainty"].is_between(0, 1).all()
    assert model.explain("nobody").history.is_empty()
    assert_frame_equal(
        model.predict_then_learn(log),
        RT(queue=4, **settings).fit(log).predict_then_learn(log),
        check_exact=True,
    )


def test_a_forgotten_user_is_in_no_queue(tmp_path):
    log = tastes(300)
    model, user = RT().fit(log), log["user"][-1]
    code = model.ledger.users.codes[user]

    def learned():
        model.save(tmp_path / "model")
        return read_state(tmp_path / "model")["learned"]

    assert (learned()["items"]["partner"] == code).any()
    model.forget(user)
    assert not (learned()["items"]["partner"] == code).any()
    assert not any(learned()["users"][name][code].any() for name in ("partner", "level", "time"))
    assert not learned()["users"]["latest"][:, code].any()
    assert model.predict_one(user, 1) == model.predict_one("nobody", 1)
    assert model.predict_then_learn(log)["rating"].is_between(1, 5).all()


def test_the_state_does_not_grow_with_events(tmp_path):
    sizes = []
    for events in (3000, 30_000):
        RT(track_seen=False).fit(tastes(events)).save(tmp_path / "model")
        sizes.append((tmp_path / "model").stat().st_size)
    assert sizes[1] == pytest.approx(sizes[0], abs=100)


def test_queues_that_cannot_fit_are_refused_before_anything_changes(monkeypatch):
    monkeypatch.setattr("driftrec.kernels.memory.available_bytes", lambda: 10**7)
    model, log = RT(queue=100), tastes(10_000, items=5000)
    for learn in (model.fit, model.update):
        with pytest.raises(dr.TooLargeError, match="Lower queue"):
            learn(log)
    assert model.describe()["events"] == 0


def test_rates_are_per_day_or_per_period():
    by_day = RT().parameters()["A"]
    by_period = RT(horizon="1").parameters()["A"]
    np.testing.assert_allclose(by_period, 30 * by_day)
    np.testing.assert_allclose(RT(pace=2).parameters()["A"], 2 * by_day)


def test_movielens_100k(data_path):
    log = load_dataset("ml-100k", data_path("ml-100k.zip"))
    assert dr.evaluate(log, "rt", "stream")["summary"]["rmse"][0] <= 0.935
