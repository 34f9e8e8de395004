"""The code around every model, on toys whose scores can be worked out by hand."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

import driftrec as dr
from driftrec.models.file import is_model_file, read_state, write_state
from driftrec.models.registry import model_names
from tests.conformance import logs
from tests.conformance.quick import SETTINGS
from tests.conformance.subject import assert_same, everything, held, listed
from tests.models.toy import Flat, Shortlist, Toy

# In `logs.small`, u9 had e, b and d. In all, d was had three times, a and b twice, c and e once.
USERS = pl.DataFrame({"user": ["u9", "old", "blank"], "age": [30, 70, None]})
ITEMS = pl.DataFrame(
    {"item": list("abcd"), "title": list("ABCD"), "size": [1, 2, 2, 3], "kind": list("xxyz")}
)


@pytest.fixture
def model():
    return Toy().fit(logs.small(), USERS, ITEMS)


def test_every_registered_model_has_quick_settings():
    assert list(SETTINGS) == model_names()


def test_abilities_follow_from_the_hooks():
    assert Flat.abilities() == []
    assert Toy.abilities() == ["update", "fold-in", "explain", "similar", "forget"]


def test_a_list_has_ranks_scores_and_labels(model):
    assert model.recommend("u9", 4, seen="allow").rows() == [
        ("u9", "d", 1, 13, False, "D"),
        ("u9", "b", 2, 12, False, "B"),
        ("u9", "e", 3, 11, False, None),
        ("u9", "a", 4, 2, False, "A"),
    ]


def test_users_come_once_each_in_the_order_asked(model):
    assert model.recommend(["u5", "u3", "u5"], 1)["user"].to_list() == ["u5", "u3"]
    assert model.recommend([]).columns == model.recommend().columns


def test_the_log_decides_whether_seen_items_are_listed():
    assert listed(Toy().fit(logs.small()), "u9") == ["a", "c"]
    again = logs.small().with_columns(pl.col("time") + 30 * logs.DAY)
    assert listed(Toy().fit(pl.concat([logs.small(), again])), "u9") == list("dbeac")


@pytest.mark.parametrize(
    ("filters", "items"),
    [
        ({"allow": ["c", "b", "?"]}, "bc"),
        ({"allow": "c"}, "c"),
        ({"deny": ["d", "?"]}, "beac"),
        ({"deny": pa.chunked_array([["d"], ["b"]])}, "eac"),
        ({"allow": ["a", "b"], "deny": ["b"]}, "a"),
        ({"where": {"kind": ["y", "z"]}}, "dc"),
        ({"where": {"kind": "x", "size": 2}}, "b"),
        ({"where": {"size": "large"}}, ""),
    ],
)
def test_filters(model, filters, items):
    assert listed(model, "u9", seen="allow", **filters) == list(items)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 0}, "at least 1"),
        ({"k": 2.5}, "whole number"),
        ({"seen": "never"}, "auto, allow or exclude"),
        ({"where": {"colour": "red"}}, "no attribute 'colour'"),
        ({"at": "2020-01-01"}, "before the end of the log"),
        ({"at": "soon"}, "Cannot read the time"),
        ({"users": [None]}, "text or a number"),
        ({"users": b"u9"}, "text or a number"),
        ({"deny": ITEMS.select("item").to_pandas()}, "not as a whole table"),
        ({"threads": 0}, "at least 1"),
    ],
)
def test_a_bad_question_is_named(model, arguments, message):
    with pytest.raises(dr.InputError, match=message):
        model.recommend(**arguments)


@pytest.mark.parametrize("flags", [[True, False, True], ["True", "False", "TRUE"], [1, 0, 1]])
def test_a_flag_matches_however_it_was_written(flags):
    items = pl.DataFrame({"item": list("abc"), "sold": flags, "kg": np.float32([0.1, 0.1, 2])})
    model = Toy().fit(logs.small(), items=items)
    for wanted in (True, [np.True_], *["true", "True"] * (type(flags[0]) is not int)):
        assert listed(model, "u9", seen="allow", where={"sold": wanted}) == ["a", "c"]
    assert listed(model, "u9", seen="allow", where={"sold": False, "kg": 0.1}) == ["b"]


def test_new_rows_of_attributes_replace_old_ones_and_their_labels(model):
    def labels():
        return dict(model.recommend("u9", seen="allow").select("item", "label").rows())

    assert labels() == {"a": "A", "b": "B", "c": "C", "d": "D", "e": None}
    model.update(items={"item": list("eba"), "title": ["E", None, "Z"], "size": [2, 2, 5]})
    assert labels() == {"a": "Z", "b": None, "c": "C", "d": "D", "e": "E"}
    assert listed(model, "u9", seen="allow", where={"size": 2}) == list("bec")
    assert listed(model, "u9", seen="allow", where={"kind": ["x", "y"]}) == ["c"]


def test_what_a_model_was_not_given_cannot_be_asked_of_it():
    bare = Toy(track_seen=False).fit(logs.small())
    with pytest.raises(dr.InputError, match="track_seen"):
        bare.recommend(seen="exclude")
    with pytest.raises(dr.InputError, match="--items"):
        bare.recommend(seen="allow", where={"kind": "x"})
    with pytest.raises(dr.InputError, match="--users"):
        bare.recommend(seen="allow", attributes=USERS)
    with pytest.raises(dr.UnsupportedError, match="not been fitted"):
        Toy().recommend()


def test_bad_settings_are_named():
    with pytest.raises(dr.InputError, match="no setting 'rank'"):
        Toy(rank=3)
    with pytest.raises(dr.InputError, match="horizon of toy cannot be '3 moons'"):
        Toy(horizon="3 moons")


def test_a_cold_user_is_placed_by_attributes_or_else_by_the_crowd(model):
    assert listed(model, "old") == list("edcba")
    assert listed(model, "blank") == listed(model, "nobody") == list("cadbe")  # latest first
    young = pl.DataFrame({"user": ["old", "u9"], "age": [20, 90]})
    assert listed(model, "old", attributes=young) == list("abcde")
    assert listed(model, "u9", attributes=young) == listed(model, "u9")
    assert listed(model, "old") == list("edcba")


@pytest.mark.parametrize("k", [2, 5])
@pytest.mark.parametrize("filters", [{}, {"seen": "exclude"}, {"allow": ["a", "c"]}])
def test_too_few_candidates_fall_back_on_all_scores(k, filters):
    short, full = (kind().fit(logs.small()) for kind in (Shortlist, Toy))
    filters = {"seen": "allow"} | filters
    assert_same(short.recommend(k=k, **filters), full.recommend(k=k, **filters))


def test_similar_leaves_out_the_one_asked_about(model):
    assert model.similar("e", k=2).rows() == [("b", 1, 1, "B"), ("d", 2, 1, "D")]
    assert model.similar(user="u9", k=1).rows() == [("u3", 1, 2)]
    with pytest.raises(dr.InputError, match="does not know the item 'z'"):
        model.similar("z")


def test_a_fit_orders_ties_whatever_their_ratings_and_an_update_keeps_arrival_order():
    tied = logs.small().with_columns(time=logs.START, rating=pl.int_range(pl.len()) + 1)
    model = Toy().fit(tied)
    assert (model.pairs == Toy().fit(tied.with_columns(rating=10 - pl.col("rating"))).pairs).all()
    model.update(logs.events([("u9", "c", 9), ("u9", "a", 2), ("u9", "e", 5)]))
    assert [model.ledger.items.texts[item] for item in model.pairs[-3:, 1]] == ["c", "a", "e"]


def test_a_failed_fit_or_a_refused_update_changes_nothing(model, monkeypatch):
    def interrupted(self, log, executor):
        raise KeyboardInterrupt

    before = held(model)
    monkeypatch.setattr(Toy, "_fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(logs.shop())
    with pytest.raises(dr.InputError, match="'age' holds numbers"):
        model.update(logs.shop_later(), users=pl.DataFrame({"user": ["x"], "age": ["young"]}))
    assert held(model) == before


def test_a_reader_never_sees_half_an_update(model, monkeypatch):
    inside, go_on, update = threading.Event(), threading.Event(), Toy._update

    def paused(self, log):
        inside.set()
        assert go_on.wait(30)
        update(self, log)

    monkeypatch.setattr(Toy, "_update", paused)
    with ThreadPoolExecutor(2) as pool:
        writer = pool.submit(model.update, logs.events([("u9", "new", 30)] * 2))
        assert inside.wait(30)
        reader = pool.submit(listed, model, "u9", 1, seen="allow")
        with pytest.raises(TimeoutError):
            reader.result(0.1)
        go_on.set()
        assert reader.result() == ["new"]
        writer.result()


def test_a_forgotten_user_leaves_nothing_in_the_file(model, tmp_path, toys):
    model.forget("u9")
    model.save(tmp_path / "model")
    assert b"u9" not in (tmp_path / "model").read_bytes()
    back = dr.load(tmp_path / "model").update(logs.events([("u9", "a", 30)]))
    assert set(listed(back, "u9", seen="exclude")) == set("bcde")


def test_the_file_is_arrays_and_json(model, tmp_path, toys):
    model.save(path := tmp_path / "model")
    with safe_open(path, "numpy") as archive:
        assert json.loads(archive.get_tensor("json").tobytes())["model"] == "toy"
    assert is_model_file(path)
    assert_same(everything(dr.load(path)), everything(model))


def test_a_file_that_cannot_be_used_says_why(model, tmp_path, toys):
    def refused(message):
        with pytest.raises(dr.ModelFileError, match=message):
            dr.load(path)

    path = tmp_path / "model"
    refused("no model file")
    save_file({"weights": np.zeros(3)}, path)
    refused("not a driftrec model file")
    save_file({"weights": np.zeros(3)}, path, {"driftrec-format": "99"})
    refused("Upgrade driftrec")
    model.save(path)
    write_state(path, read_state(path) | {"model": "from-the-future"})
    refused("no model 'from-the-future'")
    model.save(path)
    path.write_bytes(path.read_bytes().replace(b"u9", b"u8"))
    refused("damaged")
