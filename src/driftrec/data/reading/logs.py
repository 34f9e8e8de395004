"""Reads the one or several parts of a log, and says what was chosen and what was set aside."""

from collections import Counter
from dataclasses import replace

import numpy as np

from driftrec.data.clock import Clock
from driftrec.data.ids import Ids
from driftrec.data.log import EventLog
from driftrec.data.reader_settings import ReaderSettings
from driftrec.data.reading.columns import NONE
from driftrec.data.reading.events import table_events
from driftrec.data.reading.header import Wanted
from driftrec.data.reading.names import ROLES
from driftrec.data.reading.sources import Source, opened, parts_of
from driftrec.data.reading.table import quoted
from driftrec.data.reading.time_patterns import ORDERS
from driftrec.data.reading.written_times import ISO, AmbiguousDatesError
from driftrec.errors import InputError
from driftrec.kernels.arrays import Doubles
from driftrec.progress import notice

_FORMAT_WORDS = {
    "period": "period numbers",
    "serial": "spreadsheet serials",
    "unix-s": "Unix seconds",
    "unix-ms": "Unix milliseconds",
    "unix-us": "Unix microseconds",
    "unix-ns": "Unix nanoseconds",
}


def read_log(
    source: Source, given: ReaderSettings, earlier: ReaderSettings, clock: Clock | None
) -> tuple[EventLog, dict[str, Source]]:
    """A source's events, and any attributes published with them. A new log has no `clock` yet."""
    wanted = Wanted.of_log(given, earlier)
    logs: dict[int, EventLog] = {}
    published: dict[str, Source] = {}
    doubtful = []
    for place, part in enumerate(parts_of(source)):
        with opened(part, wanted) as table:
            try:
                logs[place] = table_events(table, given, earlier, clock)
            except AmbiguousDatesError as error:
                doubtful.append((place, table, error))
            published |= {s: t for s, t in table.attributes.items() if given.column(s) in (None, s)}
    # A file whose dates are ambiguous alone is read as the other files are, if they agree.
    orders = [
        order for order in ORDERS if any(g.reader.time_format == order for g in logs.values())
    ]
    for place, table, doubt in doubtful:
        if len(orders) != 1:
            raise doubt
        with opened(table, wanted):
            settled = given.model_copy(update={"time_format": orders[0]})
            logs[place] = table_events(table, settled, earlier, clock)

    parts = [logs[place] for place in sorted(logs)]
    log = _joined(parts) if parts[1:] else parts[0]
    if not len(log) and not clock:
        aside = f", only rows that were set aside: {_reasons(log)}" if log.set_aside else ""
        raise InputError(f"{'The log' if parts[1:] else table.name} has no events{aside}.")
    for choice in dict.fromkeys(_choice(part.reader, earlier, clock) for part in parts):
        if choice:
            notice(f"Reading {choice}.")
    if rows := sum(log.set_aside.values()):
        notice(f"Set aside {rows:,} of {rows + len(log):,} rows: {_reasons(log)}.")
    return log, published


def _joined(logs: list[EventLog]) -> EventLog:
    filled = [log for log in logs if len(log)] or logs[:1]
    if len({log.clock for log in filled}) > 1:
        raise InputError("Some of the files have dates for times, and some have period numbers.")
    users, items = Ids(), Ids()

    def amounts(parts: list[Doubles | None], absent: float) -> Doubles | None:
        if all(part is None for part in parts):
            return None
        sized = zip(parts, filled, strict=True)
        return np.concatenate([np.full(len(log), absent) if p is None else p for p, log in sized])

    return replace(
        next((log for log in filled if log.reader.time_format in ORDERS), filled[0]),
        users=users,
        items=items,
        user=np.concatenate([users.extend(log.users.texts)[log.user] for log in filled]),
        item=np.concatenate([items.extend(log.items.texts)[log.item] for log in filled]),
        time=np.concatenate([log.time for log in filled]),
        rating=amounts([log.rating for log in filled], np.nan),
        count=amounts([log.count for log in filled], 1.0),
        set_aside=dict(sum((Counter(log.set_aside) for log in logs), Counter[str]())),
    )


def _reasons(log: EventLog) -> str:
    return ", ".join(f"{count:,} with {reason}" for reason, count in log.set_aside.items())


def _choice(made: ReaderSettings, earlier: ReaderSettings, clock: Clock | None) -> str:
    """What the reader chose, unless all of it goes without saying."""
    columns = {role: name for role in ROLES if (name := made.column(role)) and name != NONE}
    form = None if made.time_format == ISO else made.time_format
    times = form and _FORMAT_WORDS.get(form, form)
    if all(name in (role, earlier.column(role)) for role, name in columns.items()):
        return f"times as {times}" if times and not clock else ""
    return ", ".join(
        f"{role} from {f'column {name}' if name.isdigit() else quoted(name)}"
        + (f" ({times})" if times and role == "time" else "")
        for role, name in columns.items()
    )
