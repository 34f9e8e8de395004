import math

import numpy as np
import pytest
from scipy.sparse import csr_array

from driftrec.kernels.executor import Threads
from driftrec.tensor import dense, layout
from driftrec.tensor.layout import Factors
from driftrec.tensor.ncg import Limits, minimize
from driftrec.tensor.objective import CoupledObjective
from driftrec.tensor.similarity import similarities
from tests.tensor import reference
from tests.tensor.reference import EXAMPLE, cells_of, example_cells, unpacked

LAYOUTS = {
    "tiled": {"piece_cost": -math.inf},
    "listed": {"piece_cost": math.inf},
    "capped": {"neighbours": 3},
}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(dense, "_BAND", 64)
    monkeypatch.setattr(layout, "_BLOCK_COST", 1000.0)


def random_case(layout, rank, shape=(90, 60, 2), threads=2):
    counts = reference.random_counts(rank, shape, 5 * shape[0])
    cells, random = cells_of(counts, shape), np.random.default_rng(rank)
    y = random.integers(0, 3, (shape[0], 4)).astype(float)
    z = similarities(cells, 2, Threads(threads), **LAYOUTS[layout])
    coupled = CoupledObjective(cells, csr_array(y), z, rank, Threads(threads))
    return coupled, random.normal(size=coupled.size), (counts, y, unpacked(z))


@pytest.mark.parametrize("layout", ["tiled", "listed"])
def test_the_worked_example(layout):
    counts, x = (cells_of(example_cells(name), (4, 5, 3)) for name in ("counts", "decayed"))
    z = similarities(counts, EXAMPLE["omega"], Threads(1), **LAYOUTS[layout])
    coupled = CoupledObjective(x, csr_array(np.array(EXAMPLE["Y"])), z, 2, Threads(1))
    point, gradient = (
        np.concatenate(Factors(**EXAMPLE[name])).ravel() for name in ("factors", "gradient")
    )
    assert coupled.terms(point) == pytest.approx(EXAMPLE["objective_terms"])
    assert coupled.evaluate(point)[1] == pytest.approx(gradient, abs=1e-6)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rank", [1, 20, 32, 70])
def test_kernels_equal_the_literal_loops(layout, rank):
    coupled, point, data = random_case(layout, rank)
    terms, expected = reference.objective(*data, coupled.factors(point))
    coupled.evaluate(point * 1e30)  # nothing of an earlier call may linger, infinities included
    value, gradient = coupled.evaluate(point)
    assert coupled.terms(point) == pytest.approx(terms, rel=1e-6)
    assert value == coupled.value(point) == pytest.approx(sum(terms.values()), rel=1e-6)
    for found, wanted in zip(coupled.factors(gradient), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-6 * np.abs(wanted).max())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_gradient_equals_finite_differences(layout):
    coupled, point, _ = random_case(layout, 2, (9, 7, 3), threads=1)
    # The objective is quadratic in any one variable, so a long step has no error of its own.
    differences = [coupled.value(point + e) - coupled.value(point - e) for e in np.eye(len(point))]
    assert coupled.evaluate(point)[1] == pytest.approx(np.array(differences) / 2, abs=1e-5)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_threads_change_no_bit(layout):
    cases = [random_case(layout, 5, threads=threads) for threads in (1, 2)]
    one, two = (minimize(coupled, point, Limits(10))[0] for coupled, point, _ in cases)
    assert one.tobytes() == two.tobytes()


def test_what_the_model_says_of_an_unknown_cell_changes_nothing():
    counts = {(0, 0, 0): 2, (1, 0, 0): 1, (2, 1, 0): 4, (3, 1, 0): 1}
    cells = cells_of(counts, (4, 2, 1))
    z = similarities(cells, 1, Threads(1), **LAYOUTS["tiled"])
    coupled = CoupledObjective(cells, None, z, 2, Threads(1))
    point = np.ones(coupled.size)
    factors = coupled.factors(point)
    factors.A1[:] = [[1, 0], [1, 0], [0, 1], [0, 1]]
    before = coupled.value(point)
    factors.A2[1, 0] = factors.U1[2:, 0] = 1e6  # seen only by the first two users' unknown cells
    value, gradient = coupled.evaluate(point)
    assert value == before and not coupled.factors(gradient).A2[1, 0]


def test_a_term_without_cells_is_absent():
    cells = cells_of({(0, 0, 0): 1, (1, 1, 0): 1}, (2, 2, 1))
    z = similarities(cells, 3, Threads(1))
    coupled = CoupledObjective(cells, csr_array((2, 0)), z, 3, Threads(1))
    assert coupled.cells == {"x": 2} and coupled.size == 5 * 3


def test_planted_factors_are_recovered_from_a_third_of_the_cells():
    random, shape = np.random.default_rng(0), (40, 30, 6)
    a, b, c, v = (random.gamma(1, size=(size, 3)) for size in (*shape, 5))
    whole = np.einsum("ur,ir,tr->uit", a, b, c)
    known = {place: whole[place] for place in np.ndindex(shape) if random.random() < 1 / 3}
    coupled = CoupledObjective(cells_of(known, shape), csr_array(a @ v.T), None, 3, Threads(1))
    point, record = minimize(coupled, coupled.start(0), Limits())
    found = coupled.factors(point)
    assert record.converged
    np.testing.assert_allclose(np.einsum("ur,ir,tr->uit", *found[:3]), whole, atol=0.02)
    congruence = 1
    for planted, fitted in zip((a, b, c, v), found[:4], strict=True):
        units = [factor / np.linalg.norm(factor, axis=0) for factor in (planted, fitted)]
        congruence *= np.abs(units[0].T @ units[1])
    assert congruence.max(axis=1).min() > 0.9999
