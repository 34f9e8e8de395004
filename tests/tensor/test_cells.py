from collections import Counter

import numpy as np
import polars as pl
import pytest

from driftrec.data.periods import Periods
from driftrec.data.reading import read_events
from driftrec.tensor.cells import Cells
from driftrec.tensor.dynamics import exponential_decay, flat_decay, preference_dynamics
from tests.tensor import reference
from tests.tensor.reference import EXAMPLE, cells_of, example_cells, listed


@pytest.mark.parametrize("weighted", [False, True])
def test_cells_are_the_sorted_sums_of_their_events(weighted):
    random = np.random.default_rng(1)
    places = [random.integers(size, size=500) for size in (7, 11, 3)]
    weights = random.integers(1, 5, 500)
    expected = Counter()
    for *place, weight in zip(*places, weights, strict=True):
        expected[tuple(place)] += weight if weighted else 1
    cells = Cells.summed(*places, weights if weighted else None, (7, 11, 3))
    assert listed(cells) == expected
    assert list(listed(cells)) == sorted(expected, key=lambda c: (c[0], c[2], c[1]))
    assert listed(cells.transposed()) == {(i, u, t): v for (u, i, t), v in expected.items()}


def test_a_shape_past_two_to_the_63():
    last = 2**31 - 2
    known = {(0, last, 9): 1.0, (last, 0, 0): 2.0, (last, last, 9): 3.0}
    assert listed(cells_of(known, (last + 1, last + 1, 10))) == known


def test_empty_periods_get_no_number_but_count_as_age():
    events = pl.DataFrame({"user": list("aaa"), "item": list("xyx"), "time": [1, 5, 6]})
    log = read_events(events).ordered()
    cells = Cells.of(log, Periods.covering(log.clock, 1, 9, "1"))
    assert cells.shape == (1, 2, 3) and cells.ages.tolist() == [5, 1, 0]
    decayed = exponential_decay(cells, preference_dynamics(cells))
    assert decayed.value == pytest.approx(np.exp([-2.5, -0.5, 0]))


def test_the_worked_example():
    counts = cells_of(example_cells("counts"), (4, 5, 3))
    rates = preference_dynamics(counts)
    assert rates == pytest.approx([EXAMPLE["upd"][user] for user in EXAMPLE["users"]])
    assert listed(exponential_decay(counts, rates)) == pytest.approx(example_cells("decayed"))
    flat = listed(flat_decay(counts, rates))
    assert [flat[0, 0, 0], flat[0, 0, 1], flat[0, 0, 2], flat[2, 0, 0]] == [2, 1, 3, 0]


@pytest.mark.parametrize("periods", [1, 2, 5])
def test_dynamics_equal_the_formula(periods):
    shape = (40, 6, periods)
    counts = reference.random_counts(periods, shape, 100)
    rates = preference_dynamics(cells_of(counts, shape))
    assert rates == pytest.approx(reference.dynamics(counts, shape))
