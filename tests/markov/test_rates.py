import numpy as np
import pytest
from scipy.linalg import expm

from driftrec.data.clock import DAY, SECOND, YEAR
from driftrec.markov import rates
from driftrec.markov.layout import COUNT, Scratch, by_chain
from tests.markov.planted import random_chains, random_engine, transition


@pytest.mark.parametrize("event_clock", [False, True])
@pytest.mark.parametrize(("chains", "shape"), [(1, (7, 2)), (16, (5, 5)), (3, (2, 4))])
def test_transitions_equal_expm(chains, shape, event_clock):
    engine, _ = random_engine(0, chains=chains, shape=shape, event_clock=event_clock)
    users, states, random = engine.users, shape[0], np.random.default_rng(1)
    planted = random_chains(random, chains, states, wall=1 / DAY)
    planted.rates[rates.WALL] *= np.logspace(0, -5, chains)[:, None, None]  # quick beside slow
    users.rates = planted.rates
    users.lay_out()
    users.side.links[:states, 0, COUNT] = 1
    users.state(states)["latest"][:] = np.eye(states)
    members, scratch = np.arange(states, dtype=np.int32), Scratch.of(engine.table, 0)
    for gap in [0, 1, SECOND, 100 * YEAR, *(10 ** random.uniform(6, 15, 20)).astype(int)]:
        found = by_chain(users.look_ahead(members, gap, scratch), chains)
        expected = [transition(planted, gap, event_clock, chain) for chain in range(chains)]
        np.testing.assert_allclose(found, expected, atol=2e-6)


def test_a_matrix_without_eigenvectors_is_no_special_case():
    one_way = np.zeros((2, 1, 3, 3))
    one_way[rates.WALL, 0] = np.eye(3, k=1)
    rungs, unit = rates.ladder(one_way)
    for bit in range(0, 20, 3):
        expected = expm(rates.generator(one_way[rates.WALL, 0]) * unit * 2**bit)
        np.testing.assert_allclose(rungs[rates.FIRST_BIT + bit, 0] + np.eye(3), expected, atol=1e-8)


def test_estimates_move_from_the_prior_to_the_counts():
    random = np.random.default_rng(2)
    prior, truth = (random_chains(random, 2, 4).rates for _ in range(2))
    counts = 1e9 * (truth + np.eye(4))
    np.testing.assert_allclose(rates.estimated(0 * counts, prior, 5, reversible=False), prior)
    np.testing.assert_allclose(rates.estimated(counts, prior, 5, reversible=False), truth, 1e-4)


def test_reversible_rates_turn_equally_fast_both_ways_round_a_cycle():
    random = np.random.default_rng(3)
    prior, truth = (random_chains(random, 1, 3).rates for _ in range(2))
    counts = (truth + np.eye(3)) * random.uniform(1e3, 1e4, (3, 1))
    for reversible in (True, False):
        a = rates.estimated(counts, prior, 1, reversible)[rates.WALL, 0]
        ratio = a[0, 1] * a[1, 2] * a[2, 0] / (a[0, 2] * a[2, 1] * a[1, 0])
        assert (ratio == pytest.approx(1)) == reversible


def test_wild_counts_still_give_transition_matrices():
    random = np.random.default_rng(4)
    prior = random_chains(random, 4, 5).rates
    found = rates.estimated(random.normal(size=prior.shape) * 1e6, prior, 1e-3, reversible=False)
    matrices = rates.ladder(found)[0] + np.eye(5)
    assert matrices.min() > -1e-9
    np.testing.assert_allclose(matrices.sum(axis=-1), 1)
