"""Attributes in a fitted model: updates, filters, labels and erasure."""

import pandas as pd
import pytest

import driftrec as dr
from driftrec.errors import InputError

LOG = dr.simulate(1500, users=30, items=60).to_frame()
ITEMS = sorted(set(LOG["item"]))
FIRST, COUNT = ITEMS[0], len(ITEMS)


def fitted(**columns):
    return dr.create("popular").fit(LOG, items={"item": ITEMS, **columns})


def updated(model, **values):
    return model.update(items=[{"item": FIRST, **values}])


def matching(model, **where):
    return sorted(model.recommend("u01", 1000, seen="allow", where=where)["item"])


def test_forget_leaves_no_value_that_only_that_user_had(tmp_path):
    users = {"user": ["u01", "u02"], "email": ["ann@example.org", "bob@example.org"]}
    model = dr.Drift(cuts=0).fit(LOG, users)
    model.forget("u01")
    model.save(path := tmp_path / "model.driftrec")
    assert [name in path.read_bytes() for name in (b"ann@", b"bob@")] == [False, True]


@pytest.mark.parametrize(
    ("usual", "given", "wanted"),
    [
        ("a|b", "a | c", "c"),
        ("a", ["x", "z"], "z"),
        ("a", "z|w", "z"),
        ("a", "1.10", "1.10"),
        ("a", "1,200", "1,200"),
        ("a|b", "1.10", "1.10"),
    ],
)
def test_an_updated_value_is_matched(usual, given, wanted, tmp_path):
    updated(fitted(tag=[usual] * (COUNT - 1) + [None]), tag=given).save(tmp_path / "model")
    model = dr.load(tmp_path / "model")
    assert matching(model, tag=wanted) == [FIRST]
    assert set(matching(model, tag="a")) - {FIRST} == set(ITEMS[1:-1])


@pytest.mark.parametrize("name", ["title", "info"])
def test_free_text_does_not_become_lists(name):
    model = updated(fitted(**{name: ITEMS}), **{name: "AC|DC"})
    assert model.ledger.item_labels[FIRST] == "AC|DC"


@pytest.mark.parametrize("usual", ["product_name", "description", "info"])
@pytest.mark.parametrize("new", ["label", "brand_name"])
def test_a_new_column_for_one_item_leaves_the_labels(usual, new):
    model = updated(fitted(**{usual: ITEMS}), **{new: "Acme"})
    assert model.ledger.item_labels[ITEMS[1]] == ITEMS[1]


def test_placeholders_leave_the_labels():
    new = {"item": [f"new{n}" for n in range(80)], "info": ["soon"] * 80}
    assert fitted(info=ITEMS).update(items=new).ledger.item_labels[FIRST] == FIRST


def test_the_label_tells_items_apart_and_a_title_comes_before_a_description():
    assert fitted(brand_name=["Acme"] * COUNT, product_name=ITEMS).ledger.item_name(0) != "Acme"
    model = fitted(description=ITEMS, title=["Twin", "Twin", *ITEMS[2:]])
    assert model.ledger.item_labels[FIRST] == "Twin"


@pytest.mark.parametrize("usual", [False, 0])
@pytest.mark.parametrize("given", [True, 1, "TRUE"])
def test_a_flag_is_one_value_however_it_is_written(usual, given):
    model = updated(fitted(sale=[usual] * COUNT), sale=given)
    for wanted in (True, "true", 1, pd.Series([True])):
        assert matching(model, sale=wanted) == [FIRST]


def test_a_flag_is_no_price():
    with pytest.raises(InputError, match="holds numbers"):
        updated(fitted(price=range(COUNT)), price=True)
