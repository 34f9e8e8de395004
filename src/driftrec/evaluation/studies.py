"""Two studies for any test of lists: of users with little history, and of a thinner log."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral, Real

import numpy as np
import polars as pl

from driftrec.backtest.cuts import packed, tallied
from driftrec.errors import InputError
from driftrec.evaluation.trial import Trial

SHARES = (1.0, 0.9, 0.8, 0.7, 0.6)
"""The usual levels of the sparsity study."""


def with_cold(trial: Trial, most: int) -> Trial:
    """The same trial, in which a user is cold with at most this many distinct past items."""
    if not isinstance(most, Integral) or most < 0:
        raise InputError(f"cold is a number of items, from 0 up, not {most!r}.")
    if not most:
        return trial
    pairs = tallied(packed(trial.past.user, trial.past.item))[0]
    items = np.bincount(pairs >> 32, minlength=len(trial.past.users))
    return replace(trial, cold=items[trial.truth.users] <= most)


def cold_note(trials: Iterable[Trial], most: int) -> str:
    """Who counts as cold, and the cuts at which nobody does."""
    history = f"at most {most} item{'' if most == 1 else 's'}" if most else "no event"
    note = f"A user with {history} before the cut is cold."
    cuts = {trial.past.clock.show(trial.window.cut): trial.cold.any() for trial in trials}
    if not any(cuts.values()):
        return f"{note} No tested user is."
    without = [cut for cut, has_cold in cuts.items() if not has_cold]
    return f"{note} No tested user is cold at {', '.join(without)}." if without else note


def sparsity_shares(given: bool | float | Iterable[float]) -> list[float]:
    """The shares of the past to learn from, from 1 down, or none without the study.

    >>> sparsity_shares([0.25, 0.5]), sparsity_shares(False)
    ([1.0, 0.5, 0.25], [])
    """
    if isinstance(given, bool):
        return list(SHARES) if given else []
    shares = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(share, Real) and 0 < float(share) <= 1 for share in shares):
        raise InputError(f"sparsity takes shares above 0 and up to 1, such as 0.8, not {given!r}.")
    return sorted({1.0, *map(float, shares)}, reverse=True) if shares else []


def thinned(trial: Trial, share: float, seed: int) -> Trial:
    """The same test after a random share of the past. A smaller share is part of a larger one."""
    places = np.random.default_rng(seed).permutation(len(trial.past))
    return replace(trial, past=trial.past.take(places < max(1, round(share * len(places)))))


def sparsity_table(figures: Mapping[float, pl.DataFrame]) -> pl.DataFrame:
    """Each share's rows of metrics, with the part of its full-log value that a model `retains`."""
    table = pl.concat(
        rows.select(pl.lit(s).alias("share"), pl.all()) for s, rows in figures.items()
    )
    full = pl.col("value").first().over("metric", "model")
    return table.with_columns(retains=pl.when(full > 0).then(pl.col("value") / full))
