"""BTMF: each draw against the dense Gaussian that it stands for, and planted transitions."""

import numpy as np
import pytest

import driftrec as dr
from driftrec.kernels.executor import Threads
from driftrec.kernels.vectors import padded
from driftrec.models.btmf import BTMF, BTMFSettings
from driftrec.models.btmf.draws import Chains, Priors, draw_chains, draw_transitions
from driftrec.models.btmf.matrices import WIDTH
from driftrec.models.btmf.sampler import Sampler
from driftrec.models.targets import Targets
from tests.models.comparison.planted import flipping_tastes, next_period_rmse


def wide(matrix):
    return padded(matrix, WIDTH)


def precision(random, rank):
    rows = random.normal(size=(2 * rank, rank))
    return rows.T @ rows / rank + np.eye(rank)


@pytest.mark.parametrize("rank", [3, 33])
def test_a_chain_is_drawn_from_its_joint_posterior(rank):
    random, sizes = np.random.default_rng(rank), [2, 200, 5]
    first, step, mean = precision(random, rank), precision(random, rank), random.normal(size=rank)
    move, partners = random.normal(size=(rank, rank)) / rank**0.5, random.normal(size=(20, rank))
    partner, value = random.integers(20, size=207, dtype=np.int32), random.normal(size=207)
    starts, noise = np.cumsum([0, *sizes]), random.normal(size=(3, rank))

    joint, pull = np.zeros((3 * rank, 3 * rank)), np.zeros((3, rank))
    joint[:rank, :rank], pull[0] = first, first @ mean
    picks = np.split(np.eye(3 * rank), 3)
    for t, pick in enumerate(picks):
        rows = partners[partner[starts[t] : starts[t + 1]]]
        joint += 0.7 * pick.T @ rows.T @ rows @ pick
        pull[t] += 0.7 * value[starts[t] : starts[t + 1]] @ rows
        if t:
            joint += (pick - move @ picks[t - 1]).T @ step @ (pick - move @ picks[t - 1])
    wanted = np.linalg.solve(joint, pull.ravel())
    wanted += np.linalg.solve(np.linalg.cholesky(joint).T, noise.ravel())
    wanted = wanted.reshape(3, rank)

    chains = Chains(np.array([0, 3]), starts, partner, np.float32(value), np.zeros(1, np.int32))
    priors = Priors(
        wide(np.column_stack([first, first @ mean])), wide(step), wide(move.T[None]), 0.7
    )
    drawn = wide(np.zeros((3, rank)))
    squares = draw_chains(0, 1, chains, priors, wide(partners), np.float32(noise), drawn)
    np.testing.assert_allclose(drawn, wide(wanted), atol=1e-3)
    errors = value - (np.repeat(wanted, sizes, axis=0) * partners[partner]).sum(axis=1)
    assert squares == pytest.approx(errors @ errors, 1e-3)


@pytest.mark.parametrize("rank", [3, 33])
def test_a_transition_is_a_bayesian_regression(rank):
    random = np.random.default_rng(rank)
    vectors, (usual, noise) = random.normal(size=(7, rank)), random.normal(size=(2, rank, rank))
    before, after = vectors[1:5], vectors[2:6]
    weights = 2 * np.eye(rank) + before.T @ before
    wanted = np.linalg.solve(weights, 2 * usual + before.T @ after)
    wanted += np.linalg.solve(np.linalg.cholesky(weights).T, noise)
    drawn, pulls = wide(np.zeros((1, rank, rank))), wide(2 * np.array([np.eye(rank), usual]))
    draw_transitions(np.array([1]), np.array([6]), wide(vectors), pulls, wide(noise[None]), drawn)
    np.testing.assert_allclose(drawn[0], wide(wanted), atol=1e-4)


def test_a_precision_has_the_mean_of_its_wishart():
    random, settings = np.random.default_rng(0), BTMFSettings(rank=3)
    log = dr.read_events(flipping_tastes(0, users=2, periods=2)).ordered()
    targets = Targets.of(log, settings, "", random)
    sampler = Sampler(targets, targets.numbered_periods()[0], settings, Threads(1))
    scatter = precision(random, 3)
    mean = np.mean([sampler._wishart(scatter, 4) for _ in range(3000)], axis=0)
    np.testing.assert_allclose(mean, 7 * np.linalg.inv(np.eye(3) + scatter), atol=0.08)


def test_it_finds_each_users_transition_and_a_random_walk_does_not():
    log = flipping_tastes(0)
    assert next_period_rmse(BTMF(rank=4), log) < 0.5
    assert next_period_rmse(BTMF(rank=4, transitions=False), log) > 1


def test_a_past_period_is_predicted_by_its_own_factors():
    log = flipping_tastes(1).filter(time=5)
    predicted = BTMF(rank=4).fit(flipping_tastes(1)).predict(log)["rating"]
    assert (predicted - log["rating"]).std() < 0.3


@pytest.mark.parametrize("threads", [1, 2])
def test_a_fit_that_diverges_is_an_error(threads):
    with pytest.raises(dr.InputError, match=r"btmf diverged\. Raise the setting stiffness"):
        BTMF(stiffness=0.001, period="1w").fit(dr.simulate(2000), threads=threads)
