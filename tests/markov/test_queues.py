"""Forward–backward against a sum over every path."""

from itertools import product

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.special import expit, logit
from scipy.stats import binom

from driftrec.markov import rates
from driftrec.markov.layout import by_chain
from tests.markov.planted import random_engine, transition

TIMES, LEVELS = [0, 40, 40, 41, 300, 335], [4, 0, 1, 4, 2, 3]


def evidence(p, level, message):
    return binom.pmf(level, 4, p) @ message


def paths(chains, times, evidences, event_clock):
    """Every sequence of types, with its posterior probability."""
    moves = [transition(chains, gap, event_clock) for gap in np.diff(times)]
    every = np.array(list(product(range(chains.start.shape[1]), repeat=len(times))))
    weights = chains.start[0, every[:, 0]]
    for place, likelihood in enumerate(evidences):
        weights = weights * likelihood[every[:, place]]
    for place, move in enumerate(moves):
        weights = weights * move[every[:, place], every[:, place + 1]]
    return every, weights / weights.sum()


def marginals(*arguments):
    every, weights = paths(*arguments)
    return np.array([np.bincount(column, weights) for column in every.T])


def learn_one(engine, *event):
    engine.step(np.array([event]), np.empty((0, 5)))


def chances_of(engine, *asked):
    return engine.chances(*np.array(asked)[:, None])[0]


def rate_new_items(engine, start):
    for item, (time, level) in enumerate(zip(TIMES, LEVELS, strict=True)):
        learn_one(engine, 0, item, time, level)
    return [evidence(start.p[0], level, start.items.start[0]) for level in LEVELS]


@pytest.mark.parametrize("event_clock", [False, True])
@pytest.mark.parametrize("queue", [1, 3, 6, 10])
def test_posteriors_equal_enumeration_whatever_has_been_folded(queue, event_clock):
    engine, start = random_engine(queue, queue, event_clock)
    expected = marginals(start.users, TIMES, rate_new_items(engine, start), event_clock)
    found = engine.look_back(0)
    np.testing.assert_allclose(found.types[:, 0], expected[-queue:], atol=1e-5)
    assert found.times.tolist() == TIMES[-queue:]
    assert found.levels.tolist() == LEVELS[-queue:]


def test_an_item_is_the_mirror_of_a_user():
    engine, start = random_engine(0)
    for user, (time, level) in enumerate(zip(TIMES, LEVELS, strict=True)):
        learn_one(engine, user, 0, time, level)
    evidences = [evidence(start.p[0].T, level, start.users.start[0]) for level in LEVELS]
    expected = marginals(start.items, TIMES, evidences, True)[-1]
    np.testing.assert_allclose(engine.items.state(1)["latest"][0, 0], expected, atol=1e-5)


def test_a_prediction_is_the_mixture_of_binomials_at_a_later_time():
    engine, start = random_engine(1)
    x = marginals(start.users, TIMES, rate_new_items(engine, start), True)[-1]
    x = x @ transition(start.users, 25, True)
    expected = [x @ evidence(start.p[0], level, start.items.start[0]) for level in range(5)]
    np.testing.assert_allclose(chances_of(engine, 0, -1, TIMES[-1] + 25), expected, atol=1e-5)


def test_a_message_leaves_out_its_own_rating_and_takes_in_later_ones():
    engine, start = random_engine(2, queue=4)
    evidences = rate_new_items(engine, start)
    evidences[3] = np.ones(3)
    expected = marginals(start.users, TIMES, evidences, True)[3]
    np.testing.assert_allclose(engine.items.state(6)["messages"][0, 3, 0], expected, atol=1e-5)


def test_a_message_does_not_reach_a_slot_that_another_rating_has_taken():
    engine, _ = random_engine(3, queue=2)
    for user in range(3):
        learn_one(engine, user, 0, 0, 4)
    before = engine.items.state(1)["messages"].copy()
    learn_one(engine, 0, 1, 5, 0)
    np.testing.assert_array_equal(engine.items.state(1)["messages"], before)
    learn_one(engine, 2, 1, 5, 0)
    assert not np.array_equal(engine.items.state(1)["messages"], before)


def counted(engine):
    users = engine.users
    flows = by_chain(users.side.flows, 1).swapaxes(0, 1).astype(float)
    counts = rates.expected_counts(users.rates, *rates.ladder(users.rates), flows)
    return by_chain(users.side.starts, 1)[0], counts[:, 0]


def test_running_counts_equal_those_of_enumeration():
    engine, start = random_engine(4, queue=5, event_clock=False)
    every, weights = paths(start.users, TIMES, rate_new_items(engine, start), False)
    a, expected = rates.generator(start.users.rates[rates.WALL, 0]), np.zeros((3, 3))
    for place, gap in enumerate(np.diff(TIMES)):
        ends = (every[:, place], every[:, place + 1])
        for i, j in product(range(3), repeat=2):
            # Van Loan: the corner of this exponential is ∫ exp(As) eᵢ eⱼᵀ exp(A(t − s)) ds.
            block = expm(np.block([[a, np.outer(*np.eye(3)[[i, j]])], [0 * a, a]]) * gap)
            amount = weights @ (block[:3, 3:][ends] / np.maximum(block[:3, :3][ends], 1e-300))
            expected[i, j] += amount * (1 if i == j else a[i, j])
    starts, counts = counted(engine)
    np.testing.assert_allclose(starts, np.bincount(every[:, 0], weights), atol=1e-5)
    np.testing.assert_allclose(counts[rates.WALL], expected, rtol=3e-3)


@pytest.mark.parametrize("queue", [1, 3, 10])
def test_each_start_rating_and_tick_counts_once(queue):
    engine, start = random_engine(5, queue)
    engine.table.trials[:] = 0
    rate_new_items(engine, start)
    starts, counts = counted(engine)
    assert starts.sum() == pytest.approx(1, rel=1e-4)
    assert counts[rates.WALL].trace() == pytest.approx(TIMES[-1], rel=1e-3)
    assert counts[rates.EVENTS].trace() == pytest.approx(len(TIMES) - 1, rel=1e-4)
    assert engine.table.trials.sum() == pytest.approx(4 * len(TIMES), rel=1e-4)


def test_several_chains_predict_nearly_the_mixture_over_all_their_types():
    engine, start = random_engine(6, chains=4, shape=(3, 3))
    logits, weights = np.zeros(1), np.ones(1)
    for p, x, y in zip(start.p, start.users.start, start.items.start, strict=True):
        logits, weights = np.add.outer(logits, logit(p)), np.multiply.outer(weights, np.outer(x, y))
    expected = [(weights * binom.pmf(level, 4, expit(logits))).sum() for level in range(5)]
    np.testing.assert_allclose(chances_of(engine, -1, -1, 0), expected, atol=3e-3)
