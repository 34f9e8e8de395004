"""Nonlinear conjugate gradients with Hestenes–Stiefel updates.

The solver sees only an objective. Of a vector it asks no more than `+`, `-`, `*` and `@`, and of a
product only `float`, so the vectors may live wherever the objective does.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from driftrec.errors import InputError
from driftrec.kernels.arrays import State
from driftrec.tensor.line_search import MOST_TRIALS, Trial, quadratic_minimum, search

Vector = TypeVar("Vector", bound=Any)

RESTART = 20
INTERRUPTED = "interrupted"
_VISIBLE = 1e-5  # a relative change that stands well clear of float32 rounding
_MOST_PROBES = 10


class Objective(Protocol[Vector]):
    def value(self, point: Vector) -> float:
        """The value alone, where that is cheaper."""

    def evaluate(self, point: Vector) -> tuple[float, Vector]:
        """The value and the gradient."""


@dataclass(frozen=True)
class Limits:
    iterations: int = 10_000
    evaluations: int = 100_000
    tolerance: float = 1e-6
    """The relative change of the value in one iteration."""
    gradient_tolerance: float = 1e-5
    """The length of the gradient, as a share of its length at the start."""


@dataclass
class Convergence:
    """The value and the gradient's length at the start and after each iteration."""

    values: list[float] = field(default_factory=list)
    gradient_norms: list[float] = field(default_factory=list)
    evaluations: int = 0
    stopped: str = ""
    """`tolerance`, `gradient tolerance`, `no lower value`, `iteration limit`, `evaluation limit`
    or `interrupted`."""

    def __repr__(self) -> str:
        where = f"{self.values[0]:.6g} to {self.values[-1]:.6g}" if self.values else "no value"
        return f"Convergence({self.iterations} iterations, {where}, stopped: {self.stopped})"

    @property
    def iterations(self) -> int:
        return len(self.values) - 1

    @property
    def converged(self) -> bool:
        return self.stopped in ("tolerance", "gradient tolerance", "no lower value")

    def state(self) -> State:
        return {k: np.array(v) if isinstance(v, list) else v for k, v in vars(self).items()}

    @classmethod
    def restore(cls, state: State) -> Self:
        values, norms = state["values"].tolist(), state["gradient_norms"].tolist()
        return cls(values, norms, state["evaluations"], state["stopped"])


def minimize(
    objective: Objective[Vector],
    start: Vector,
    limits: Limits,
    watch: Callable[[Convergence], object] = lambda record: None,
) -> tuple[Vector, Convergence]:
    """The last iterate and how it was reached. `watch` is called after each iteration.

    Ctrl-C ends the descent as a limit does, once the starting point has been evaluated.
    """
    value, gradient = objective.evaluate(start)
    squared = float(gradient @ gradient)
    record = Convergence([value], [math.sqrt(squared)], evaluations=1)
    if not math.isfinite(value + record.gradient_norms[0]):
        raise InputError("The objective overflows at its starting point.")
    descent = _Descent(objective, record, limits.evaluations)
    iterates, reached = descent.iterates(start, value, gradient, squared), (start, 1)
    del start, gradient  # a vector can be a good part of the memory
    try:
        while not (stopped := _reason_to_stop(record, limits)):
            if (iterate := next(iterates, None)) is None:
                spent = record.evaluations >= limits.evaluations
                stopped = "evaluation limit" if spent else "no lower value"
                break
            point, value, norm = iterate
            record.values.append(value)
            record.gradient_norms.append(norm)
            reached = (point, len(record.values))  # one assignment, which Ctrl-C cannot split
            watch(record)
    except KeyboardInterrupt:
        stopped = INTERRUPTED
    point, steps = reached
    del record.values[steps:], record.gradient_norms[steps:]
    record.stopped = stopped
    return point, record


def _reason_to_stop(record: Convergence, limits: Limits) -> str:
    values, norms = record.values, record.gradient_norms
    if norms[-1] <= limits.gradient_tolerance * norms[0]:
        return "gradient tolerance"
    if len(values) > 1 and values[-2] - values[-1] <= limits.tolerance * abs(values[-2]):
        return "tolerance"
    return "iteration limit" if record.iterations >= limits.iterations else ""


@dataclass
class _Descent(Generic[Vector]):
    objective: Objective[Vector]
    record: Convergence
    most_evaluations: int

    def iterates(
        self, point: Vector, value: float, gradient: Vector, squared: float
    ) -> Iterator[tuple[Vector, float, float]]:
        """Each new point, its value and its gradient's length, while the value can be lowered."""
        direction, slope, steepest, gain = -gradient, -squared, True, 0.0
        for iteration in count(1):
            found = origin = Trial(0.0, value, slope)
            if slope < 0:
                found = self._along(point, gradient, direction, origin, gain)
            if found is origin:
                if steepest:
                    return
                direction, slope, steepest, gain = -gradient, -squared, True, 0.0
                continue
            point, gradient, squared, with_last = found.extra
            yield point, found.value, math.sqrt(squared)
            value, gain, bend = found.value, found.step * slope, found.slope - slope
            beta = (squared - with_last) / bend if bend > 0 else 0.0
            steepest = beta <= 0 or iteration % RESTART == 0
            direction = -gradient if steepest else direction * beta - gradient
            slope = -squared if steepest else found.slope * beta - squared

    def _along(
        self, point: Vector, last: Vector, direction: Vector, origin: Trial, gain: float
    ) -> Trial:
        """Search a line from a point whose gradient is `last`, expecting the last line's `gain`.

        Without one, the line is the steepest, and the first guess is a step of unit length.
        """
        blind = not gain
        guess = 1 / math.sqrt(-origin.slope) if blind else gain / origin.slope

        def try_step(step: float) -> Trial:
            self.record.evaluations += 1
            moved = direction * step + point
            value, gradient = self.objective.evaluate(moved)
            # All are asked for before any is read, so a team meets once and a card waits once.
            products = [gradient @ other for other in (direction, gradient, last)]
            slope, *others = map(float, products)
            return Trial(step, value, slope, (moved, gradient, *others))

        # One value, at a third of a trial's price, usually makes the first trial the only one.
        for _ in range(min(_MOST_PROBES, self.most_evaluations - self.record.evaluations - 1)):
            self.record.evaluations += 1
            probed = self.objective.value(direction * guess + point)
            if blind and abs(probed - origin.value) < _VISIBLE * abs(origin.value):
                guess *= 10  # beside huge counts, a unit step is lost in rounding
                continue
            better = quadratic_minimum(origin, guess, probed)
            guess = min(max(better, guess / 100), guess * 100) if better >= 0 else guess * 4
            break
        trials = min(MOST_TRIALS, self.most_evaluations - self.record.evaluations)
        return search(try_step, origin, guess, trials)
