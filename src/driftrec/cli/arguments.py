"""The arguments that several commands take, and how their text is read."""

import json
import logging
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from driftrec.cli.output import check_output
from driftrec.errors import InputError

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="What `driftrec fit` wrote.")]
Output = Annotated[
    Path | None,
    Option("-o", "--output", metavar="FILE", help="Write here, in the format of its extension."),
]
Horizon = Annotated[
    str | None,
    Option(
        metavar="LENGTH",
        help="How far ahead a list should hold, such as 30d. By default it follows from the log.",
    ),
]
Seed = Annotated[int | None, Option(metavar="N", help="Seeds every random choice.  [default: 0]")]
Threads = Annotated[int | None, Option(metavar="N", help="By default, one for each core.")]
Cluster = Annotated[
    str | None,
    Option(
        metavar="ADDRESS|local",
        help="Work on this Dask scheduler's workers, or on processes of this machine.",
    ),
]
Length = Annotated[int, Option("-k", metavar="N", help="The length of a list.")]
Seen = Annotated[
    str,
    Option(
        metavar="auto|allow|exclude",
        help="Whether to list what a user already had. With auto, the log decides.",
    ),
]
At = Annotated[
    str | None, Option(metavar="TIME", help="Answer for this moment, after the end of the log.")
]
Table = Annotated[
    str | None, Option(metavar="NAME", help="The one table to show, pipe or write with -o.")
]


def pairs(option: str, texts: Iterable[str] | None) -> dict[str, list[str]]:
    """The values that a repeated `KEY=VALUE` option gives each key.

    >>> pairs("--where", ["genre=Comedy", "genre=Drama", "year=1999"])
    {'genre': ['Comedy', 'Drama'], 'year': ['1999']}
    """
    values: dict[str, list[str]] = {}
    for text in texts or ():
        key, equals, value = (part.strip() for part in text.partition("="))
        if not key or not equals:
            raise InputError(f"{option} takes KEY=VALUE, not {text!r}.")
        values.setdefault(key, []).append(value)
    return values


def setting(text: str) -> Any:
    """A setting's value: JSON if it reads as JSON, or else the text."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def settings(texts: Iterable[str] | None, **options: Any) -> dict[str, Any]:
    """The settings of `--set`, with those that have an option of their own, if it was given."""
    values = {key.replace("-", "_"): setting(v[-1]) for key, v in pairs("--set", texts).items()}
    return values | {key: value for key, value in options.items() if value is not None}


def connected(cluster: str | None, threads: int | None) -> AbstractContextManager[Any]:
    """The client of `--cluster`, or None."""
    if cluster is None:
        return nullcontext()
    from driftrec.cluster import connect

    # It would log a traceback for what the command then says in one message.
    logging.getLogger("distributed.client").disabled = True
    return connect(cluster, threads)


def refuse_overwriting(output: Path | None, *inputs: str | Path | None) -> None:
    """Refuse an output that is one of the inputs, under any name."""
    for given in filter(None, inputs):
        with suppress(OSError):  # a file that is not there cannot be lost
            if output is not None and output.is_file() and _reads(given, output):
                raise InputError(f"{output} is also an input. Give another file to write.")


def check_table_output(output: Path | None, *inputs: str | Path | None) -> None:
    """Find out before the work starts whether its table can be written."""
    refuse_overwriting(output, *inputs)
    check_output(output)


def _reads(given: str | Path, file: Path) -> bool:
    """An input may be standard input, a folder, or a part of a file, as in `book.xlsx/Orders`."""
    from driftrec.models.file import is_model_file

    if given == "-":
        return os.path.samestat(file.stat(), os.fstat(0))
    path = Path(os.path.expanduser(given))  # noqa: PTH111 (it leaves an unknown ~name alone)
    if path.is_dir() and not is_model_file(path):
        return file.resolve().is_relative_to(path.resolve()) and not is_model_file(file)
    places = (path, *path.parents, *(path.iterdir() if path.is_dir() else ()))
    return any(place.is_file() and place.samefile(file) for place in places)
