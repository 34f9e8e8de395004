"""Plain models with known parameters, and streams drawn from them."""

import numpy as np
from scipy.linalg import expm

from driftrec.markov.engine import Engine
from driftrec.markov.population import Learning
from driftrec.markov.rates import generator
from driftrec.markov.start import Chains, Start

STEADY = Learning(start_prior=1e12, rate_prior=1, p_prior=1e12, memory=1e12, rates="fixed")


def random_chains(random, chains, states, wall=0.01, step=0.05):
    """Unequal, non-reversible rates."""
    rates = random.uniform(0.1, 2, (2, chains, states, states)) * (1 - np.eye(states))
    rates *= np.reshape([wall, step], (2, 1, 1, 1))
    return Chains(random.dirichlet(np.full(states, 3), chains), rates)


def random_engine(seed, queue=3, event_clock=True, chains=1, shape=(3, 2), members=12):
    random = np.random.default_rng(seed)
    p = random.uniform(*((0.05, 0.95) if chains == 1 else (0.35, 0.65)), (chains, *shape))
    start = Start(p, *(random_chains(random, chains, states) for states in shape))
    engine = Engine(start, 5, queue, event_clock, STEADY)
    engine.users.grow(members)
    engine.items.grow(members)
    return engine, start


def transition(chains, gap, event_clock, chain=0):
    wall, step = generator(chains.rates[:, chain])
    return (np.eye(len(step)) + step * event_clock) @ expm(wall * gap)


def drawn(random, p, sides, members, events, periods):
    """A log of period numbers. `sides` holds the users' and the items' (start, rate matrix)."""
    time = np.sort(random.integers(0, periods, events))
    codes, types = [random.integers(0, count, events) for count in members], []
    for (start, rates), count, code in zip(sides, members, codes, strict=True):
        path, moves = [random.choice(len(start), count, p=start)], expm(rates).cumsum(axis=1)
        for _ in range(periods - 1):
            path.append((random.random((count, 1)) > moves[path[-1], :-1]).sum(axis=1))
        types.append(np.array(path)[time, code])
    rating = 1 + random.binomial(4, p[types[0], types[1]])
    return {"user": codes[0], "item": codes[1], "time": time, "rating": rating}
