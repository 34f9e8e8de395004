"""An id that a log spells 17807.0 may be asked for in that spelling."""

import pytest

import driftrec as dr
from driftrec.errors import InputError

LOG = {"user": ["7.0", "7.0", "8.0"], "item": ["1.0", "2.0", "3.0"], "time": [1, 2, 3]}


def test_a_whole_number_with_a_decimal_point_means_the_known_id():
    model = dr.Drift(cuts=0).fit(LOG)
    lists = model.recommend("7.0", seen="allow", allow=["1.0", "2.0"], deny=["2.0"])
    assert lists.select("user", "item", "cold").rows() == [("7.0", "1", False)]
    assert model.explain("7.0").summary == model.explain("7").summary
    assert model.similar("1.0").equals(model.similar("1"))
    model.forget("7.0")
    assert model.describe()["users"] == 1


def test_a_stream_takes_that_spelling_too():
    model = dr.create("item-mean").fit(LOG | {"rating": [1, 5, 3]})
    model.learn_one("7.0", "1.0", 4, 1)
    assert model.predict_one("7.0", "1.0") == model.predict_one("7", "1")
    assert (model.describe()["users"], model.describe()["items"]) == (2, 3)


def test_where_the_log_tells_them_apart_erasing_one_twice_spares_the_other():
    model = dr.Drift(cuts=0).fit(LOG | {"user": ["1.0", "1", "1.5"]})
    model.forget("1.0")
    with pytest.raises(InputError, match="does not know"):
        model.forget("1.0")
