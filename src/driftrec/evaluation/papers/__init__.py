"""`reproduce`: rerun a paper's experiments, and hold its claims against the results."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import polars as pl

from driftrec.cluster import Cluster
from driftrec.data.datasets import cache_folder, holds
from driftrec.errors import InputError
from driftrec.evaluation.entrants import spelled
from driftrec.evaluation.kept import Kept
from driftrec.evaluation.papers.plan import (
    HELD,
    NOT_HELD,
    QUICK_USERS,
    UNTESTED,
    Claim,
    Plan,
    chosen,
    fittable,
    kind_of,
    stacked,
)
from driftrec.evaluation.result import Evaluation
from driftrec.evaluation.runs import tasks_on
from driftrec.progress import notice

__all__ = ["reproduce", "table_names"]

_PAPERS = {"eupd-ctf": "EUPD-CTF", "rt": "RT"}


def reproduce(
    paper: str,
    data: str | os.PathLike[str],
    *,
    quick: bool = False,
    datasets: str | Iterable[str] | None = None,
    models: str | Iterable[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    sparsity: bool = True,
    keep: str | os.PathLike[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    cluster: "Cluster | None" = None,
) -> Evaluation:
    """Rerun `eupd-ctf` or `rt` on the paper's data sets that the folder `data` holds.

    Each finished fit's result goes to the folder `keep`, so the same call resumes. `settings` go
    to each model that has them, in place of the paper's and of the caps. The tables are `claims`,
    `settings`, and those of all the `parts`, with a column `experiment`. The workers of a
    `cluster` do the fits, and must find `data` at the same path.
    """
    paper, experiments = _paper(paper)
    wanted = chosen("data set", datasets, experiments.DATASETS)
    found = _found(Path(data), wanted, all_of_them=bool(datasets))
    names = fittable(chosen("model", models, experiments.MODELS))
    for key in settings or ():
        if not any(key in kind_of(name).settings_type.model_fields for name in names):
            raise InputError(f"{key!r} is not a setting of {' or '.join(names)}.")
    folder = Path(keep or cache_folder() / "results")
    data = Path(data).absolute()
    plan = Plan(data, found, names, settings or {}, quick, sparsity, folder, seed, threads)
    used = [
        (name, label, spelled(model.settings.model_dump(exclude_defaults=True)) or "the defaults")
        for name in found
        for label, model in experiments.entrants(plan, name).items()
    ]
    Kept(folder)
    notice(f"Each finished fit is kept in {folder}. If interrupted, the same command resumes.")
    parts: dict[str, Evaluation] = {}
    with tasks_on(cluster, threads) as tasks:
        for name in found:
            notice(f"Running the experiments on {name}.")
            parts.update(experiments.experiments(tasks, plan, name))
    claims = [*experiments.claims(parts), *experiments.unavailable]
    claims += [
        Claim(
            name, "Every claim on this data set", UNTESTED, "The folder of data does not hold it."
        )
        for name in wanted
        if name not in found
    ]
    tables = {
        "claims": pl.DataFrame(claims, list(Claim._fields), orient="row"),
        "settings": pl.DataFrame(used, ["data", "model", "settings"], orient="row"),
    }
    sentence, shown = _verdict(_PAPERS[paper], claims, quick), (experiments.TABLES[0], "claims")
    return Evaluation(paper, sentence, _design(plan), tables | stacked(parts), shown, parts)


def table_names(paper: str) -> list[str]:
    """Known beforehand, so that asking for a wrong one costs no run."""
    return ["claims", "settings", *_paper(paper)[1].TABLES]


def _paper(given: str) -> tuple[str, ModuleType]:
    """Its module has DATASETS, MODELS, TABLES, entrants, experiments, claims and unavailable."""
    if (name := str(given).strip().lower()) not in _PAPERS:
        raise InputError(f"There is no paper {given!r}. The papers are {' and '.join(_PAPERS)}.")
    return name, import_module(f"{__name__}.{name.replace('-', '_')}")


def _found(data: Path, wanted: list[str], *, all_of_them: bool) -> list[str]:
    if not data.is_dir():
        raise InputError(f"There is no folder at {data}. Give the one that holds the data sets.")
    found = [name for name in wanted if holds(data, name)]
    missing = [name for name in wanted if name not in found]
    if missing and (all_of_them or not found):
        raise InputError(
            f"{data} does not hold {' or '.join(missing)}. "
            "Put each archive there as it is published, or its unpacked folder."
        )
    if missing:
        notice(f"{data} does not hold {' or '.join(missing)}, so the rerun goes without.")
    return found


def _verdict(paper: str, claims: list[Claim], quick: bool) -> str:
    """It leads with the first claim, which is the paper's main one, so that no tally hides it."""
    main = [claim for claim in claims if claim.claim == claims[0].claim]
    alike = len({claim.outcome for claim in main}) == 1
    outcome = main[0].outcome if alike else ", ".join(f"{c.outcome} on {c.data}" for c in main)
    counts = Counter(claim.outcome for claim in claims)
    tally = ", ".join(f"{counts[kind]} {kind}" for kind in (HELD, NOT_HELD, UNTESTED))
    sentence = f"The {paper} paper's main claim is {outcome}: “{main[0].claim}”. In all: {tally}."
    return f"{sentence} This quick run is too small to judge by." if quick else sentence


def _design(plan: Plan) -> str:
    design = (
        f"It ran {', '.join(plan.models)} on {', '.join(plan.datasets)}, with seed {plan.seed}."
    )
    sample = f" A quick run takes one user in {QUICK_USERS}, and stops each fit early."
    return f"{design}{sample if plan.quick else ''} The table of settings has any cap on a fit."
