"""Each ability that a model declares works, and each that it lacks is a clear error."""

import polars as pl
import pytest

import driftrec as dr
from tests.conformance import logs
from tests.conformance.subject import assert_same, assert_sound, everything, held, needs

CALLS = {
    "predict": lambda model: model.predict(logs.shop().head(2)),
    "update": lambda model: model.update(logs.shop_later()),
    "fold-in": lambda model: model.recommend(attributes=logs.shop_users().head(1)),
    "explain": lambda model: model.explain("u52"),
    "similar": lambda model: model.similar("i70"),
    "forget": lambda model: model.forget("u52"),
}


@needs(lambda subject: not all(map(subject.can, CALLS)))
def test_a_missing_ability_is_an_error_that_names_the_model(subject):
    for ability, call in CALLS.items():
        if not subject.can(ability):
            with pytest.raises(dr.UnsupportedError) as refusal:
                call(subject.shop())
            assert subject.name in str(refusal.value)


@needs("predict")
def test_every_pair_gets_a_finite_rating_whoever_else_is_asked(subject):
    pairs = [("u52", "i70"), ("nobody", "i70"), ("u52", "nothing"), ("described", "nothing")]
    asked = logs.events((*pair, 60) for pair in pairs)
    predicted = subject.shop().predict(asked)
    assert predicted.select("user", "item").rows() == pairs
    assert predicted["cold"].to_list() == [False, True, True, True]
    assert predicted["rating"].is_between(1, 5).all()
    alone = [subject.shop().predict(row)["rating"].item() for row in asked.iter_slices(1)]
    assert predicted["rating"].to_list() == pytest.approx(alone, 1e-5)


@needs("fold-in")
def test_attributes_place_a_new_user(subject):
    newcomers = pl.DataFrame({"user": ["a", "b"], "age": [21, 60], "town": ["Leeds", "York"]})
    lists = everything(subject.shop(), attributes=newcomers)
    assert_sound(lists)
    assert lists["cold"].all()
    assert lists.filter(user="a")["score"].to_list() != lists.filter(user="b")["score"].to_list()


@needs("explain")
@pytest.mark.parametrize("user", ["u52", "described", "nobody"])
def test_contributions_add_up_to_the_scores_of_the_list(subject, user):
    explanation, lists = subject.shop().explain(user, 4), subject.shop().recommend(user, 4)
    sums = explanation.reasons.group_by("item", maintain_order=True).agg(pl.sum("contribution"))
    assert sums["item"].to_list() == lists["item"].to_list()
    assert sums["contribution"].to_list() == pytest.approx(lists["score"].to_list(), 1e-3, 1e-4)
    assert explanation.summary
    others = set(logs.shop()["user"]) - {user}
    assert not any(other in str(explanation) for other in others)


@needs("similar")
@pytest.mark.parametrize(("side", "asked"), [("item", "i75"), ("user", "u52")])
def test_similar_gives_others_best_first(subject, side, asked):
    found = subject.shop().similar(**{side: asked}, k=100)
    assert 0 < len(found) == found[side].n_unique()
    assert asked not in found[side]
    assert found["score"].is_finite().all()
    assert found["score"].is_sorted(descending=True)


@needs("forget")
def test_a_forgotten_user_is_a_stranger(subject):
    model = subject.fit_shop()
    model.forget("u52")
    assert "u52" not in str(held(model))
    assert_sound(everyone := everything(model))
    assert "u52" not in everyone["user"]
    assert_same(everything(model, "u52").drop("user"), everything(model, "nobody").drop("user"))
