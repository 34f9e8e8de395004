"""Times written as dates. Whether days or months come first is decided from the whole column."""

from typing import cast

import numpy as np
import polars as pl

from driftrec.data.clock import YEAR
from driftrec.data.reading.table import Column, DoubtError, evaluated, stripped
from driftrec.data.reading.time_patterns import DAY_FIRST, ORDERS, YEAR_FIRST, pattern_of

ISO = "iso"
"""Stands for every spelling that can be read in only one way."""

EARLIEST = -970 * YEAR  # "%Y" would take the 24 of 01/02/24 for the year 24
_IN_FULL = r"^\d{4}-\d\d-\d\d"  # as in 0001-01-01, the zero time of Go and .NET
_MOST_SPELLINGS = 40
_SAMPLE = 2_000
_RESPELLINGS = {
    r"(?i)\bsept\b": "Sep",
    r"(?i)\b([ap])\. ?m\.?": "${1}m",
    r"(:\d\d),(\d)": "${1}.${2}",
    r"([+-]\d\d:?\d\d) ?(\(.*\)|\[.*\]|[A-Z]{3,4})$": "${1}",  # a zone's name after its offset
    r"\s+": " ",
}
_UNREADABLE = "is not a time that can be read. Correct it, or give its pattern with --time-format."


class AmbiguousDatesError(DoubtError):
    """Nothing in a column shows in which order its dates are written."""


def read_dates(column: Column, order: str | None) -> tuple[pl.Series, str | None]:
    """The ticks of a column of text, and its order if the column shows one."""
    cells = column.cells
    ticks = _parsed(cells, None)
    unread = ticks.null_count() > cells.null_count()
    if unread:
        cells = stripped(cells)
        unread = ticks.null_count() > cells.null_count()
    if not unread:
        return ticks, order or ISO
    if order == ISO:
        column.refuse(ticks.is_null() & cells.is_not_null(), "is not an ISO date.")
    orders = [order] if order else _likely_orders(cells.drop_nulls())
    readings = {order: _parsed(cells, order, ticks) for order in orders}
    order, ticks = min(readings.items(), key=lambda reading: reading[1].null_count())
    column.refuse(ticks.is_null() & cells.is_not_null(), _unreadable(order, cells, ticks))
    rivals = {
        name: other
        for name, other in readings.items()
        if name != order and other.null_count() == ticks.null_count()
    }
    # Nearly any 31/01/24 can be read with the year first, but that scatters a real log over years.
    if YEAR_FIRST in rivals and _span(rivals[YEAR_FIRST]) > max(_span(ticks), 0) + YEAR // 2:
        del rivals[YEAR_FIRST]
    for name, other in rivals.items():
        if len(differing := (other != ticks).arg_true()):
            reason = (
                f"could be {order} or {name}, and no row of the column settles it. "
                f"Give --time-format {order} or --time-format {name}."
            )
            raise column.fault(differing[0], reason, AmbiguousDatesError)
    return ticks, None if rivals else order


def by_pattern(cells: pl.Series, pattern: str) -> pl.Series:
    """The ticks of the cells that follow a pattern, and null for the rest."""
    parse = pl.first().str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
    ticks = evaluated(cells, parse).to_physical()
    if cast(int, ticks.min() or 0) >= EARLIEST:
        return ticks
    meant = (ticks >= EARLIEST) | cells.str.contains(_IN_FULL)
    return pl.select(pl.when(meant).then(ticks)).to_series()


def _parsed(cells: pl.Series, order: str | None, ticks: pl.Series | None = None) -> pl.Series:
    """Parse by the pattern of the first unread cell, again and again, until none can be read."""
    if ticks is None:
        pattern = pattern_of(cells[0] or "", order)  # usually the only one
        ticks = by_pattern(cells, pattern) if pattern else cells.clear(len(cells)).cast(pl.Int64)
    tried: set[str] = set()
    respelled = False
    while ticks.null_count() > cells.null_count() and len(tried) < _MOST_SPELLINGS:
        rows = (ticks.is_null() & cells.is_not_null()).arg_true()
        unread = cells if len(rows) == len(cells) else cells.gather(rows)
        patterns = (pattern_of(text.strip(), order) for text in _spread(unread, 20))
        if pattern := next((p for p in patterns if p and p not in tried), None):
            tried.add(pattern)
            found = by_pattern(unread, pattern)
            ticks = found if unread is cells else ticks.clone().scatter(rows, found)
        elif respelled or (order is None and pattern_of(unread[0].strip(), DAY_FIRST)):
            break
        else:
            cells, respelled = cells.clone().scatter(rows, _respelled(unread)), True
            tried.clear()
    return ticks


def _respelled(cells: pl.Series) -> pl.Series:
    cells = stripped(cells.str.normalize("NFKC"))
    for spelling, usual in _RESPELLINGS.items():
        cells = cells.str.replace_all(spelling, usual)
    return cells


def _likely_orders(cells: pl.Series) -> list[str]:
    """The orders that a sample does not rule out. This only saves time: all cells must fit."""
    orders = list(ORDERS)
    if len(cells) <= _SAMPLE:
        return orders
    sample = _spread(cells, _SAMPLE)
    unread = {order: _parsed(sample, order).null_count() for order in orders}
    return [order for order in orders if not unread[order]] or orders


def _spread(cells: pl.Series, count: int) -> pl.Series:
    return cells.gather(np.linspace(0, len(cells) - 1, min(count, len(cells))).astype(np.int64))


def _span(ticks: pl.Series) -> int:
    return int(np.ptp(ticks.drop_nulls().to_numpy()))


def _unreadable(order: str, cells: pl.Series, ticks: pl.Series) -> str:
    unread = cells.filter(ticks.is_null()).drop_nulls()
    if not len(unread) or pattern_of(unread[0], None) or not pattern_of(unread[0], DAY_FIRST):
        return _UNREADABLE
    return f"is no date when the log is read as {order}. Correct it, or give --time-format."
