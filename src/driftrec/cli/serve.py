"""The commands of the service: `serve` and `export`."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from driftrec.cli import arguments as given
from driftrec.cli.output import write_table
from driftrec.cli.reading_options import Reading, with_reading_options
from driftrec.errors import InputError, UnsupportedError

if TYPE_CHECKING:
    from driftrec.data.log import EventLog
    from driftrec.models.ledger import Ledger

_EXTRA = ("fastapi", "uvicorn", "prometheus_client")


@with_reading_options
def serve(
    reading: Reading,
    state: Annotated[
        Path, Option(metavar="DIR", help="Where the journal and snapshots are kept. It is made.")
    ],
    model: Annotated[
        Path | None,
        Argument(metavar="MODEL", help="What the state begins with. A restart does not need it."),
    ] = None,
    events: Annotated[
        list[str] | None,
        Option(metavar="LOG", help="The model's training log. Imported once, it turns refits on."),
    ] = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any address but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8000,
    token_file: Annotated[
        Path | None,
        Option(metavar="FILE", help="Holds the bearer token. DRIFTREC_TOKEN may give it instead."),
    ] = None,
    refit_every: Annotated[
        str, Option(metavar="LENGTH", help="How often to refit if events have come, or never.")
    ] = "1d",
    snapshot_every: Annotated[
        int, Option(metavar="N", min=1, help="Take a snapshot after this many events.")
    ] = 500_000,
) -> None:
    """Serve a model over HTTP. It learns from each event, and loses none."""
    if os.name != "posix":
        raise UnsupportedError("driftrec serve runs on Linux and macOS.")
    if not all(map(find_spec, _EXTRA)):
        raise UnsupportedError(
            'driftrec serve needs the extra serve. In a checkout, run: pip install ".[serve]"'
        )
    from driftrec.data.clock import SECOND, Clock, Duration
    from driftrec.data.reading import read_more
    from driftrec.serving import server
    from driftrec.serving.keeper import Schedule

    def read_log(ledger: "Ledger") -> "EventLog":
        return read_more(events, ledger.reader, ledger.clock, **reading)

    token = os.environ.get("DRIFTREC_TOKEN") or None
    if token_file:
        token = token_file.read_text("utf-8-sig", "replace").strip()
    seconds = None
    if refit_every.strip().lower() != "never":
        try:
            seconds = Duration.parse(refit_every).ticks(Clock.INSTANTS) / SECOND
        except InputError as error:
            raise InputError(f"--refit-every is a length of time, or never. {error}") from None
    schedule = Schedule(snapshot_every, seconds)
    server.serve(model, state, read_log if events else None, (host, port), token, schedule)


def export(
    state: Annotated[Path, Argument(metavar="DIR", help="The state of `driftrec serve`.")],
    training: Annotated[
        bool, Option("--training", help="Begin with the imported training log.")
    ] = False,
    output: given.Output = None,
) -> None:
    """Write the events that a service has accepted as a log. It may be running."""
    given.check_table_output(output, state)
    import polars as pl

    from driftrec.serving.state.archive import events

    log = pl.concat(events(state, training))
    unused = [name for name in ("id", "rating", "count") if log[name].is_null().all()]
    write_table(log.drop(unused), output)
