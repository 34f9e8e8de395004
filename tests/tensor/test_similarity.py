import math
import operator
import tracemalloc
from collections import Counter
from functools import partial, reduce
from itertools import pairwise

import numpy as np
import pytest

from driftrec.errors import TooLargeError
from driftrec.kernels import memory
from driftrec.kernels.executor import Threads
from driftrec.tensor import crowd, dense, similarity
from driftrec.tensor.cells import Cells
from driftrec.tensor.similarity import nearest_similarities, similarities
from tests.teams import together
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


def _shares(counts, shape, borders):
    """Each member's cells, with its users coded from 0."""
    whole = cells_of(counts, shape)
    for first, stop in pairwise(borders):
        own = (first <= whole.user) & (whole.user < stop)
        columns = (whole.user[own] - first, whole.item[own], whole.period[own], whole.value[own])
        yield Cells(*columns, (stop - first, *shape[1:]), whole.ages)


def _fibres(blocks, first=0):
    return {
        (int(left) + first, int(period)): (right.tolist(), values.tolist())
        for block in blocks
        for left, period, right, values in zip(
            block.left,
            block.period,
            *(np.split(column, np.cumsum(block.sizes)[:-1]) for column in block[3:]),
            strict=True,
        )
    }


@pytest.fixture
def team(monkeypatch):
    """Counts, members' borders and members' cells. One member has no cell, and periods are thin."""
    monkeypatch.setattr(crowd, "_CELLS_AT_A_MEETING", 300)
    monkeypatch.setattr(similarity, "_USERS_IN_A_MERGE", 3)
    monkeypatch.setattr(dense, "_BAND", 64)
    shape, borders = (150, 40, 7), [0, 50, 53, 140, 150]
    counts = reference.random_counts(0, (150, 40, 4), 1200)
    counts = {cell: count for cell, count in counts.items() if not 50 <= cell[0] < 53}
    counts |= {(0, 0, 5): 1, (0, 1, 5): 1, (1, 3, 6): 1, (149, 3, 6): 2}
    return cells_of(counts, shape), borders, list(_shares(counts, shape, borders))


def test_a_team_finds_the_same_nearest_neighbours(team):
    whole, borders, shares = team
    alone = nearest_similarities(whole, 3, 4, Threads(2))
    parts = together(4, lambda on: nearest_similarities(shares[on.team.member], 3, 4, on))
    assert [part.shape for part in parts] == [(size, 150, 7) for size in np.diff(borders)]
    users = [part.user + first for part, first in zip(parts, borders, strict=False)]
    assert np.array_equal(np.concatenate(users), alone.user)
    in_order = Cells.summed(alone.user, alone.item, alone.period, alone.value, alone.shape)
    for name in ("item", "period", "value"):
        joined = np.concatenate([getattr(part, name) for part in parts])
        assert np.array_equal(joined, getattr(in_order, name))


@pytest.mark.parametrize(
    ("neighbours", "piece_cost"), [(None, -math.inf), (None, math.inf), (None, 0), (4, 0)]
)
def test_a_team_builds_the_same_tensor(team, neighbours, piece_cost):
    whole, borders, shares = team
    build = partial(similarities, omega=3, neighbours=neighbours, piece_cost=piece_cost)
    alone = build(whole, executor=Threads(2))
    parts = together(4, lambda on: build(shares[on.team.member], executor=on))
    assert {part.size for part in parts} == {alone.size}
    fibres = [_fibres(z.listed, first) for z, first in zip(parts, borders, strict=False)]
    assert reduce(operator.or_, fibres) == _fibres(alone.listed)

    def bands(*tensors):
        return sorted(
            (b.period, b.users.tolist(), b.tiles.tobytes()) for z in tensors for b in z.bands
        )

    assert bands(*parts) == bands(alone)
    assert all(bool(part.bands) == bool(alone.bands) for part in parts)


@pytest.mark.parametrize("omega", [1, 3, 64])
def test_ties_go_to_more_shared_items_and_then_to_the_earlier_user(omega):
    shape = (120, 200, 1)
    counts = dict.fromkeys(reference.random_counts(1, shape, 900), 1)
    baskets = [{i for u, i, _ in counts if u == user} for user in range(120)]
    capped = listed(nearest_similarities(cells_of(counts, shape), omega, 5, Threads(1)))
    for user, basket in enumerate(baskets):
        shared = [(-len(basket & other), v) for v, other in enumerate(baskets) if v != user]
        nearest = {v for count, v in sorted(shared)[:5] if count}
        assert {v for u, v, _ in capped if u == user} == nearest


@pytest.fixture
def few_steps(monkeypatch):
    monkeypatch.setattr(crowd, "_STEPS_IN_A_PERIOD", 0)
    monkeypatch.setattr(crowd, "_STEPS_FOR_A_CELL", 2)


def test_a_short_search_keeps_true_similarities_and_full_lists(team, few_steps):
    counts = listed(team[0])
    exact = reference.similarity(counts, 3)
    capped = listed(nearest_similarities(team[0], 3, 4, Threads(2)))
    assert capped == pytest.approx({cell: exact[cell] for cell in capped})
    sizes = Counter((u, t) for u, _, t in capped)
    assert sizes == {key: min(n, 4) for key, n in Counter((u, t) for u, _, t in exact).items()}
    best = {key: sorted(z for (u, _, t), z in exact.items() if (u, t) == key)[-4:] for key in sizes}
    assert 0.9 < sum(capped.values()) / sum(map(sum, best.values())) < 0.999


def test_a_short_search_is_the_same_on_a_team(team, few_steps):
    test_a_team_finds_the_same_nearest_neighbours(team)
    test_a_team_builds_the_same_tensor(team, 4, 0)


def test_an_item_that_everyone_has_costs_linear_time(few_steps):
    z = similarities(_crowd(300_000), 3, Threads(1), 2)  # all pairs would take minutes
    assert z.size == 600_000
