"""What a rerun is asked to do, and how its results are put together."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from driftrec.data.log import EventLog
from driftrec.errors import InputError
from driftrec.evaluation.entrants import Entrants
from driftrec.evaluation.result import Evaluation
from driftrec.models.base import Model
from driftrec.models.neural import NeuralSettings
from driftrec.models.registry import model_class
from driftrec.progress import notice

HELD, NOT_HELD, UNTESTED = "held", "not held", "not testable here"
QUICK_USERS = 5
"""A quick run takes one user in this many."""

Caps: TypeAlias = Mapping[str, Mapping[str, Any]]
"""Settings by model."""


class Claim(NamedTuple):
    data: str
    claim: str
    outcome: str
    evidence: str


@dataclass(frozen=True)
class Plan:
    data: Path
    datasets: list[str]
    models: list[str]
    settings: Mapping[str, Any]
    """For each model that has them, in place of the paper's settings and of the caps."""
    quick: bool
    sparsity: bool
    keep: Path
    seed: int
    threads: int | None

    def entrants(self, *layers: Caps) -> Entrants:
        """The models, with these settings. A later layer overrules an earlier one."""
        models = {}
        for name in self.models:
            kind = kind_of(name)
            settings = {key: v for layer in layers for key, v in layer.get(name, {}).items()}
            given = {k: v for k, v in self.settings.items() if k in kind.settings_type.model_fields}
            models[name] = kind(**{"seed": self.seed} | settings | given)
        return models

    def sampled(self, log: EventLog) -> EventLog:
        """The log or, in a quick run, all that it has about some of its users."""
        if not self.quick:
            return log
        log = log.ordered()
        some = np.random.default_rng(self.seed).permutation(len(log.users)) % QUICK_USERS == 0
        described = log.user_attributes and log.user_attributes.only(log.users.column.filter(some))
        return replace(log.take(some[log.user]), user_attributes=described)


def kind_of(label: str) -> type[Model[Any]]:
    """`NAME-plain` is the model NAME, run without what this project adds to its paper."""
    return model_class(label.removesuffix("-plain"))


def chosen(kind: str, given: str | Iterable[str] | None, known: Iterable[str]) -> list[str]:
    """The names that were asked for, in the paper's order. By default all."""
    known = list(known)
    names = [given] if isinstance(given, str) else list(given or known)
    names = [name.strip().lower() for name in names]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"This paper's {kind}s are {', '.join(known)}, and not {unknown[0]!r}.")
    return [name for name in known if name in names]


def fittable(models: list[str]) -> list[str]:
    """Without PyTorch the other models still run, and claims about the neural ones are untested."""
    neural = [m for m in models if issubclass(kind_of(m).settings_type, NeuralSettings)]
    if not neural or neural == models or find_spec("torch"):
        return models
    notice(f"Leaving out {' and '.join(neural)}: install driftrec with the extra `torch`.")
    return [name for name in models if name not in neural]


def judged(data: str, claim: str, holds: bool, evidence: str) -> Claim:
    return Claim(data, claim, HELD if holds else NOT_HELD, evidence)


def stacked(parts: Mapping[str, Evaluation]) -> dict[str, pl.DataFrame]:
    """Each kind of table once, with the rows of every experiment that has it."""
    tables: dict[str, list[pl.DataFrame]] = {}
    for experiment, part in parts.items():
        for name, table in part.tables.items():
            # The largest K differs between data sets, and must not split one column in two.
            rows = table.rename(lambda column: "f1" if column.startswith("f1@") else column)
            rows = rows.select(pl.lit(experiment).alias("experiment"), pl.all())
            tables.setdefault(name, []).append(rows)
    return {name: pl.concat(rows, how="diagonal_relaxed") for name, rows in tables.items()}
