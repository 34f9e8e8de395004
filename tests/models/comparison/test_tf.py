"""CP by alternating least squares."""

import numpy as np
import pytest

from driftrec.kernels.executor import Threads
from driftrec.models.tf import TF
from driftrec.models.tf.cp_als import cp_als
from driftrec.tensor.cells import Cells
from tests.models.comparison.planted import events, grid, hit_share


def literal_als(tensor, items, periods, rounds):
    def solved(unfolded, one, other):
        design = np.einsum("ar,br->abr", one, other).reshape(-1, one.shape[1])
        return np.linalg.lstsq(design, unfolded.reshape(len(unfolded), -1).T)[0].T

    for _ in range(rounds):
        users = solved(tensor, items, periods)
        periods = solved(tensor.transpose(2, 0, 1), users, items)
        items = solved(tensor.transpose(1, 0, 2), users, periods)
    return np.einsum("ur,ir,tr->uit", users, items, periods)


@pytest.mark.parametrize(("shape", "rank"), [((7, 9, 4), 3), ((50, 60, 5), 35)])
def test_it_is_the_literal_dense_method(shape, rank):
    random = np.random.default_rng(rank)
    tensor = random.random(shape) * (random.random(shape) < 0.3)
    tensor[2] = 0  # a user with no cell
    cells = Cells.summed(*tensor.nonzero(), tensor[tensor > 0], shape)
    items, periods = random.normal(size=(shape[1], rank)), random.normal(size=(shape[2], rank))
    found = cp_als(cells, items, periods, 4, 0, Threads(1))
    wanted = literal_als(tensor, items, periods, 4)
    np.testing.assert_allclose(np.einsum("ur,ir,tr->uit", *found[:3]), wanted, atol=1e-3)
    assert found.fit == pytest.approx(
        1 - np.linalg.norm(tensor - wanted) / np.linalg.norm(tensor), abs=1e-4
    )


def test_it_follows_a_change_of_taste_and_not_without_time():
    user, item, time = grid(30, 10, 10, 6, np.random.default_rng(0))
    log = events(user, item + 10 * (user % 2) + 20 * (time > 7), time)

    def current(user, item):
        return item // 10 == 2 + user % 2

    model = TF(rank=6)
    assert hit_share(model, log, current, k=5) == 1
    assert hit_share(TF(rank=6, recent=0), log, current, k=5) < 0.1


def test_it_stops_once_the_fit_stands_still():
    log = events(*grid(5, 4, 4, 4, np.random.default_rng(0)))  # every cell is 1
    facts = TF(rank=1).fit(log).describe()
    assert facts["iterations"] < 10
    assert facts["fit"] == pytest.approx(1, abs=1e-3)
