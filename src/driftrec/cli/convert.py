"""`driftrec convert`: the log as it was understood."""

from driftrec.cli.arguments import Output, check_table_output
from driftrec.cli.output import write_table
from driftrec.cli.reading_options import Events, Reading, with_reading_options


@with_reading_options
def convert(events: Events, reading: Reading, output: Output = None) -> None:
    """Write a log as it was understood, in time order."""
    check_table_output(output, *events)
    from driftrec.data.reading import read_events

    write_table(read_events(events, **reading).ordered().to_frame(), output)
