import math
import tracemalloc

import numpy as np
import pytest

from driftrec.errors import TooLargeError
from driftrec.kernels import memory
from driftrec.kernels.executor import Threads
from driftrec.tensor import dense
from driftrec.tensor.cells import Cells
from driftrec.tensor.similarity import nearest_similarities, similarities
from tests.tensor import reference
from tests.tensor.reference import cells_of, example_cells, listed, unpacked

LAYOUTS = pytest.mark.parametrize("piece_cost", [-math.inf, math.inf], ids=["tiled", "listed"])


@LAYOUTS
def test_the_worked_example(piece_cost):
    counts = cells_of(example_cells("counts"), (4, 5, 3))
    z = similarities(counts, 3, Threads(1), piece_cost=piece_cost)
    assert unpacked(z) == pytest.approx(example_cells("Z", "users"))
    assert bool(z.bands) == (piece_cost < 0)


@LAYOUTS
@pytest.mark.parametrize(("shape", "events"), [((150, 40, 2), 900), ((30, 500, 9), 800)])
def test_it_equals_the_formula(piece_cost, shape, events, monkeypatch):
    monkeypatch.setattr(dense, "_BAND", 64)
    counts = reference.random_counts(0, shape, events)
    z = similarities(cells_of(counts, shape), 2.5, Threads(2), piece_cost=piece_cost)
    expected = reference.similarity(counts, 2.5)
    assert unpacked(z) == pytest.approx(expected)
    assert z.size == len(expected)


@LAYOUTS
def test_extreme_counts_stay_finite(piece_cost):
    counts = {(0, 0, 0): 1e30, (0, 1, 0): 1e-9, (1, 1, 0): 1e-9, (1, 2, 0): 1e9}
    z = similarities(cells_of(counts, (2, 3, 1)), 1, Threads(1), piece_cost=piece_cost)
    assert unpacked(z) == pytest.approx({(0, 1, 0): 1, (1, 0, 0): 1})


def test_density_chooses_the_layout_of_each_period():
    crowd = {(user, 0, 0): 1 for user in range(400)}
    couples = {(user, user // 2, 1): 1 for user in range(400)}
    z = similarities(cells_of(crowd | couples, (400, 200, 2)), 3, Threads(1))
    assert [band.period for band in z.bands] == [0] and set(z.listed_cells().period) == {1}
    assert z.size == 400 * 399 + 400


def test_neighbours_are_the_nearest():
    shape = (60, 25, 2)
    counts = reference.random_counts(3, shape, 500)
    exact = reference.similarity(counts, 3)
    capped = listed(nearest_similarities(cells_of(counts, shape), 3, 4, Threads(2)))
    assert capped == pytest.approx({cell: exact[cell] for cell in capped})

    def row(z, user, period):
        return sorted((v for (u, _, t), v in z.items() if (u, t) == (user, period)), reverse=True)

    for place in np.ndindex(60, 2):
        assert row(capped, *place) == pytest.approx(row(exact, *place)[:4], abs=2e-5)


def test_of_equally_near_users_the_one_who_shares_more_is_kept():
    counts = {(u, i, 0): 1 for u, items in enumerate([2, 7, 3, 7]) for i in range(items)}
    capped = listed(nearest_similarities(cells_of(counts, (4, 7, 1)), 1, 1, Threads(1)))
    assert [v for _, v, _ in capped] == [1, 3, 1, 1]


def _crowd(users):
    zeros = np.zeros(users, np.int32)
    return Cells.summed(np.arange(users), zeros, zeros, None, (users, 1, 1))


def _peak(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_too_large_a_tensor_is_refused_before_it_is_built(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**9)
    similarities(_crowd(3), 3, Threads(1))

    def job():
        with pytest.raises(TooLargeError, match=r"about 2\d\.\d GB.*neighbours"):
            similarities(_crowd(100_000), 3, Threads(1))

    assert _peak(job) < 50e6


def test_memory_with_a_cap_grows_with_the_users():
    similarities(_crowd(3), 3, Threads(1), 5)
    small, large = (
        _peak(lambda n=users: similarities(_crowd(n), 3, Threads(1), 5)) for users in (1000, 4000)
    )
    assert large < 5 * small
