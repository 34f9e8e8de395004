import math

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from driftrec.errors import InputError
from driftrec.tensor.line_search import CURVATURE, SUFFICIENT_DECREASE, Trial, search
from driftrec.tensor.ncg import Limits, minimize

START = np.array([-1.2, 1.0, 0.5])


class Function:
    def __init__(self, value=rosen, gradient=rosen_der, interrupt_at=None):
        self._value, self._gradient, self._interrupt_at = value, gradient, interrupt_at
        self.calls = 0

    def value(self, point):
        self.calls += 1
        if self.calls == self._interrupt_at:
            raise KeyboardInterrupt
        return float(self._value(point))

    def evaluate(self, point):
        return self.value(point), self._gradient(point)


def meets_wolfe(origin, found):
    decreased = found.value <= origin.value + SUFFICIENT_DECREASE * found.step * origin.slope
    return decreased and abs(found.slope) <= -CURVATURE * origin.slope


@pytest.mark.parametrize("first", [1e-3, 1e-1, 10, 1e3])
@pytest.mark.parametrize(
    "line",
    [
        lambda a: Trial(a, -a / (a * a + 2), (a * a - 2) / (a * a + 2) ** 2),
        lambda a: Trial(a, (a + 0.1) ** 5 - 2 * (a + 0.1) ** 4, (5 * a - 7.5) * (a + 0.1) ** 3),
        lambda a: Trial(a, (a - 1) ** 2 if a < 5 else math.inf, 2 * (a - 1)),
    ],
    ids=["flat tail", "flat start", "overflow"],
)
def test_the_search_meets_the_strong_wolfe_conditions(line, first):
    assert meets_wolfe(line(0.0), search(line, line(0.0), first))


def test_the_search_on_random_polynomials_of_degree_six():
    random = np.random.default_rng(0)
    for _ in range(300):
        f = np.polynomial.Polynomial([0, -1, *random.normal(size=4) * 3, 1])
        slope = f.deriv()

        def line(step, f=f, slope=slope):
            return Trial(step, float(f(step)), float(slope(step)))

        assert meets_wolfe(line(0.0), search(line, line(0.0), 10 ** random.uniform(-2, 2)))


def test_a_quadratic_takes_as_many_iterations_as_it_has_variables():
    scales = np.array([1.0, 5, 30])
    bowl = Function(lambda x: scales @ x**2 / 2, lambda x: scales * x)
    point, record = minimize(bowl, START, Limits())
    assert (record.iterations, record.stopped) == (3, "gradient tolerance")
    assert np.abs(point).max() < 1e-9


def test_it_descends_to_the_minimum_and_keeps_a_true_record():
    function = Function()
    point, record = minimize(function, START, Limits(tolerance=0, gradient_tolerance=1e-9))
    assert point == pytest.approx(np.ones(3), abs=1e-5) and record.converged
    assert np.all(np.diff(record.values) < 0) and record.values[-1] == rosen(point)
    assert record.evaluations == function.calls


def test_each_limit_stops_it():
    assert minimize(Function(), START, Limits(iterations=3))[1].iterations == 3
    assert minimize(Function(), START, Limits(tolerance=0.5))[1].stopped == "tolerance"
    for most in range(2, 12):
        _, record = minimize(function := Function(), START, Limits(evaluations=most))
        assert (function.calls, record.stopped) == (most, "evaluation limit")
    misleading = Function(lambda x: 1.0, np.ones_like)
    assert minimize(misleading, START, Limits())[1].stopped == "no lower value"


def test_a_tiny_gradient_at_the_start_does_not_stop_it():
    faint = Function(lambda x: 1e-12 * rosen(x), lambda x: 1e-12 * rosen_der(x))
    assert rosen(minimize(faint, START, Limits())[0]) < 1e-3


def test_ctrl_c_keeps_the_last_iterate():
    point, record = minimize(Function(interrupt_at=20), START, Limits())
    assert record.stopped == "interrupted" and not record.converged
    assert point.tolist() == minimize(Function(), START, Limits(record.iterations))[0].tolist()


def test_an_overflow_at_the_start_is_an_error():
    with pytest.raises(InputError, match="overflows"):
        minimize(Function(lambda x: math.inf), START, Limits())
