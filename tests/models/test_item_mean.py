"""item-mean, and through it what surrounds every online model."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftrec as dr
from driftrec.models.item_mean import ItemMean


def events(ratings, items="x", times=None):
    count = len(ratings)
    return pl.DataFrame(
        {
            "user": [f"u{n}" for n in range(count)],
            "item": list(items * count)[:count],
            "time": times or [f"2024-01-{day + 1:02}" for day in range(count)],
            "rating": pl.Series(ratings, dtype=pl.Float64),
        }
    )


def test_an_item_is_drawn_towards_everyone():
    model = ItemMean(smoothing=2).fit(events([5, 1, 5, 2, 4], items="xy"))
    everyone = np.array([2, 2, 1, 2, 3]) / 10
    expected = (np.array([0, 0, 0, 1, 2]) + 2 * everyone) / 5
    predicted = model.predict({"user": ["u0", "new"], "item": ["x", "new"]})
    np.testing.assert_allclose(predicted.select("^p_.*$").to_numpy(), [expected, everyone])
    assert predicted["rating"][0] == pytest.approx(expected @ np.arange(1, 6))
    assert predicted["liking"][0] == pytest.approx(expected[3:].sum())
    assert model.recommend("new")["item"].to_list() == ["x", "y"]


def test_each_prediction_comes_before_its_own_rating():
    log, single, before = events([5, 1, 5, 2, 4], items="xy"), ItemMean(), []
    for user, item, time, rating in log.iter_rows():
        before.append(single.predict_one(user, item, time))
        single.learn_one(user, item, time, rating)
    assert before[0] == pytest.approx(3)
    assert ItemMean().predict_then_learn(log)["rating"].to_list() == before


def test_an_empty_model_answers_and_saves(tmp_path):
    model = ItemMean(scale="0..10")
    assert model.recommend("ann").is_empty()
    model.save(tmp_path / "model")
    assert dr.load(tmp_path / "model").predict_one("ann", "tea") == pytest.approx(5)


@pytest.mark.parametrize("name", ["item-mean", "rt"])
def test_the_first_batch_sets_the_clock(name):
    model, log = dr.create(name), events([5, 4, 1], times=[1, 2, 3])
    model.predict_one("u0", "x")
    model.update(log).learn_one("u0", "y", 4, 2)
    assert model.describe()["now"] == "period 4"
    fitted = dr.create(name).fit(log)
    fitted.learn_one("u0", "y", 4, 2)
    assert_frame_equal(model.predict(log), fitted.predict(log), check_exact=True)
    with pytest.raises(dr.InputError):
        model.update(events([5]))


@pytest.mark.parametrize(
    ("event", "message"),
    [
        (("new", "new", "2024-02-01", 6), "not on the model's scale, 1..5"),
        (("new", "new", "2024-02-01", 3.5), "3.5 is not on"),
        (("new", "new", "2024-02-01", float("nan")), "nan is not on"),
        (("new", "new", "2024-02-01", None), "None is not on"),
        (("new", "new", "2024-02-01", [4]), "is not on"),
        (("new", "new", "soon", 4), "Cannot read the time"),
        (("new", "", "2024-02-01", 4), "empty"),
        (("new", None, "2024-02-01", 4), "An id is text or a number"),
    ],
)
def test_a_refused_event_changes_nothing(event, message):
    model = ItemMean().fit(events([5, 4]))
    before = model.describe()
    with pytest.raises(dr.InputError, match=message):
        model.learn_one(*event)
    assert model.describe() == before


@pytest.mark.parametrize("method", ["update", "predict_then_learn"])
@pytest.mark.parametrize("fitted", [False, True])
def test_a_refused_batch_changes_nothing(method, fitted):
    model = ItemMean().fit(events([5, 4])) if fitted else ItemMean()
    before = model.describe()
    with pytest.raises(dr.InputError, match="rating 7 is not on"):
        getattr(model, method)(events([1, 2, 7], items="abc"))
    with pytest.raises(dr.InputError, match="needs ratings"):
        getattr(model, method)(events([1, 2], items="abc").drop("rating"))
    assert model.describe() == before


@pytest.mark.parametrize("name", ["item-mean", "rt"])
def test_an_event_without_a_rating_is_seen_and_teaches_nothing(name):
    model = dr.create(name).fit(events([5, None, 4], items="xyx"))
    assert model.predict_one("u1", "y") == model.predict_one("new", "new")
    assert model.recommend("u1")["item"].to_list() == ["x"]
