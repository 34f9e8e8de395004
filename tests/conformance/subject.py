"""A model under test, and the ways to compare what models say and hold."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftrec as dr
from driftrec.models.registry import model_class
from tests.conformance import logs
from tests.conformance.quick import SETTINGS, SIZES

needs = pytest.mark.needs.with_args


@dataclass(frozen=True)
class Subject:
    name: str

    def offers(self, wants):
        """Whether a case applies. A model that cannot be imported meets every case, and fails."""
        try:
            return all(want(self) if callable(want) else self.can(want) for want in wants)
        except ImportError:
            return True

    def can(self, ability):
        return ability in model_class(self.name).abilities()

    def sizes(self):
        return [name for name in SIZES if name in model_class(self.name).settings_type.model_fields]

    def create(self, **settings):
        return dr.create(self.name, **SETTINGS[self.name] | settings)

    def log(self, events):
        """These events as the model takes them: rated, if it predicts ratings."""
        return logs.rated(events) if self.can("predict") and "rating" not in events else events

    def fit(self, events, users=None, items=None, threads=None, **settings):
        return self.create(**settings).fit(self.log(events), users, items, threads=threads)

    def fit_shop(self, events=None, **settings):
        events = logs.shop() if events is None else events
        return self.fit(events, logs.shop_users(), logs.shop_items(), **settings)

    @cache  # noqa: B019  (there is one subject for each model)
    def shop(self):
        """The model of `logs.shop`, shared by the cases that only ask it questions."""
        return self.fit_shop()


def everything(model, users=None, **options):
    """Every item's score for these users, in the order of their lists."""
    return model.recommend(users, k=10**6, seen="allow", **options)


def listed(model, user, k=10**6, **options):
    return model.recommend(user, k, **options)["item"].to_list()


def assert_sound(lists):
    """There are lists, of distinct items with finite falling scores, ranked from 1."""
    assert len(lists)
    assert lists["score"].is_finite().all()
    assert lists.select("user", "item", "score").null_count().row(0) == (0, 0, 0)
    assert not lists.select("user", "item").is_duplicated().any()
    assert (
        lists["rank"] == lists.select(pl.int_range(pl.len()).over("user") + 1).to_series()
    ).all()
    assert lists.select((pl.col("score").diff().over("user") <= 0).all()).item()


def assert_same(left, right):
    assert_frame_equal(left, right, check_exact=True)


def assert_close(left, right):
    left, right = (lists.drop("rank").sort("user", "item") for lists in (left, right))
    assert_frame_equal(left.drop("score"), right.drop("score"))
    np.testing.assert_allclose(left["score"], right["score"], rtol=1e-4, atol=1e-5)


def held(model):
    """A copy of everything that a model would save."""

    def copied(node):
        if isinstance(node, dict):
            return {key: copied(part) for key, part in node.items()}
        return node.tobytes() if isinstance(node, np.ndarray) else repr(node)

    return copied({"ledger": model.ledger.state(), "learned": model._state()})
