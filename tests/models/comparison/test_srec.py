"""SRec."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from driftrec.models.srec import SRec, beliefs
from tests.models.comparison.planted import events, grid


@pytest.mark.parametrize("seed", range(4))
def test_an_update_is_the_mean_field_optimum(seed):
    random = np.random.default_rng(seed)
    own, other = np.stack([random.normal(size=(2, 5)), random.random((2, 5)) + 0.1], axis=1)
    precision = np.diag(1 / own[1] + other[1]) + np.outer(other[0], other[0])
    mean = np.linalg.solve(precision, own[0] / own[1] + 0.8 * other[0])
    beliefs._observe(own, other, 0.8)
    np.testing.assert_allclose(own, [mean, 1 / precision.diagonal()])


@pytest.mark.parametrize("mean", [-60, -20, -1.5, 0.2, 9, 20, 60])
def test_the_hidden_score_is_a_truncated_normal_even_in_the_tails(mean):
    wanted = stats.truncnorm.mean(-0.5 - mean, 1 - mean, loc=mean)
    slack = 1e-6 if abs(mean) < 30 else 0.02
    assert beliefs._truncated_mean(mean, -0.5, 1) == pytest.approx(wanted, abs=slack)


def test_the_cuts_give_each_level_its_share():
    probit = np.array([[0.0] * 5, [1, 1e9, 3e9, 2, 0]])
    beliefs.place_cuts(probit)
    shares = np.cumsum(probit[1, :3]) / probit[1].sum()
    np.testing.assert_allclose(probit[0, 1:-1], 1.5 * stats.norm.ppf(shares), atol=1e-5)


def stream(effect):
    """Five years, in months, of ratings whose mean is `3 + effect(user, item, time)`."""
    random = np.random.default_rng(0)
    user, item, time = grid(40, 30, 60, 8, random)
    rating = np.rint(3 + effect(user, item, time) + random.normal(0, 0.3, len(user))).clip(1, 5)
    return events(user, item, time, rating).sample(fraction=1, shuffle=True, seed=0).sort("time")


def late_rmse(model, log):
    errors = (model.predict_then_learn(log)["rating"] - log["rating"]).tail(len(log) // 4)
    return (errors**2).mean() ** 0.5


def test_it_finds_who_likes_what():
    log = stream(lambda user, item, time: np.where((user + item) % 2, 1, -1))
    assert late_rmse(SRec(), log) < 0.5  # biases alone would give 1


@pytest.mark.parametrize("side", [0, 1], ids=["users", "items"])
def test_it_follows_a_drift_and_not_when_held_still(side):
    log = stream(lambda *event: 1.5 * np.sin(event[2] / 8 + event[side]))
    still = late_rmse(SRec(drift=0, unrest=0), log)
    assert late_rmse(SRec(unrest=0), log) < 0.8 * still


def test_a_silence_widens_a_prediction():
    model = SRec().fit(stream(lambda user, item, time: user % 3 - 1))
    soon, later = model.predict(pl.DataFrame({"user": 1, "item": 0, "time": [60, 90]}))["p_3"]
    assert soon > later + 0.05


def test_single_events_and_a_batch_agree_to_the_last_bit():
    log = stream(lambda user, item, time: user % 3 - 1).head(600)
    model, alone = SRec(horizon=1), []
    for user, item, time, rating in log.iter_rows():
        alone.append(model.predict_one(user, item, time))
        model.learn_one(user, item, time, rating)
    assert alone == SRec().predict_then_learn(log)["rating"].to_list()
