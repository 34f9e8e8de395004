"""The commands that write a model: `fit` and `update`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import driftrec as dr
from driftrec.cli import arguments as given
from driftrec.errors import InputError
from driftrec.models.registry import DEFAULT_MODEL
from driftrec.progress import notice

if TYPE_CHECKING:
    from driftrec.models.base import Model


def fit(
    events: given.Events,
    output: Annotated[Path, Option("-o", "--output", metavar="MODEL", help="The file to write.")],
    model: Annotated[
        str, Option(metavar="NAME", help="`driftrec models` lists them.")
    ] = DEFAULT_MODEL,
    users: given.Users = None,
    items: given.Items = None,
    horizon: given.Horizon = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A setting. `driftrec models NAME` lists them."),
    ] = None,
    seed: given.Seed = None,
    threads: given.Threads = None,
) -> None:
    """Learn a model from a log of events."""
    _check_model_output(output, events, users, items)
    learner = dr.create(model, **given.settings(settings, horizon=horizon, seed=seed))
    learner.fit(dr.read_events(events, users=users, items=items), threads=threads)
    _save(learner, output)


def update(
    model: given.ModelFile,
    events: Annotated[
        str | None, Argument(metavar="EVENTS", help="New events, laid out like the model's log.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="MODEL", help="Write here, and leave MODEL as it is."),
    ] = None,
    users: given.Users = None,
    items: given.Items = None,
) -> None:
    """Teach a model new events or attributes, without a new fit."""
    if events is None and users is None and items is None:
        raise InputError("Give new EVENTS, --users or --items.")
    learner = dr.load(model)
    _check_model_output(output or model, events, users, items)
    _save(learner.update(events, users, items), output or model)


def _check_model_output(output: Path, *inputs: str | None) -> None:
    """A fit can be long, so find out first whether its file can be written."""
    given.refuse_overwriting(output, *inputs)
    folder = output.resolve().parent
    if not folder.is_dir():
        raise InputError(f"Cannot write {output}: there is no folder {output.parent}.")
    if output.exists() and not output.is_file():
        raise InputError(f"Cannot write {output}: it is not a regular file.")
    if not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {output}: its folder is read-only.")


def _save(model: "Model[Any]", path: Path) -> None:
    model.save(path)
    facts = model.describe()
    notice(
        f"Wrote {path}: {facts['model']} on {facts['events']:,} events, {facts['users']:,} users "
        f"and {facts['items']:,} items, up to {facts['now']}."
    )
