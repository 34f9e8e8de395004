"""A step that meets the strong Wolfe conditions, by the method of Moré and Thuente (1994).

The search keeps the best trial and the other end of an interval, and chooses each next step by
cubic and quadratic interpolation. It knows nothing but values and slopes.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

SUFFICIENT_DECREASE = 1e-4
CURVATURE = 1e-2
MOST_TRIALS = 20
_SHRINK = 0.66  # an interval that two trials do not shrink to this share is bisected
_LEAST_GROWTH, _MOST_GROWTH = 1.1, 4.0
_NARROWEST = 1e-7  # of the step; below it, float32 objectives differ only by rounding


class Trial(NamedTuple):
    """The function at one step along the line."""

    step: float
    value: float
    slope: float
    extra: Any = None
    """Whatever the caller wants back, such as the point and its gradient."""


def search(
    try_step: Callable[[float], Trial], origin: Trial, step: float, trials: int = MOST_TRIALS
) -> Trial:
    """The first trial that meets both conditions or, failing that, the lowest, `origin` included.

    `origin` lies at step 0 and slopes down.

    >>> parabola = lambda step: Trial(step, (step - 3) ** 2, 2 * (step - 3))
    >>> round(search(parabola, parabola(0.0), 10.0).step, 2)
    3.0
    """
    demanded = SUFFICIENT_DECREASE * origin.slope
    lowest = best = other = origin
    bracketed, tilt, widths = False, demanded, (math.inf, math.inf)
    for _ in range(trials):
        trial = try_step(step)
        if not math.isfinite(trial.value + trial.slope):
            step = best.step + (step - best.step) / 1000
            continue
        lowest = trial if trial.value < lowest.value else lowest
        decreased = trial.value <= origin.value + step * demanded
        if decreased and abs(trial.slope) <= -CURVATURE * origin.slope:
            return trial
        trial = trial._replace(extra=None)  # it may be large, and only the lowest's is wanted
        # Until a trial decreases enough and slopes up, the demanded decrease counts as the level.
        tilt = 0.0 if decreased and trial.slope >= 0 else tilt
        level = tilt if not decreased and trial.value <= best.value else 0.0
        ends = [_tilted(end, level) for end in (best, other, trial)]
        step = _next_step(ends[0], ends[1], ends[2], bracketed)
        if ends[2].value > ends[0].value:
            other, bracketed = trial, True
        elif ends[2].slope * ends[0].slope < 0:
            other, best, bracketed = best, trial, True
        else:
            best = trial
        if bracketed:
            low, high = sorted((best.step, other.step))
            if high - low <= _NARROWEST * high:
                break
            if high - low >= _SHRINK * widths[0] or not low < step < high:
                step = (low + high) / 2
            widths = (widths[1], high - low)
    return lowest


def _tilted(trial: Trial, slope: float) -> Trial:
    return Trial(trial.step, trial.value - slope * trial.step, trial.slope - slope)


def _next_step(best: Trial, other: Trial, trial: Trial, bracketed: bool) -> float:
    """The paper's four cases. A step that cannot be interpolated is NaN, and leads to bisection."""
    cubic, stride = _cubic_minimum(best, trial), trial.step - best.step

    def distance(step: float) -> float:
        return abs(step - trial.step)

    if trial.value > best.value:
        quadratic = quadratic_minimum(best, trial.step, trial.value)
        nearer = abs(cubic - best.step) < abs(quadratic - best.step)
        return cubic if nearer else (cubic + quadratic) / 2
    if trial.slope * best.slope < 0:
        return max(_secant(best, trial), cubic, key=distance)
    farthest = other.step if bracketed else trial.step + _MOST_GROWTH * stride
    if abs(trial.slope) >= abs(best.slope):
        return _cubic_minimum(trial, other) if bracketed else farthest
    onward = cubic if (cubic - trial.step) * stride > 0 else farthest
    if bracketed:
        limit = trial.step + _SHRINK * (other.step - trial.step)
        return min(onward, _secant(best, trial), limit, key=distance)
    step = max(onward, _secant(best, trial), trial.step + _LEAST_GROWTH * stride)
    return min(step, farthest)


def quadratic_minimum(known: Trial, step: float, value: float) -> float:
    """The lowest step of the parabola through a trial and one more value, or NaN if it has none."""
    stride = step - known.step
    bend = value - known.value - known.slope * stride
    return known.step - known.slope * stride * stride / (2 * bend) if bend > 0 else math.nan


def _secant(a: Trial, b: Trial) -> float:
    return b.step + (a.step - b.step) * b.slope / (b.slope - a.slope)


def _cubic_minimum(a: Trial, b: Trial) -> float:
    """The local minimum of the cubic with these values and slopes, or NaN if it has none."""
    stride = b.step - a.step
    try:
        theta = a.slope + b.slope - 3 * (b.value - a.value) / stride
        root = math.copysign(math.sqrt(theta * theta - a.slope * b.slope), stride)
        return b.step - stride * (b.slope + root - theta) / (b.slope - a.slope + 2 * root)
    except (ValueError, ZeroDivisionError):
        return math.nan
