"""Times written as numbers: Unix times, spreadsheet serials, 20240131, and period numbers."""

import re
from typing import cast

import numpy as np
import polars as pl

from driftrec.data.clock import DAY, FIRST_TICK, LAST_TICK, SECOND
from driftrec.data.reading.names import words
from driftrec.data.reading.table import Column
from driftrec.data.reading.written_times import by_pattern
from driftrec.kernels.arrays import Array, Ticks

PERIOD, SERIAL = "period", "serial"
UNITS_IN_A_SECOND = {"unix-s": 1, "unix-ms": 10**3, "unix-us": 10**6, "unix-ns": 10**9}
NUMBERED = (PERIOD, SERIAL, *UNITS_IN_A_SECOND)

_UNIX_SECONDS = (10**8, 5 * 10**9)  # 1973 to 2128
_SERIALS = (30_000, 60_000)  # 1982 to 2064
_SERIAL_OF_1970 = 25_569
_SAMPLE = 1_000
_COMPACT = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_UNCLEAR_DATES = {6: ("%y%m%d", "%d%m%y", "%m%d%y"), 8: ("%d%m%Y", "%m%d%Y")}
_PERIOD_NAME = re.compile(r"period|week|step|round|tick|index|seq")


def numbered_format(name: str, values: Array) -> str | None:
    """What these numbers are, by their size. None if that does not settle it."""
    if words(name) == "period number":  # as `convert` writes those that look like dates
        return PERIOD
    sample = np.sort(values[:: len(values) // _SAMPLE + 1])
    low, middle, high = (float(sample[place]) for place in (0, len(sample) // 2, -1))
    whole = sample.dtype.kind != "f" or bool((sample == np.floor(sample)).all())
    width = len(str(int(middle)))
    if whole and width in _COMPACT and 1900 <= int(middle) // 10 ** (width - 4) < 2100:
        fitting = _share_fitting(sample, width, _COMPACT[width])
        if width == 10 and fitting == 1:
            return None  # 2024013109 is also a Unix time
        if width != 10 and fitting >= (1 if width == 6 else 0.9):
            return _COMPACT[width]
    if unix := _unix_format(middle):
        return unix
    counted = _PERIOD_NAME.search(words(name))
    if _SERIALS[0] <= (low if whole else middle) and middle < _SERIALS[1] and not counted:
        return SERIAL if high < 2 * _SERIALS[1] else None
    if not whole or max(-low, high) >= _UNIX_SECONDS[0]:
        return None
    if not counted and middle >= 10_000:
        patterns = _UNCLEAR_DATES.get(width + width % 2, ())
        if any(_share_fitting(sample, width + width % 2, p) >= 0.9 for p in patterns):
            return None
        if "date" in words(name) or (width == 6 and 190_000 < low <= high < 210_000):
            return None
    return PERIOD


def numbered_ticks(column: Column, values: Array, form: str, *, told: bool) -> Ticks:
    """The ticks of a column's numbers. Unless the format was `told`, they must share one unit."""

    def refuse(bad: Array, reason: str) -> None:
        if bad.any():
            rows = column.cells.is_not_null().arg_true()
            raise column.fault(rows[int(bad.argmax())], reason)

    low, high = values.min().item(), values.max().item()
    units = UNITS_IN_A_SECOND.get(form, 1)
    tick, zero = {PERIOD: (1, 0), SERIAL: (DAY, _SERIAL_OF_1970)}.get(form, (SECOND / units, 0))
    first, last = FIRST_TICK / tick + zero, min(LAST_TICK / tick + zero, 2.0**63 - 1024)
    if not first < low <= high < last:
        refuse(~((values > first) & (values < last)), f"is out of range for {form} times.")
    if not told and units > 1 and low < units * _UNIX_SECONDS[0] // 20:
        other_unit = (values >= _UNIX_SECONDS[0]) & (values < units * _UNIX_SECONDS[0] // 20)
        refuse(other_unit, f"is in another unit than the rest of the column, which is {form}.")
    if form == SERIAL:
        return _serial_ticks(column, values)
    if values.dtype.kind == "f":
        if form == PERIOD:
            refuse(values != np.floor(values), "is not a whole period number.")
        whole = np.floor(values)
        if tick >= 1:
            fraction = np.rint((values - whole) * tick).astype(np.int64)
            return cast(Ticks, whole.astype(np.int64) * int(tick) + fraction)
    whole = values.astype(np.int64, copy=False)
    return whole * int(tick) if tick >= 1 else whole // (units // SECOND)


def _unix_format(number: float) -> str | None:
    low, high = _UNIX_SECONDS
    return next((f for f, n in UNITS_IN_A_SECOND.items() if low * n <= number < high * n), None)


def _share_fitting(sample: Array, width: int, pattern: str) -> float:
    digits = pl.Series(sample).cast(pl.Int64, strict=False).cast(pl.String).str.zfill(width)
    if pattern.endswith("%H"):
        digits, pattern = digits + "00", pattern + "%M"
    ticks = by_pattern(digits, pattern)
    return int(ticks.is_between(-70 * 365 * DAY, 130 * 365 * DAY).sum()) / len(sample)


def _serial_ticks(column: Column, values: Array) -> Ticks:
    """Serials are rounded to seconds, unless they have the digits to give whole milliseconds."""
    milliseconds = (values.astype(np.float64) - _SERIAL_OF_1970) * (DAY // 1000)
    exact = np.abs(milliseconds - np.rint(milliseconds)).max() < 0.005
    step = 1 if exact and (values.round(7) != values).any() else 1000
    column.table.choices.add(f"times are rounded to {step} ms")
    ticks: Ticks = np.rint(milliseconds / step).astype(np.int64) * (1000 * step)
    return ticks
