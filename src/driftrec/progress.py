"""Notices and progress. Both go to standard error, so that results can be piped."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

logger = logging.getLogger("driftrec")

Advance = Callable[[str], None]
"""Counts one step as done, with a few words on where the job stands."""

_SECONDS_BETWEEN_LINES = 5.0
_shown = ContextVar("shown", default=True)


def notice(message: str) -> None:
    """Tell the user of a choice made for them. `logging.getLogger("driftrec")` controls it."""
    if _shown.get():
        logger.warning(message)


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the notices and progress of inner jobs, such as each fit of a backtest."""
    token = _shown.set(False)
    try:
        yield
    finally:
        _shown.reset(token)


def is_inner() -> bool:
    """Whether this job is part of a larger one, which should hear of a Ctrl-C."""
    return not _shown.get()


@contextmanager
def progress(title: str, total: int | None = None) -> Iterator[Advance]:
    """Show a job's progress: a bar on a terminal, elsewhere a line every few seconds."""
    if not _shown.get() or not logger.isEnabledFor(logging.WARNING):
        yield lambda status: None
    elif sys.stderr.isatty():
        with _bar(title, total) as advance:
            yield advance
    else:
        yield _lines(title, total)


@contextmanager
def _bar(title: str, total: int | None) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    words = [TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[at]}")]
    columns = (words[0], BarColumn(), TimeElapsedColumn(), words[1])
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=total, at="")
        yield lambda status: bar.update(task, advance=1, at=status)


def _lines(title: str, total: int | None) -> Advance:
    done, due = 0, time.monotonic() + _SECONDS_BETWEEN_LINES

    def advance(status: str) -> None:
        nonlocal done, due
        done += 1
        if time.monotonic() >= due:
            due = time.monotonic() + _SECONDS_BETWEEN_LINES
            logger.warning(f"{title}: step {done}{f' of {total}' if total else ''}, {status}")

    return advance
