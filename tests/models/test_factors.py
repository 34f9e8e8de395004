import polars as pl
import pytest

import driftrec as dr
from driftrec.models.contract import Method
from driftrec.models.ctf_als import CTFALS


@pytest.fixture(scope="module")
def model():
    return CTFALS(rank=16, iterations=2).fit(dr.simulate(4000, users=600, items=700))


@pytest.mark.parametrize(
    "options",
    [
        {"seen": "exclude"},
        {"seen": "allow", "k": 300},
        {"where": {"topic": "Topic 2"}},
        {"allow": ["i001", "i002", "i003"]},
        {"attributes": pl.DataFrame({"user": ["new", "blank"], "segment": ["A", None]})},
    ],
)
def test_lists_are_those_of_all_scores(model, options, monkeypatch):
    searched = model.recommend(**options)
    monkeypatch.setattr(CTFALS, "abilities", lambda self: ["fold-in"])
    monkeypatch.setattr(CTFALS, "_candidates", Method._candidates)
    assert len(searched) and searched.equals(model.recommend(**options))


def test_no_row_of_scores_is_made_even_under_a_narrow_filter(model, monkeypatch):
    monkeypatch.setattr(type(model._items), "scores", None)
    assert model.recommend(where={"topic": "Topic 1"}, seen="allow")["cold"].any()
    assert set(model.recommend(allow=["i001", "i002"], seen="allow")["rank"]) == {1, 2}


def test_a_subclass_with_scores_of_its_own_is_listed_by_those(model):
    class Contrary(CTFALS):
        def _scores(self, users, at):
            return -super()._scores(users, at)

    contrary = Contrary()
    contrary.__dict__ = model.__dict__
    user = model.recommend().filter(~pl.col("cold"))["user"][0]
    worst = model.recommend(user, k=700, seen="allow")["score"][-1]
    assert contrary.recommend(user, k=1, seen="allow")["score"][0] == -worst
    assert "candidates" not in Contrary.abilities()


def test_a_subclass_with_its_own_fold_in_does_not_search():
    assert not type("Own", (CTFALS,), {"_fold_in": None}).searches
    assert type("Same", (CTFALS,), {}).searches
