"""Lengths, filters, cold starts and ties."""

from contextlib import suppress

import polars as pl
import pytest

import driftrec as dr
from tests.conformance import logs
from tests.conformance.subject import (
    assert_same,
    assert_sound,
    everything,
    held,
    listed,
    needs,
)

ITEMS = set(logs.shop_items()["item"])
FRUIT = set(logs.shop_items().filter(aisle="fruit")["item"])


def test_five_items_three_seen_and_one_denied_leave_one(subject):
    assert listed(subject.fit(logs.small()), "u9", 2, seen="exclude", deny=["a"]) == ["c"]


def test_k_above_the_catalogue_gives_no_padding(subject):
    lists = subject.shop().recommend(k=1000, seen="allow")
    assert_sound(lists)
    assert all(set(items) == ITEMS for items in lists.group_by("user").agg("item")["item"])


@pytest.mark.parametrize("seen", ["allow", "exclude"])
def test_filters_hold_on_every_path(subject, seen):
    model = subject.shop()
    newcomer = {"attributes": pl.DataFrame({"user": ["fresh"], "town": ["York"]})}
    askers = {"u52": {}, "nobody": {}, "described": {}}
    for user, extra in (askers | ({"fresh": newcomer} if subject.can("fold-in") else {})).items():
        had = set(logs.shop().filter(user=user)["item"]) if seen == "exclude" else set()
        best = listed(model, user, 1, seen=seen, **extra)
        for filters, admitted in [
            ({"deny": best}, ITEMS - set(best)),
            ({"allow": ["i70", "i82", "unheard of"]}, {"i70", "i82"}),
            ({"allow": []}, set()),
            ({"where": {"aisle": "fruit"}, "deny": ["i70"]}, FRUIT - {"i70"}),
        ]:
            items = listed(model, user, 5, seen=seen, **filters, **extra)
            assert set(items) <= admitted - had
            assert len(set(items)) == min(5, len(admitted - had))


def test_a_user_with_no_event_gets_a_list_marked_cold(subject):
    lists = subject.shop().recommend(["nobody", "u52", "described"], k=3)
    assert_sound(lists)
    expected = [("nobody", True)] * 3 + [("u52", False)] * 3 + [("described", True)] * 3
    assert lists.select("user", "cold").rows() == expected


def test_asking_changes_nothing_even_about_unknown_ids(subject):
    model = subject.fit_shop()
    before = held(model)
    model.recommend(["nobody", "u52", "described"], deny=["nothing"], at="2030-01-01")
    if subject.can("predict"):
        model.predict(logs.events([("nobody", "i70", 90), ("u52", "nothing", 90)]))
    if subject.can("explain"):
        model.explain("nobody")
    if subject.can("fold-in"):
        model.recommend(attributes=pl.DataFrame({"user": ["fresh"], "town": ["Hull"]}))
    with suppress(dr.DriftrecError):
        model.similar("nothing")
    assert held(model) == before


@pytest.mark.parametrize("k", [4, 100])
def test_one_user_alone_gets_the_list_they_get_in_a_batch(subject, k):
    model = subject.shop()
    users = ["nobody", "described", *logs.shop()["user"].unique(maintain_order=True)]
    assert_same(pl.concat([model.recommend(user, k) for user in users]), model.recommend(users, k))


def test_ties_break_by_id_every_time(subject):
    """Every item has the same history, so whatever counts events must tie."""
    log = logs.events((user, item, 7 * n) for n, user in enumerate("zxy") for item in "ebdac")
    model = subject.fit(log.with_columns(rating=pl.col("user").rank("dense") + 2.0))
    lists = everything(model, ["nobody", "x", "y", "z"])
    assert_same(lists, lists.sort("user", -pl.col("score"), "item"))
    assert_same(lists, everything(model, ["nobody", "x", "y", "z"]))
    assert listed(model, "x", 2, seen="allow") == lists.filter(user="x")["item"].to_list()[:2]


@needs("candidates")
def test_candidates_have_the_scores_of_the_whole_catalogue(subject):
    short = subject.shop().recommend(k=3, seen="allow")
    both = short.join(everything(subject.shop()), on=["user", "item"])
    assert both["score"].to_list() == pytest.approx(both["score_right"].to_list(), 1e-4, 1e-5)
