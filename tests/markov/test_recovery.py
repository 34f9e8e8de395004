"""The plain model finds the parameters that a log was drawn with."""

from itertools import permutations, product

import numpy as np
import pytest

from driftrec.markov.rates import generator
from driftrec.models.rt import RT
from tests.markov.planted import drawn, random_engine

P = np.array([[0.05, 0.2, 0.5], [0.3, 0.9, 0.6], [0.85, 0.65, 0.97]])
PI, OMEGA = np.array([0.6, 0.3, 0.1]), np.array([0.2, 0.3, 0.5])
CYCLES = (
    [[0, 0.03, 0.002], [0.002, 0, 0.06], [0.015, 0.002, 0]],
    [[0, 0.001, 0.02], [0.04, 0, 0.002], [0.002, 0.01, 0]],
)
LINES = (
    [[0, 0.01, 0.002], [0.04, 0, 0.02], [0.008, 0.02, 0]],
    [[0, 0.02, 0.02], [0.005, 0, 0.01], [0.005, 0.01, 0]],
)


def recovered(a, b, members, events, periods, **settings):
    """The parameters of a fit, with the labels that suit p best."""
    log = drawn(np.random.default_rng(0), P, [(PI, a), (OMEGA, b)], members, events, periods)
    model = RT(chains=1, user_types=3, item_types=3, event_clock=False, **settings).fit(log)
    found = {name: values[0] for name, values in model.parameters().items()}
    labellings = product(map(list, permutations(range(3))), repeat=2)
    j, k = min(labellings, key=lambda pair: abs(found["p"][np.ix_(*pair)] - P).sum())
    axes = {"p": (j, k), "A": (j, j), "B": (k, k), "pi": (j,), "omega": (k,)}
    return {name: found[name][np.ix_(*labels)] for name, labels in axes.items()}


@pytest.mark.parametrize(("planted", "rates"), [(CYCLES, "general"), (LINES, "reversible")])
def test_p_and_unequal_rates_are_recovered(planted, rates):
    a, b = generator(np.array(planted))
    found = recovered(a, b, (500, 500), 900_000, 2000, rates=rates, memory=15_000, rate_prior=1)
    np.testing.assert_allclose(found["p"], P, atol=0.025)
    np.testing.assert_allclose(found["A"], a, rtol=0.2, atol=0.002)
    np.testing.assert_allclose(found["B"], b, rtol=0.2, atol=0.002)


def test_fixed_rates_are_not_learned():
    found = recovered(*generator(np.array(CYCLES)), (50, 50), 5000, 100, rates="fixed")
    assert np.ptp(found["A"].diagonal()) == 0


def test_the_start_is_recovered_from_users_who_keep_arriving():
    engine, start = random_engine(2, event_clock=False, members=1)
    engine.learning = engine.learning._replace(start_prior=1, memory=2000)
    random, users = np.random.default_rng(0), np.repeat(np.arange(20_000), 4)
    engine.users.grow(20_000)
    engine.items.grow(len(users))
    types = random.choice(3, 20_000, p=PI)[users]
    kinds = random.choice(2, len(users), p=start.items.start[0])
    levels = random.binomial(4, start.p[0, types, kinds])
    engine.learn(users, np.arange(len(users)), 0 * users, levels, np.empty((0, 5)))
    assert abs(start.users.start[0] - PI).max() > 0.2
    np.testing.assert_allclose(engine.users.start[0], PI, atol=0.05)
