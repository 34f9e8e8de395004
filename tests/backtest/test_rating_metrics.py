import numpy as np
import pytest

from driftrec.backtest.ratings import earlier_counts, log_likelihoods, order_metrics, reliability


@pytest.mark.parametrize("seed", range(3))
def test_order_metrics_equal_a_loop_over_users(seed):
    random = np.random.default_rng(seed)
    users = (3 * random.zipf(1.5, 400).clip(max=60)).astype(np.int32)
    predicted, rating = random.random(400), random.integers(1, 6, 400).astype(float)
    people, scores = order_metrics(users, predicted, rating, rating >= 4, [3])
    assert people.tolist() == sorted(set(users))
    for place, user in enumerate(people):
        listed = rating[users == user][np.argsort(-predicted[users == user])]
        found, most = (
            sum(gain / np.log2(rank + 2) for rank, gain in enumerate(gains[:3]))
            for gains in (listed, sorted(listed, reverse=True))
        )
        first = next((1 / (rank + 1) for rank, gain in enumerate(listed) if gain >= 4), 0)
        expected = {"precision@3": (listed[:3] >= 4).mean(), "ndcg@3": found / most, "mrr": first}
        assert {name: values[place] for name, values in scores.items()} == pytest.approx(expected)


def test_equal_predictions_gain_nothing_from_the_order_of_the_rows():
    users, rating = np.repeat(np.arange(500, dtype=np.int32), 2), np.tile([5.0, 1.0], 500)
    _, scores = order_metrics(users, np.zeros(1000), rating, rating >= 4, [1])
    assert scores["precision@1"].mean() == pytest.approx(0.5, abs=0.07)


def test_true_chances_are_calibrated_and_shifted_ones_are_not():
    random = np.random.default_rng(0)
    chances = random.uniform(0, 0.8, 50_000)
    happened = random.random(50_000) < chances
    assert reliability(chances, happened).error < 0.01
    assert reliability(chances + 0.2, happened).error == pytest.approx(0.2, abs=0.01)
    assert reliability(np.array([0.0, 1.0]), np.array([False, True])).lowest.tolist() == [0, 0.9]


def test_a_rating_that_was_ruled_out_costs_much_but_not_everything():
    assert log_likelihoods(np.array([1, 0.0])).tolist() == pytest.approx([0, np.log(1e-9)])


def test_earlier_counts_equal_counting():
    codes = np.random.default_rng(1).integers(0, 9, 100).astype(np.int32)
    assert earlier_counts(codes).tolist() == [(codes[:n] == c).sum() for n, c in enumerate(codes)]
