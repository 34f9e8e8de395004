"""Alternating least squares, against its objective written out on dense arrays."""

import numpy as np
import polars as pl
import pytest

from driftrec.kernels.executor import Threads
from driftrec.tensor.als import CoupledALS, Penalties
from driftrec.tensor.cells import Cells
from driftrec.tensor.features import Features

USERS, ITEMS, PERIODS, RANK = 9, 7, 3, 4
PENALTIES = Penalties(ridge=0.3, steadiness=0.5, attributes=2.0, similarity=0.4)


def random_cells(random, columns):
    weights = random.random((USERS, columns, PERIODS)) * 3
    weights *= random.random(weights.shape) < 0.3
    known = np.nonzero(weights)
    return weights, Cells.summed(*known, weights[known], weights.shape)


def literal_objective(users, terms, decay, y):
    """`terms` holds each tensor's weight, confidences, column factors and period factors."""
    loss = PENALTIES.ridge * (users**2).sum()
    for weight, confidence, columns, periods in terms:
        model = np.einsum("ur,ir,tr->uit", users, columns, periods)
        known = (confidence * decay[:, None] * (1 - model) ** 2).sum()
        hold = PENALTIES.steadiness * weight * confidence.sum() / PERIODS + 1e-3
        loss += weight * (known + (model**2).sum() / PERIODS)
        loss += PENALTIES.ridge * (columns**2).sum() + hold * ((periods - 1) ** 2).sum()
    for attribute in range(y.known.shape[1]):  # V at its best
        rows = y.known[:, attribute]
        target = y.matrix.toarray()[rows][:, y.attribute == attribute]
        target = target - target.mean(axis=0)
        gram = users[rows].T @ users[rows] + PENALTIES.ridge / PENALTIES.attributes * np.eye(RANK)
        loadings = np.linalg.solve(gram, users[rows].T @ target)
        loss += PENALTIES.attributes * ((target - users[rows] @ loadings) ** 2).sum()
        loss += PENALTIES.ridge * (loadings**2).sum()
    return loss


@pytest.mark.parametrize("seed", range(3))
def test_sweeps_descend_to_a_stationary_point_of_the_stated_objective(seed):
    random = np.random.default_rng(seed)
    (x, x_cells), (z, z_cells) = random_cells(random, ITEMS), random_cells(random, USERS)
    table = pl.DataFrame({"kind": ["a", "b", None] * 3, "size": [1.0, None, 5.0, 2.0] * 2 + [4.0]})
    y = Features.fit(table).indicators(table)
    decay = random.uniform(0.2, 1, (USERS, PERIODS)).astype(np.float32)
    als = CoupledALS(x_cells, y, z_cells, RANK, PENALTIES, seed, Threads(1))

    def factors():
        own = [factor for term in als._terms for factor in (term.columns, term.periods)]
        return [factor[:, :RANK].astype(float) for factor in (als.users, *own)]

    def objective(users, items, periods, peers, peer_periods):
        terms = [(1, x, items, periods), (PENALTIES.similarity, z, peers, peer_periods)]
        return literal_objective(users, terms, decay, y)

    losses = []
    for _ in range(300):
        als.sweep(decay, PERIODS, steps=4)
        losses.append(objective(*factors()))
    assert np.all(np.diff(losses) < 1e-4) and losses[-1] < 0.9 * losses[0]
    for _ in range(10):
        direction = [random.normal(size=factor.shape) * 1e-5 for factor in factors()]
        ends = [
            [f + sign * d for f, d in zip(factors(), direction, strict=True)] for sign in (1, -1)
        ]
        assert abs(objective(*ends[0]) - objective(*ends[1])) / 2e-5 < 0.1


def test_hidden_periods_change_nothing():
    random = np.random.default_rng(0)
    weights, _ = random_cells(random, ITEMS)
    decay, found = np.tile(np.float32([1, 1, 0]), (USERS, 1)), []
    for future in (0, 5):
        weights[:, :, -1] = future
        known = np.nonzero(weights)
        cells = Cells.summed(*known, weights[known], weights.shape)
        als = CoupledALS(cells, None, None, RANK, PENALTIES, 0, Threads(1))
        for _ in range(3):
            als.sweep(decay, PERIODS - 1, steps=2)
        found.append(als.users @ als.items.T)
    np.testing.assert_array_equal(*found)
