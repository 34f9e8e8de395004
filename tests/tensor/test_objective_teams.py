import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from driftrec.tensor import dense, layout, sides, table
from driftrec.tensor.ncg import Limits, minimize
from driftrec.tensor.objective import CoupledObjective
from driftrec.tensor.points import Space
from driftrec.tensor.similarity import similarities
from tests.teams import together
from tests.tensor.reference import cells_of, random_counts

LAYOUTS = {
    "no z": None,
    "tiled": {"piece_cost": -math.inf},
    "listed": {"piece_cost": math.inf},
    "capped": {"neighbours": 3},
}
WIDE, DEEP = (140, 20, 2), (12, 150, 3)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(dense, "_BAND", 64)
    monkeypatch.setattr(layout, "_BLOCK_COST", 5000.0)


def own_objective(shape, borders, z, with_y, executor, events=500):
    """A member's objective, from nothing but its own users' rows."""
    first, stop = borders[executor.team.member : executor.team.member + 2]
    cells = cells_of(random_counts(0, shape, events), shape)
    own = (first <= cells.user) & (cells.user < stop)
    columns = {name: getattr(cells, name)[own] for name in ("item", "period", "value")}
    x = replace(cells, user=cells.user[own] - first, shape=(stop - first, *shape[1:]), **columns)
    y = np.random.default_rng(0).integers(0, 3, (shape[0], 4)).astype(float)
    y[-1] = 0
    z = z and similarities(x, 2, executor, **z)
    return CoupledObjective(x, csr_array(y[first:stop]) if with_y else None, z, 2, executor)


def fit(shape, borders, z, with_y, limits):
    def job(executor):
        space = Space(own_objective(shape, borders, z, with_y, executor))
        point, record = minimize(space, space.start(1), limits)
        return space.fitted(point), record, space.cells

    return together(len(borders) - 1, job)


def assert_any_team_gives_the_same_bits(shape, *problem):
    users = shape[0]
    [(whole, record, cells)] = fit(shape, [0, users], *problem)
    for borders in ([0, users // 3, users], [0, 1, users - 1, users]):
        members = fit(shape, borders, *problem)
        for member, (factors, *rest) in enumerate(members):
            own = slice(*borders[member : member + 2])
            expected = whole._replace(A1=whole.A1[own], U1=whole.U1[own])
            assert [f.tobytes() for f in factors] == [f.tobytes() for f in expected]
            assert rest == [record, cells]
    return record


@pytest.mark.parametrize("with_y", [False, True])
@pytest.mark.parametrize("z", LAYOUTS)
def test_any_team_converges_to_the_same_bits(z, with_y):
    record = assert_any_team_gives_the_same_bits(WIDE, LAYOUTS[z], with_y, Limits(tolerance=1e-4))
    assert record.converged and record.iterations > 20


@pytest.mark.parametrize("shape", [WIDE, DEEP])
@pytest.mark.parametrize("cells_for_a_share", [0, math.inf], ids=["scattered", "two visits"])
def test_so_does_each_way_to_visit_the_cells(shape, cells_for_a_share, monkeypatch):
    monkeypatch.setattr(sides, "_CELLS_FOR_A_SHARE", cells_for_a_share)
    monkeypatch.setattr(table, "_VALUES_IN_A_MEETING", 50)
    assert_any_team_gives_the_same_bits(shape, LAYOUTS["capped"], True, Limits(10))


def test_members_with_no_block_of_their_own_keep_step(monkeypatch):
    monkeypatch.setattr(layout, "_BLOCK_COST", 1e9)
    assert_any_team_gives_the_same_bits(DEEP, LAYOUTS["tiled"], True, Limits(10))


def test_an_uneven_team_shares_the_rows_evenly_and_meets_seldom():
    def job(executor):
        shape, team, meetings = (900, 600, 2), executor.team, []
        objective = own_objective(shape, [0, 100, 900], LAYOUTS["capped"], True, executor, 4000)
        space, exchange = Space(objective), team.exchange
        start = space.start(0)
        team.exchange = lambda parcels: meetings.append(1) or exchange(parcels)
        return objective.size, minimize(space, start, Limits(15))[1].evaluations, len(meetings)

    (one, evaluations, meetings), (other, _, _) = together(2, job)
    assert one == pytest.approx(other, rel=0.2)
    assert meetings <= 2 * evaluations + 1  # one for a line, one for a probe and two for a trial
