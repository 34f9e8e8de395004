"""The command: arguments in, tables out.

A command imports the library only when it runs, so that `--help` stays quick.
"""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from driftrec import __version__
from driftrec.cli import ask, compare, convert, learn, look, reproduce, samples, serve
from driftrec.cli.output import plain
from driftrec.errors import DriftrecError
from driftrec.progress import logger

BAD_INPUT, INTERRUPTED = 2, 130

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"driftrec {__version__}")
        raise typer.Exit


@app.callback()
def _driftrec(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """A time-aware recommender: each user's best items for now, with reasons.

    Start with `driftrec demo`, or with `driftrec fit EVENTS -o MODEL` and then
    `driftrec recommend MODEL`.
    """


for _command in (
    samples.demo,
    learn.fit,
    ask.recommend,
    learn.update,
    ask.explain,
    ask.similar,
    ask.predict,
    compare.evaluate,
    reproduce.reproduce,
    look.inspect,
    look.models,
    convert.convert,
    samples.simulate,
    serve.serve,
    serve.export,
):
    app.command()(_command)


class _Notices(logging.Handler):
    """Messages quote ids and file names, which must not be able to steer the terminal."""

    def emit(self, record: logging.LogRecord) -> None:
        print("\n".join(map(plain, record.getMessage().split("\n"))), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with 0, with 2 on bad input, or with 130 on Ctrl-C."""
    if arguments is None:
        _trim_overhead()
    notices = _Notices()
    logger.addHandler(notices)
    try:
        app(arguments, prog_name="driftrec")
    except Exception as error:
        if _follows_interrupt(error):
            sys.exit(INTERRUPTED)
        if not isinstance(error, DriftrecError | OSError | MemoryError):
            raise
        logger.error(f"Error: {str(error) or 'There is not enough memory.'}")
        sys.exit(BAD_INPUT)
    finally:
        logger.removeHandler(notices)


def _trim_overhead() -> None:
    """A third of a short run goes on collecting garbage among the libraries' lasting objects."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads would only spin beside ours


def _follows_interrupt(error: BaseException | None) -> bool:
    """Libraries may answer Ctrl-C with an error of their own."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None
