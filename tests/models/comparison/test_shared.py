"""Scoring from factors, targets, the stopping rule and paths."""

import numpy as np
import polars as pl
import pytest

import driftrec as dr
from driftrec.kernels.products import ItemVectors
from driftrec.models import stopping
from driftrec.models.factors import cosines
from driftrec.models.paths import Paths
from driftrec.models.stopping import EpochSettings, best_epoch, held_out
from driftrec.models.targets import Targets, TargetSettings
from tests.models.comparison.planted import events, flipping_tastes, grid, hit_share

QUICK = {"timesvd++": {"epochs": 15}, "btmf": {"rank": 4, "burn_in": 15, "samples": 10}}


def targets_of(frame, **settings):
    log, random = dr.read_events(frame).ordered(), np.random.default_rng(0)
    return Targets.of(log, TargetSettings(**settings), "it", random)


@pytest.mark.parametrize("items", [1, 127, 128, 300])
def test_scores_are_inner_products_with_the_same_bits_in_any_batch(items):
    random = np.random.default_rng(items)
    users, vectors = random.normal(size=(9, 21)), random.normal(size=(items, 21))
    scores = ItemVectors(vectors).scores(users)
    np.testing.assert_allclose(scores, users @ vectors.T, atol=1e-5)
    assert (ItemVectors(vectors).scores(users[4:5]) == scores[4]).all()


def test_a_row_of_zeros_is_like_nothing():
    vectors = np.array([[3, 4], [0, 0], [-6, -8], [4, -3]], np.float32)
    assert cosines(vectors, 0).tolist() == [1, -np.inf, -1, 0]


def test_counts_are_damped_and_no_zero_hides_a_known_cell():
    frame = events(["a"] * 4 + ["b"], ["x", "x", "x", "y", "z"], [1, 1, 2, 2, 2])
    targets = targets_of(frame, zeros=50)
    values = targets.units.scores(targets.value.copy())
    keys = zip(targets.user.tolist(), targets.item.tolist(), targets.time.tolist(), strict=True)
    known = {(0, 0, 1): 1 + np.log(2), (0, 0, 2): 1, (0, 1, 2): 1, (1, 2, 2): 1}
    every = {(user, item, time): 0 for user, _, time in known for item in range(3)}
    assert dict(zip(keys, values, strict=True)) == pytest.approx(every | known, abs=1e-6)
    assert len(targets_of(frame, zeros=0)) == 4


@pytest.mark.parametrize("grid_end", [-3, 7, 102])
def test_counts_follow_a_grid_that_ends_anywhere(grid_end):
    frame = events("a", "x", range(1, 10))
    targets = targets_of(frame, period=5, grid_end=grid_end, zeros=0)
    assert targets.time.tolist() == [1, 6, 9]
    assert targets.numbered_periods()[0].tolist() == [0, 1, 2]


def test_unrated_events_are_no_targets_and_ratings_can_be_demanded():
    frame = events(["a", "a", "b"], ["x", "y", "x"], [1, 2, 3], [2.0, None, 4.0])
    assert targets_of(frame).value.tolist() == [-1, 1]
    assert targets_of(frame, target="counts").units.kind == "counts"
    with pytest.raises(dr.InputError, match="needs ratings"):
        targets_of(frame.drop("rating"), target="ratings")


@pytest.mark.parametrize("name", QUICK)
def test_the_scale_of_the_ratings_makes_no_difference(name):
    log = flipping_tastes(0, users=10, periods=3)
    plain = dr.create(name, **QUICK[name]).fit(log).predict(log)["rating"]
    scaled = log.with_columns(pl.col("rating") * 1e200 - 7e200)
    other = dr.create(name, **QUICK[name]).fit(scaled).predict(log)["rating"]
    np.testing.assert_allclose(other / 1e200 + 7, plain, atol=1e-3)


@pytest.mark.parametrize("name", QUICK)
def test_counts_rank_thanks_to_their_zeros_and_predict_no_rating(name):
    user, item, time = grid(40, 15, 4, 5, np.random.default_rng(0))
    log, model = events(user, 2 * item + user % 2, time), dr.create(name, **QUICK[name])

    def own_half(user, item):
        return user % 2 == item % 2

    assert hit_share(model, log, own_half, k=5) > 0.95
    assert hit_share(dr.create(name, zeros=0, **QUICK[name]), log, own_half, k=5) < 0.75
    with pytest.raises(dr.UnsupportedError, match="fitted to counts"):
        model.predict(log)


@pytest.mark.parametrize("seed", range(5))
def test_what_is_held_out_is_the_end_of_each_user_and_never_all(seed, monkeypatch):
    random = np.random.default_rng(seed)
    starts = np.append(0, np.cumsum(random.integers(0, 40, 300)))
    held = held_out(starts, EpochSettings(), random)
    assert 0.04 < held.mean() < 0.06
    for rows in np.split(held, starts[1:-1]):
        assert not rows[:1].any()
        assert rows.tolist() == sorted(rows)
    assert not held_out(starts, EpochSettings(patience=0), random).any()
    assert not held_out(starts[:5], EpochSettings(), random).any()
    monkeypatch.setattr(stopping, "_MOST_HELD", 100)
    assert 100 <= held_out(starts, EpochSettings(), random).sum() <= 102


def test_training_stops_when_patience_runs_out():
    losses, kept = [9, 5, 6, 4, 4, 7, 1], []
    facts = best_epoch("", EpochSettings(patience=2), lambda: losses.pop(0), lambda: kept.append(1))
    assert (facts, losses, len(kept)) == ({"epochs": 4, "held-out loss": 4}, [1], 3)


def test_a_loss_that_is_never_finite_is_a_clear_error():
    with pytest.raises(dr.InputError, match=r"Fitting it diverged\. Lower the setting rate"):
        best_epoch("Fitting it", EpochSettings(), lambda: np.nan)


def test_a_path_answers_with_the_next_step_or_with_what_lies_ahead():
    owner, period = np.array([0, 0, 2], np.int32), np.array([1, 3, 0], np.int32)
    paths = Paths(owner, period, np.array([[1], [2], [3]]), np.array([[10], [20], [30], [99]]))
    asked = np.array([(0, 0), (0, 1), (0, 2), (0, 4), (1, 0), (2, 0), (2, 1), (-1, 0)], np.int32)
    assert paths.at(*asked.T)[:, 0].tolist() == [1, 1, 2, 10, 20, 3, 30, 99]
