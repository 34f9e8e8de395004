"""The reader's arguments, declared once for every command that reads a log.

@with_reading_options
def command(events: Events, reading: Reading, users: Users = None) -> None:
    log = read_events(events, users=users, **reading)
"""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias

import typer

Events: TypeAlias = Annotated[
    list[str],
    typer.Argument(
        metavar="EVENTS...",
        help="The log: CSV or other delimited text, Parquet, JSON or xlsx; - is standard input.",
        show_default=False,
    ),
]
Users: TypeAlias = Annotated[
    str | None, typer.Option("--users", metavar="FILE", help="A table of user attributes.")
]
Items: TypeAlias = Annotated[
    str | None, typer.Option("--items", metavar="FILE", help="A table of item attributes.")
]
Reading: TypeAlias = dict[str, Any]
"""The reading options that were given, as keyword arguments of `read_events`."""

_OPTIONS = {
    "user_col": ("COLUMN", "The column of users, by name or by position from 1."),
    "item_col": ("COLUMN", "The column of items."),
    "time_col": ("COLUMN", "The column of times, or several joined by +, as in date+hour."),
    "rating_col": ("COLUMN", "The column of ratings, or none."),
    "count_col": ("COLUMN", "The column of counts or quantities, or none."),
    "time_format": (
        "FORMAT",
        "iso, day-first, month-first, unix-s, unix-ms, unix-us, unix-ns, serial, period, or a "
        "pattern such as '%d/%m/%Y %H:%M'.",
    ),
    "encoding": ("NAME", "The encoding of text that is not UTF-8, such as cp1252 or utf-16."),
}


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reader's options. They reach it in its parameter `reading`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name, None) for name in _OPTIONS}
        command(**arguments, reading={k: v for k, v in given.items() if v is not None})

    own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [p for p in own if p.name != "reading"] + [_option(name) for name in _OPTIONS]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _option(name: str) -> inspect.Parameter:
    metavar, text = _OPTIONS[name]
    flag = f"--{name.replace('_', '-')}"
    option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Reading the log")
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=None, annotation=Annotated[str | None, option])
