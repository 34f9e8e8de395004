"""Confidence intervals, paired t-tests and the verdict.

Values of one user (at several cuts, or for several ratings) are not independent, so the standard
error comes from each user's summed residuals, with one degree of freedom fewer than there are
users. Where every user has one value, this is the ordinary t-test.
"""

import math
from collections.abc import Callable, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from driftrec.kernels.arrays import Array, Doubles

LEVEL = 0.05
"""A difference is significant below this p, and an interval holds with one minus this."""

# With fewer users, a mean of such skewed values is far from Student's law. A split is a mean.
_FEWEST = {"user": 10, "split": 3}
_TESTS = {"model": pl.String, "against": pl.String} | dict.fromkeys(
    ("difference", "low", "high", "p"), pl.Float64
)


class Estimate(NamedTuple):
    """A mean with its 95 % interval, and the two-sided p of its being zero."""

    mean: float
    low: float | None
    high: float | None
    p: float | None
    users: int


def estimate(values: Array, users: Array) -> Estimate:
    """The mean of some values. `users` holds the code of each value's user."""
    mean, count = float(values.mean(dtype=float)), int(np.count_nonzero(np.bincount(users)))
    if count < 2:
        return Estimate(mean, None, None, None, count)
    residuals = np.bincount(users, values - mean)
    error = math.sqrt(np.square(residuals).sum() * count / (count - 1)) / len(values)
    margin = float(stdtrit(count - 1, 1 - LEVEL / 2)) * error
    p = 2 * float(stdtr(count - 1, -abs(mean) / error)) if error else float(mean == 0)
    return Estimate(mean, mean - margin, mean + margin, p, count)


def ranked(scores: Mapping[str, Array], *, lower_wins: bool = False) -> list[str]:
    """The models, best mean first."""
    return sorted(scores, key=lambda name: scores[name].mean() * (1 if lower_wins else -1))


def paired_tests(
    scores: Mapping[str, Array], users: Array, *, lower_wins: bool = False
) -> pl.DataFrame:
    """A t-test of each model against each worse one. All have scores for the same cases.

    The columns are model, against, difference, low, high, p, and `p_holm`, which allows for the
    number of pairs.
    """
    pairs = combinations(ranked(scores, lower_wins=lower_wins), 2)
    rows = [(a, b, *estimate(scores[a] - scores[b], users)[:4]) for a, b in pairs]
    tests = pl.DataFrame(rows, _TESTS, orient="row")
    return tests.with_columns(pl.Series("p_holm", holm(tests["p"].to_numpy()), nan_to_null=True))


def holm(p: Doubles) -> Doubles:
    """p-values raised so that the chance of any false finding among them stays below the level.

    >>> holm(np.array([0.04, 0.01, 0.03])).tolist()
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(p)
    raised = np.empty(len(p))
    raised[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(raised, 1)


def verdict(
    metric: str,
    scores: Mapping[str, Array],
    users: Array,
    *,
    lower_wins: bool = False,
    shown: Callable[[float], float] = float,
    unit: str = "user",
) -> str:
    """A sentence on which model wins by `metric`. `shown` turns a mean into the figure to quote.

    The winner is picked after the fact, so it must beat every rival with Holm's correction.
    `unit` says what the codes in `users` stand for.
    """
    best, *rivals = ranked(scores, lower_wins=lower_wins)
    own = estimate(scores[best], users)
    figure = {name: f"{shown(float(values.mean())):.4f}" for name, values in scores.items()}
    people = f"{own.users:,} {unit}{'' if own.users == 1 else 's'}"
    if not rivals:
        return f"{best} has {metric} {figure[best]} over {people}."
    tests = paired_tests(scores, users, lower_wins=lower_wins).filter(model=best)
    if level := tests.filter(difference=0)["against"].to_list():
        return f"{_listed([best, *level])} tie, with {metric} {figure[best]} over {people}."
    lead = f"{metric} {figure[best]} against {figure[rivals[0]]} for {rivals[0]}"
    if own.users < _FEWEST[unit]:
        return f"{best} leads, with {lead}, but a test on {people} cannot tell that from chance."
    close = tests.filter(pl.col("p_holm") >= LEVEL)
    if len(close):
        return (
            f"{best} leads, with {lead}, but its lead over {_listed(close['against'].to_list())} "
            f"is not significant ({_p(close['p_holm'].to_list(), min)}, {people})."
        )
    return (
        f"{best} wins, with {lead}, and its lead{' over every rival' if rivals[1:] else ''} "
        f"is significant ({_p(tests['p_holm'].to_list(), max)}, {people})."
    )


def _p(values: list[float], bound: Callable[[list[float]], float]) -> str:
    p = bound(values)
    sign = "=" if len(values) == 1 or p == 1 else "≤" if bound is max else "≥"
    return "p < 0.001" if p < 0.001 else f"p {sign} {p:.3f}"


def _listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]
