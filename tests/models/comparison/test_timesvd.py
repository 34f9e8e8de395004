"""timeSVD++."""

from copy import deepcopy

import numpy as np
import pytest

import driftrec as dr
from driftrec.kernels.vectors import padded
from driftrec.models.targets import Targets
from driftrec.models.timesvd import TimeSVDpp, TimeSVDppSettings, sgd
from driftrec.models.timesvd.learner import Learner
from tests.models.comparison.planted import events, flipping_tastes, grid, next_period_rmse, rmse


def literal_epoch(order, examples, w, steps):
    """Koren's updates, in which every rating moves every y of its user."""

    def step(vectors, row, kind, pull):
        vectors[row] += steps.rates[kind] * (pull - steps.penalties[kind] * vectors[row])

    for user in order:
        had = examples.had[examples.had_starts[user] : examples.had_starts[user + 1]]
        for at in range(examples.starts[user], examples.starts[user + 1]):
            item, value, deviation, day, bin_ = (column[at] for column in examples[1:6])
            taste = w.users[user] + deviation * w.drifts[user] + w.days[day]
            taste += w.implicit[had].sum(axis=0) / np.sqrt(len(had))
            bias, bin_bias = w.item_biases[item], w.bin_biases[item, bin_]
            error = value - bias - bin_bias - taste @ w.items[item]
            pull = error * w.items[item]
            w.item_biases[item] += steps.bias_rate * (error - steps.bias_penalty * bias)
            w.bin_biases[item, bin_] += steps.bin_rate * (error - steps.bias_penalty * bin_bias)
            step(w.users, user, sgd.USER, pull)
            step(w.drifts, user, sgd.DRIFT, pull * deviation)
            step(w.days, day, sgd.DAY, pull)
            step(w.items, item, sgd.ITEM, error * taste)
            step(w.implicit, had, sgd.IMPLICIT, pull / np.sqrt(len(had)))


@pytest.mark.parametrize("rank", [3, 16])
def test_an_epoch_is_the_literal_one(rank):
    settings, random = TimeSVDppSettings(rank=rank, rate=0.1, bins=2), np.random.default_rng(0)
    log = dr.read_events(flipping_tastes(0, users=5, periods=3)).ordered()
    learner = Learner(Targets.of(log, settings, "", random), settings)
    for _ in range(3):
        learner.epoch()
    wanted, order = deepcopy(learner.weights), random.permutation(5)
    wanted = wanted._replace(days=padded(wanted.days))
    literal_epoch(order, learner.examples, wanted, learner.steps)
    work = np.empty_like(learner.steps.rates)
    sgd.epoch(order, learner.examples, learner.weights, learner.steps, work)
    for found, literal in zip(learner.weights, wanted, strict=True):
        assert np.abs(literal).max() > 0.01
        np.testing.assert_allclose(found, literal[..., : found.shape[-1]], atol=2e-5)


def planted(part):
    random = np.random.default_rng(0)
    user, item, time = grid(150, 30, 12, 10, random)
    user_sign, item_sign, trend = 2 * (user % 2) - 1, 2 * (item % 2) - 1, (time - 6.5) / 5.5
    effect = {
        "item biases": item_sign * trend,
        "user biases": user_sign * trend,
        "user factors": user_sign * item_sign * (trend + 0.5),
        "days": random.normal(0, 0.7, (150, 13))[user, time],
    }[part]
    return events(user, item, time, 3 + effect + random.normal(0, 0.2, len(user)))


@pytest.mark.parametrize("part", ["item biases", "user biases", "user factors"])
def test_it_finds_a_drift_and_svdpp_does_not(part):
    log = planted(part)
    assert next_period_rmse(TimeSVDpp(), log) < 0.7 * next_period_rmse(
        TimeSVDpp(temporal=False), log
    )


def test_it_finds_the_mood_of_a_day_and_svdpp_does_not():
    log = planted("days").sample(fraction=1, shuffle=True, seed=0)
    past, test = log[1000:], log[:1000]
    assert rmse(TimeSVDpp(), past, test) < 0.8 * rmse(TimeSVDpp(temporal=False), past, test)


def test_scores_are_the_predictions_for_now():
    model = TimeSVDpp().fit(planted("user factors"))
    lists = model.recommend([1, 2], k=30, seen="allow")
    predicted = model.predict(lists.select("user", "item"))["rating"]
    np.testing.assert_allclose(predicted, lists["score"], atol=1e-4)


def test_it_stops_early_on_noise():
    random = np.random.default_rng(0)
    user, item, time = grid(100, 50, 2, 20, random)
    log = events(user, item, time, random.integers(1, 6, len(user)))
    assert TimeSVDpp().fit(log).describe()["epochs"] < 10
