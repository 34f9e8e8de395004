"""The commands that write a model: `fit` and `update`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import driftrec as dr
from driftrec.cli import arguments as given
from driftrec.cli import display
from driftrec.cli.reading_options import Events, Items, Reading, Users, with_reading_options
from driftrec.errors import InputError
from driftrec.models.registry import DEFAULT_MODEL
from driftrec.progress import notice

if TYPE_CHECKING:
    from driftrec.models.base import Model


@with_reading_options
def fit(
    events: Events,
    reading: Reading,
    output: Annotated[
        Path,
        Option(
            "-o",
            "--output",
            metavar="MODEL",
            help="The file to write or, from a cluster, the folder.",
        ),
    ],
    model: Annotated[
        str, Option(metavar="NAME", help="`driftrec models` lists them.")
    ] = DEFAULT_MODEL,
    users: Users = None,
    items: Items = None,
    horizon: given.Horizon = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A setting. `driftrec models NAME` lists them."),
    ] = None,
    seed: given.Seed = None,
    threads: given.Threads = None,
    cluster: given.Cluster = None,
    device: Annotated[
        str | None, Option(metavar="NAME", help="Fit with PyTorch on this device, such as cuda.")
    ] = None,
) -> None:
    """Learn a model from a log of events."""
    from driftrec.models.file import is_model_file

    if fitted := next(filter(is_model_file, events), None):
        raise InputError(f"{fitted} is a model, not a log. `driftrec update` adds events to one.")
    _check_model_output(output, *events, users, items, sharded=cluster is not None)
    learner = dr.create(model, **given.settings(settings, horizon=horizon, seed=seed))
    learner.check_place(cluster, device)
    with given.connected(cluster, threads) as client:
        if client:
            from driftrec.cluster.connection import check_shared

            check_shared(client, output.resolve().parent)
        learner.fit(events, users, items, threads=threads, cluster=client, device=device, **reading)
        _save(learner, output)


@with_reading_options
def update(
    model: given.ModelFile,
    reading: Reading,
    events: Annotated[
        list[str] | None,
        Argument(metavar="EVENTS...", help="New events, laid out like the model's log."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="MODEL", help="Write here, and leave MODEL as it is."),
    ] = None,
    users: Users = None,
    items: Items = None,
) -> None:
    """Teach a model new events or attributes, without a new fit."""
    from driftrec.models.shards import version_of

    if not events and users is None and items is None:
        raise InputError("Give new EVENTS, --users or --items.")
    _check_model_output(output or model, *events or (), users, items)
    version = version_of(model)  # saving over another update would lose its events
    learner = dr.load(model).update(events or None, users, items, **reading)
    if output is None and version_of(model) != version:
        raise InputError(f"Something else wrote {model} meanwhile. Run this update again.")
    _save(learner, output or model)


def _check_model_output(output: Path, *inputs: str | None, sharded: bool = False) -> None:
    """A fit can be long, so find out first whether its file can be written."""
    from driftrec.models.file import is_model_file
    from driftrec.models.shards import is_free_folder

    given.refuse_overwriting(output, *inputs)
    if str(output) == "-":
        raise InputError("A model cannot go to standard output. Give -o a file.")
    folder = output.resolve().parent
    if not folder.is_dir():
        raise InputError(f"Cannot write {output}: there is no folder {output.parent}.")
    if (
        output.exists()
        and not output.is_file()
        and not (is_free_folder if sharded else is_model_file)(output)
    ):
        raise InputError(f"Cannot write {output}: it is neither a file nor the folder of a model.")
    if not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {output}: its folder is read-only.")


def _save(model: "Model[Any]", path: Path) -> None:
    model.save(path)
    notice(f"Wrote {path}: {display.fitted(model.describe())}.")
