"""`driftrec convert`: the log as it was understood."""

from driftrec.cli.arguments import Output, check_table_output
from driftrec.cli.output import write_table
from driftrec.cli.reading_options import Events, Reading, with_reading_options


@with_reading_options
def convert(events: Events, reading: Reading, output: Output = None) -> None:
    """Write a log as it was understood, in time order."""
    check_table_output(output, *events)
    from driftrec.data.clock import Clock
    from driftrec.data.reading import read_events
    from driftrec.data.reading.numbered_times import PERIOD, numbered_format

    log, name = read_events(events, **reading).ordered(), "time"
    if len(log) and log.clock is Clock.PERIODS and numbered_format(name, log.time) != PERIOD:
        name = "period_number"  # as a time, 40001 would read back as a date
    write_table(log.to_frame().rename({"time": name}), output)
