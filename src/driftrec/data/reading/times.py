"""A column of times as ticks. The machine's zone and locale play no part."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from driftrec.data.clock import DAY, FIRST_TICK, LAST_TICK, Clock
from driftrec.data.reader_settings import ReaderSettings
from driftrec.data.reading.number_columns import as_numbers, is_number
from driftrec.data.reading.numbered_times import (
    NUMBERED,
    PERIOD,
    SERIAL,
    numbered_format,
    numbered_ticks,
)
from driftrec.data.reading.table import Column, DoubtError, filled, quoted, stripped
from driftrec.data.reading.time_patterns import ORDERS
from driftrec.data.reading.written_times import ISO, by_pattern, read_dates
from driftrec.errors import InputError
from driftrec.kernels.arrays import Array, Ticks

_FORMATS = (ISO, *ORDERS, *NUMBERED)
_SHORTENED = r"^\d([.,]\d{1,5})?E\+(09|1\d)$"


@dataclass
class Times:
    """The ticks of a column's filled cells, and how they were read."""

    ticks: Ticks
    format: str | None = None
    forced: bool = False

    @property
    def clock(self) -> Clock:
        return Clock.PERIODS if self.format == PERIOD else Clock.INSTANTS


def checked_format(given: str) -> str:
    """The format's name in its usual spelling, or the pattern itself."""
    if "%" in given:
        if "%Z" in given:
            raise InputError("--time-format cannot use %Z: a zone's name does not fix its offset.")
        return given.replace(".%f", "%.f")  # as Python spells it
    for name in _FORMATS:
        if name.replace("-", "") == given.lower().replace("-", "").replace("_", ""):
            return name
    raise InputError(
        f"--time-format is a pattern such as '%d/%m/%Y %H:%M' or one of {', '.join(_FORMATS)}, "
        f"not {quoted(given)}."
    )


def read_times(
    column: Column, given: str | None, earlier: ReaderSettings, clock: Clock | None
) -> Times:
    """Read in the `given` format, or as an `earlier` file of the log was, or as the cells show."""
    cells, dtype = column.cells, column.cells.dtype
    if cells.null_count() == len(cells):
        return Times(np.empty(0, np.int64), PERIOD if clock is Clock.PERIODS else None)
    if isinstance(dtype, pl.Datetime | pl.Date):
        times = Times(_native_ticks(column), given if given in ORDERS else column.order or ISO)
    elif dtype == pl.String or dtype.is_numeric():
        times = _patterned(column, given, earlier) or _plain(column, given, earlier, clock)
    else:
        raise column.fault(cells.is_not_null().arg_true()[0], "is not a date or a number.")
    if clock and times.clock is not clock:
        kinds = {Clock.INSTANTS: "dates or Unix times", Clock.PERIODS: "period numbers"}
        reason = f"does not fit the rest of the log, whose times are {kinds[clock]}."
        raise column.fault(cells.is_not_null().arg_true()[0], reason)
    return times


def _native_ticks(column: Column) -> Ticks:
    numbers, unit = column.cells.to_physical(), getattr(column.cells.dtype, "time_unit", "day")
    values = filled(numbers).astype(np.int64, copy=False)
    if unit == "ns":
        return values // 1000
    tick = {"day": DAY, "ms": 1000, "us": 1}[unit]
    first, last = FIRST_TICK // tick, LAST_TICK // tick
    if values.min() < first or values.max() > last:
        column.holding(numbers).refuse(~numbers.is_between(first, last), "is out of range.")
    return values if tick == 1 else values * tick


def _patterned(column: Column, given: str | None, earlier: ReaderSettings) -> Times | None:
    pattern = given or earlier.time_format or ""
    if "%" not in pattern:
        return None
    ticks = _pattern_ticks(column, pattern, strict=bool(given))
    return Times(filled(ticks), pattern) if ticks.count() == column.cells.count() else None


def _pattern_ticks(column: Column, pattern: str, *, strict: bool) -> pl.Series:
    cells = column.cells
    if cells.dtype != pl.String:
        cells = cells.cast(pl.String).str.strip_suffix(".0")
    cells = stripped(cells)
    if "%H" in pattern and not any(code in pattern for code in ("%M", "%R", "%T")):
        ticks = by_pattern(cells + " 00", pattern + " %M")  # Polars wants minutes with hours
    else:
        ticks = by_pattern(cells, pattern)
    if strict:
        column.refuse(ticks.is_null() & cells.is_not_null(), f"is not a time like {pattern!r}.")
    return ticks


def _plain(
    column: Column, given: str | None, earlier: ReaderSettings, clock: Clock | None
) -> Times:
    if column.cells.dtype == pl.String and given not in NUMBERED:
        sample = column.cells.drop_nulls().head(9)
        if 2 * sum(map(is_number, sample)) <= len(sample):
            order = earlier.time_format if earlier.time_format in ORDERS else None
            ticks, form = read_dates(column, given or order)
            return Times(filled(ticks), form)
    numbers = _time_numbers(column)
    values = filled(numbers)
    natural = numbered_format(column.cells.name, values)
    form = given if given in NUMBERED else _as_earlier(natural, values, earlier, clock)
    if form is None:
        raise column.fault(
            column.cells.is_not_null().arg_true()[0],
            "could be several kinds of time. Give --time-format: one of "
            f"{', '.join(NUMBERED)}, or a pattern such as %d%m%Y.",
            DoubtError,
        )
    column.table.choices.add(f"times are {form}")
    if "%" in form:
        return Times(filled(_pattern_ticks(column.holding(numbers), form, strict=True)), form)
    told = form == given or earlier.time_format_forced
    return Times(numbered_ticks(column, values, form, told=told), form, told and form != natural)


def _as_earlier(
    natural: str | None, values: Array, earlier: ReaderSettings, clock: Clock | None
) -> str | None:
    """A few later rows say little about themselves, so the log's own format decides."""
    if earlier.time_format_forced:
        return earlier.time_format
    if clock is Clock.PERIODS:
        return PERIOD if values.max() < 10**7 else natural
    if clock is Clock.INSTANTS and earlier.time_format != natural:
        could_be_periods = natural in (SERIAL, "%Y%m") and (values == np.floor(values)).all()
        if could_be_periods:
            return PERIOD
        if natural is None and earlier.time_format == "unix-s" and 10**9 < values.min() < 10**10:
            return "unix-s"
    return natural


def _time_numbers(column: Column) -> pl.Series:
    cells = column.cells
    if cells.dtype == pl.Float32:
        column.refuse(cells.abs() > 2**24, "has lost its last digits as a 32-bit float.")
    if cells.dtype.is_integer():
        return cells.cast(pl.Float64) if isinstance(cells.dtype, pl.Int128) else cells
    if cells.dtype == pl.String:
        whole = cells.cast(pl.Int64, strict=False)
        if whole.null_count() == cells.null_count():
            return whole
        if (shortened := cells.str.contains(_SHORTENED)).all():
            column.refuse(shortened, "has lost its last digits, as in a spreadsheet's export.")
    return as_numbers(column, "a time like the rest of its column")
