"""From one table to an `EventLog`."""

from dataclasses import replace

import numpy as np

from driftrec.data.clock import Clock
from driftrec.data.log import EventLog
from driftrec.data.reader_settings import ReaderSettings
from driftrec.data.reading.cells import empty, load_columns
from driftrec.data.reading.columns import NONE, choose_columns
from driftrec.data.reading.id_columns import IdColumn
from driftrec.data.reading.names import NEEDED, ROLES, SIDES
from driftrec.data.reading.number_columns import as_numbers
from driftrec.data.reading.set_aside import SetAside, add_sheet_rows
from driftrec.data.reading.table import LONG_COLUMN, Column, Table, filled
from driftrec.data.reading.times import read_times
from driftrec.kernels.arrays import Doubles
from driftrec.kernels.executor import Executor


def table_events(
    table: Table,
    given: ReaderSettings,
    earlier: ReaderSettings,
    clock: Clock | None,
    executor: Executor,
) -> EventLog:
    """The events of a table. `earlier` and `clock` are those of the log that it continues."""
    chosen = choose_columns(table, given, earlier, ROLES, NEEDED)
    columns = load_columns(table, chosen, given.time_format or earlier.time_format)
    sides = [columns[side] for side in SIDES]
    is_long = len(sides[0].cells) >= LONG_COLUMN
    users, items = executor.map(IdColumn.of, sides) if is_long else map(IdColumn.of, sides)

    aside = _rows_without_an_event(users, items, columns["time"])
    count = _amounts(aside, columns.get("count"))
    if count is not None and not (count > 0).all():
        aside.add("a negative count", count < 0)
        aside.add("a count of zero", count == 0)
        count = np.where(np.isnan(count), 1.0, count)
    rating = _amounts(aside, columns.get("rating"))
    times = read_times(aside.blanked(columns["time"]), given.time_format, earlier, clock)

    kept = aside.kept
    user_ids, user = users.finish(kept, "user" in earlier.decimal_ids if clock else None)
    item_ids, item = items.finish(kept, "item" in earlier.decimal_ids if clock else None)
    rating, count = (v if v is None or kept is None else v[kept] for v in (rating, count))
    declined = {f"{role}_col": NONE for role in ROLES if given.column(role)}
    reader = ReaderSettings(
        **declined | {f"{role}_col": column.cells.name for role, column in columns.items()},
        time_format=times.format,
        time_format_forced=times.forced,
        encoding=given.encoding,
        decimal_ids=("user",) * users.has_decimals + ("item",) * items.has_decimals,
    )
    log = EventLog(user_ids, item_ids, user, item, times.ticks, rating, count, times.clock)
    return replace(log, reader=reader, set_aside=aside.counts)


def _rows_without_an_event(users: IdColumn, items: IdColumn, time: Column) -> SetAside:
    aside = SetAside(len(time.cells))
    marks = {"no user": users.missing(), "no item": items.missing(), "no time": empty(time)}
    gaps = {reason: gap for reason, gap in marks.items() if gap is not None}
    if len(gaps) == len(marks):
        aside.add(None, np.logical_and.reduce(list(gaps.values())))  # an empty row
    if gaps or not time.cells.dtype.is_temporal():
        add_sheet_rows(aside, users.column.cells, items.column.cells, time)
    for reason, gap in gaps.items():
        aside.add(reason, gap)
    return aside


def _amounts(aside: SetAside, column: Column | None) -> Doubles | None:
    """A column's numbers, with NaN for an empty cell, or None if it has none."""
    if column is None:
        return None
    numbers = as_numbers(aside.blanked(column))
    if numbers.null_count() == len(numbers) > 0:
        return None
    return filled(numbers.fill_null(np.nan) if numbers.null_count() else numbers, np.float64)
