"""Reads the one or several parts of a log, and says what was chosen and what was set aside."""

from collections import Counter
from dataclasses import replace

import numpy as np

from driftrec.data.clock import Clock
from driftrec.data.log import EventLog
from driftrec.data.reader_settings import ReaderSettings
from driftrec.data.reading.columns import NONE
from driftrec.data.reading.id_columns import joined_ids
from driftrec.data.reading.names import ROLES, SIDES
from driftrec.data.reading.pieces import Piece, PieceReader, by_table, no_events
from driftrec.data.reading.sources import Source, parts_of
from driftrec.data.reading.table import quoted
from driftrec.data.reading.time_patterns import ORDERS
from driftrec.data.reading.written_times import ISO
from driftrec.errors import InputError
from driftrec.kernels.arrays import Doubles
from driftrec.kernels.executor import Executor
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
    source: Source,
    given: ReaderSettings,
    earlier: ReaderSettings,
    clock: Clock | None,
    executor: Executor,
) -> tuple[EventLog, dict[str, Source]]:
    """This member's share of a source's events, and any attributes published with that share.

    A new log has no `clock` yet. All members give the same notices, and raise the same error.
    """
    own, every = PieceReader(given, earlier, clock, executor).read(source)
    log = own[0].log if len(own) == len(every) == 1 else _joined(own, every, executor)
    events, tables = sum(piece.events for piece in every), by_table(every)
    if not events and not clock:
        aside = f", only rows that were set aside: {_reasons(log)}" if log.set_aside else ""
        raise InputError(f"{'The log' if tables[1:] else every[0].name} has no events{aside}.")
    parts = parts_of(source)
    fresh = [pieces for pieces in tables if not isinstance(parts[pieces[0].place], EventLog)]
    for choice in dict.fromkeys(_choice(_reader(pieces), earlier, clock) for pieces in fresh):
        if choice:
            notice(f"Reading {choice}.")
    if fresh and (rows := sum(log.set_aside.values())):
        notice(f"Set aside {rows:,} of {rows + events:,} rows: {_reasons(log)}.")
    return log, {side: table for piece in own for side, table in piece.attributes.items()}


def _joined(own: list[Piece], every: list[Piece], executor: Executor) -> EventLog:
    """The events of this member's pieces, under what is true of all the pieces."""
    outlines = _filled(every)
    if len({outline.clock for outline in outlines}) > 1:
        raise InputError("Some of the files have dates for times, and some have period numbers.")
    logs = [piece.log for piece in own if piece.events] or [no_events()]
    sides = [[(log.users, log.user) for log in logs], [(log.items, log.item) for log in logs]]
    (users, user), (items, item) = executor.map(joined_ids, sides)

    def amounts(role: str, absent: float) -> Doubles | None:
        if all(getattr(outline, role) is None for outline in outlines):
            return None
        parts = ((getattr(log, role), len(log)) for log in logs)
        return np.concatenate([np.full(rows, absent) if p is None else p for p, rows in parts])

    time = np.concatenate([log.time for log in logs])
    log = EventLog(users, items, user, item, time, amounts("rating", np.nan), amounts("count", 1.0))
    set_aside = sum((Counter(piece.log.set_aside) for piece in every), Counter[str]())
    return replace(log, clock=outlines[0].clock, reader=_reader(every), set_aside=dict(set_aside))


def _filled(pieces: list[Piece]) -> list[EventLog]:
    return [piece.log for piece in pieces if piece.events] or [pieces[0].log]


def _reader(pieces: list[Piece]) -> ReaderSettings:
    """The settings that later files are read with."""
    readers = [log.reader for log in _filled(pieces)]
    if len(readers) == 1:
        return readers[0]
    first = next((reader for reader in readers if reader.time_format in ORDERS), readers[0])
    decimal = tuple(side for side in SIDES if any(side in r.decimal_ids for r in readers))
    return first.model_copy(update={"decimal_ids": decimal})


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
