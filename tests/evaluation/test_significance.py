import math

import numpy as np
import pytest
from scipy import stats

from driftrec.evaluation.significance import estimate, paired_tests, verdict

USERS = np.arange(200)


def noise(seed, size=200):
    return np.random.default_rng(seed).normal(size=size)


def test_with_one_value_a_user_it_is_the_paired_t_test():
    a, b = noise(0) + 0.3, noise(1)
    ours, theirs = paired_tests({"b": b, "a": a}, USERS).row(0), stats.ttest_rel(a, b)
    assert ours[:2] == ("a", "b")
    expected = ((a - b).mean(), *theirs.confidence_interval(), theirs.pvalue, theirs.pvalue)
    assert ours[2:] == pytest.approx(expected)


def test_meeting_the_same_users_again_adds_no_certainty():
    values = noise(0)
    assert estimate(np.tile(values, 5), np.tile(USERS, 5)) == pytest.approx(estimate(values, USERS))


def test_equal_models_seldom_have_a_significant_winner():
    """Each user suits one model, at every cut. A test of rows would find a winner half the time."""
    random, wins = np.random.default_rng(0), 0
    users = np.repeat(np.arange(60), random.integers(1, 6, 60))
    for _ in range(300):
        scores = {
            m: random.normal(size=60)[users] + random.normal(0, 0.2, len(users)) for m in "ab"
        }
        wins += "wins" in verdict("nDCG", scores, users)
    assert 0.02 < wins / 300 < 0.09


def test_the_verdict_names_only_the_rivals_that_are_close():
    best = noise(0) + 5
    scores = {"far": best - 1 + noise(1), "best": best, "near": best - 0.01 + noise(2) / 2}
    assert "best leads" in (sentence := verdict("nDCG", scores, USERS))
    assert "lead over near is not significant" in sentence
    del scores["near"]
    assert verdict("nDCG", scores, USERS).startswith("best wins")


def test_the_lowest_error_wins_and_is_shown_in_its_own_terms():
    errors = {"poor": np.full(200, 4.0), "good": np.ones(200)}
    sentence = verdict("RMSE", errors, USERS, lower_wins=True, shown=math.sqrt)
    assert sentence.startswith("good wins, with RMSE 1.0000 against 2.0000 for poor")


def test_ties_single_models_and_a_handful_of_users():
    ones = np.ones(200)
    assert verdict("nDCG", {"a": ones, "b": ones}, USERS).startswith("a and b tie")
    assert verdict("nDCG", {"a": ones}, USERS) == "a has nDCG 1.0000 over 200 users."
    for users in (USERS * 0, USERS % 3):
        assert "cannot tell that from chance" in verdict("nDCG", {"a": ones, "b": ones * 0}, users)
