"""The search of settings. A protocol supplies the score, from data before its test."""

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import product
from typing import Any, TypeAlias

import polars as pl

from driftrec.errors import InputError, TooLargeError
from driftrec.evaluation.entrants import Entrants, copy_of, own_settings, spelled
from driftrec.models.base import Model
from driftrec.progress import notice

MOST_CANDIDATES = 1000

Search: TypeAlias = bool | Mapping[str, Any]
"""True for each model's own search space, `{setting: values}`, or `{label: {setting: values}}`."""
Candidates: TypeAlias = dict[str, Entrants]
"""For each model that is searched, its variants by their settings. The first is the model."""


def candidates(models: Entrants, search: Search) -> Candidates:
    """Every variant to try, checked before anything is fitted."""
    if not search:
        return {}
    grids = {label: _grid(label, model, search) for label, model in models.items()}
    for key in search if isinstance(search, Mapping) else ():
        if key not in models and not any(key in grid for grid in grids.values()):
            raise InputError(f"{key!r} is not a setting of {' or '.join(models)}.")
    if not any(grids.values()):
        notice(f"There is nothing to search in {' or '.join(models)}. Give the values to try.")
    return {label: _variants(models[label], grid) for label, grid in grids.items() if grid}


def search_best(
    models: Entrants,
    variants: Candidates,
    score: Callable[[str, Entrants], list[float]],
    *,
    lower_wins: bool = False,
) -> tuple[Entrants, pl.DataFrame]:
    """The models with their best settings, and the table of model, settings, score and chosen.

    `score` is given a title and all the variants at once, so that it can run them side by side.
    """
    every = {f"{label} {name}": m for label, field in variants.items() for name, m in field.items()}
    found = dict(zip(every, score("Searching settings", every), strict=True))
    best, rows = dict(models), []
    for label, field in variants.items():
        scores = {name: found[f"{label} {name}"] for name in field}
        order = sorted(scores, key=scores.__getitem__, reverse=not lower_wins)
        best[label] = field[order[0]]
        rows += [(label, name, scores[name], name == order[0]) for name in order]
    return best, pl.DataFrame(rows, ["model", "settings", "score", "chosen"], orient="row")


def _grid(label: str, model: Model[Any], search: Search) -> dict[str, list[Any]]:
    if not isinstance(search, Mapping):  # a setting that the caller chose stays as it is
        space = model.settings_type.search_space
        return {key: values for key, values in space.items() if key not in own_settings(model)}
    own = search.get(label, {})
    if not isinstance(own, Mapping):
        raise InputError(f"The search of {label} maps settings to values, and is not {own!r}.")
    shared = {key: v for key, v in search.items() if key in model.settings_type.model_fields}
    return {
        key: list(v) if isinstance(v, Iterable) and not isinstance(v, str) else [v]
        for key, v in {**shared, **own}.items()
    }


def _variants(model: Model[Any], grid: dict[str, list[Any]]) -> Entrants:
    if (count := math.prod(map(len, grid.values()))) > MOST_CANDIDATES:
        raise TooLargeError(
            f"The search of {model.name} has {count:,} combinations, and the limit is "
            f"{MOST_CANDIDATES:,}. Give fewer values."
        )
    combinations = (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
    field = [model, *(copy_of(model, **settings) for settings in combinations)]
    return {spelled({key: getattr(m.settings, key) for key in grid}): m for m in field}
