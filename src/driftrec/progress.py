"""Notices and progress. Both go to standard error, so that results can be piped."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

logger = logging.getLogger("driftrec")

Advance = Callable[[str], None]
"""Counts one step as done, with a few words on where the job stands."""


class News(NamedTuple):
    """A notice, or with a title a step of a job, on its way from a worker to the client."""

    words: str
    title: str | None = None
    total: int | None = None


_SECONDS_BETWEEN_LINES = 5.0
_relay: ContextVar[Callable[[News], None] | None] = ContextVar("relay", default=None)
_shown = ContextVar("shown", default=True)


def notice(message: str) -> None:
    """Tell the user of a choice made for them. `logging.getLogger("driftrec")` controls it."""
    if _shown.get() and (send := _relay.get()):
        send(News(message))
    elif _shown.get():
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
    if _shown.get() and (send := _relay.get()):
        yield lambda status: send(News(status, title, total))
    elif not _shown.get() or not logger.isEnabledFor(logging.WARNING):
        yield lambda status: None
    elif sys.stderr.isatty():
        with _bar(title, total) as advance:
            yield advance
    else:
        yield _lines(title, total)


@contextmanager
def relayed(send: Callable[[News], None]) -> Iterator[None]:
    """Hand this thread's notices and progress to `send`, for another process to show."""
    token = _relay.set(send)
    try:
        yield
    finally:
        _relay.reset(token)


@contextmanager
def listening(told: set[str]) -> Iterator[Callable[[list[News]], None]]:
    """Shows relayed news. A notice that is in `told` is not given again."""
    with ExitStack() as shown:
        jobs: dict[str, Advance] = {}

        def tell(news: list[News]) -> None:
            for words, title, total in news:
                if title is not None:
                    if title not in jobs:
                        shown.close()
                        jobs.clear()
                        jobs[title] = shown.enter_context(progress(title, total))
                    jobs[title](words)
                elif words not in told:
                    told.add(words)
                    notice(words)

        yield tell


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
