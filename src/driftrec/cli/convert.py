"""`driftrec convert`: the log as it was understood."""

from pathlib import Path
from typing import Annotated

import typer

from driftrec.cli.output import check_output, write_table
from driftrec.cli.reading_options import Events, Reading, with_reading_options


@with_reading_options
def convert(
    events: Events,
    reading: Reading,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A file to write, by its extension."),
    ] = None,
) -> None:
    """Write a log as it was understood, in time order."""
    check_output(output)
    from driftrec.data.reading import read_events

    write_table(read_events(events, **reading).ordered().to_frame(), output)
