"""Rows that are no event. They are left out and counted by reason."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from driftrec.data.reading.table import Column
from driftrec.kernels.arrays import Mask

_TOTAL = re.compile(r"(?i)\W*(grand |sub-?)?(totals?|sum|summe|gesamt)\W*")
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|[ymdhs][-ymdhs/:. t]*|iso.?8601|[nuµ]s|days?|weeks?|periods?"
    r"|(utc|gmt|iso|unix|epoch|date|time|(milli)?sec|text|string|unit)\D*"
)
_LAST_ROWS = 20


@dataclass
class SetAside:
    """Which rows are still events, and how many have gone for each reason."""

    rows: int
    kept: Mask | None = None
    """None as long as every row is kept."""
    counts: dict[str, int] = field(default_factory=dict)

    def add(self, reason: str | None, marked: Mask | int | None) -> None:
        """Set the marked rows aside, or one row. With no reason they are not counted."""
        if marked is None or (isinstance(marked, np.ndarray) and not marked.any()):
            return
        kept = np.ones(self.rows, bool) if self.kept is None else self.kept
        before = np.count_nonzero(kept)
        kept[marked] = False
        self.kept = kept
        if reason and (count := int(before - np.count_nonzero(kept))):
            self.counts[reason] = self.counts.get(reason, 0) + count

    def blanked(self, column: Column) -> Column:
        """A column whose cells in the rows set aside are empty, so that they raise no error."""
        if self.kept is None:
            return column
        kept = pl.when(pl.Series(self.kept)).then(column.cells)
        return column.holding(pl.select(kept).to_series())


def add_sheet_rows(aside: SetAside, user: pl.Series, item: pl.Series, times: Column) -> None:
    """Set aside what a spreadsheet has around its rows: units, totals and repeated headers."""
    if not aside.rows:
        return
    time, is_sheet = times.cells, times.table.is_sheet
    if time.dtype == pl.String:
        if is_sheet and time[0] and _UNIT.fullmatch(time[0].strip()):
            aside.add("units", 0)
        if str(time.max()) >= time.name:
            aside.add("the header again", (time == time.name).fill_null(False).to_numpy())
    if not is_sheet:
        return
    for row in range(aside.rows - 1, max(aside.rows - _LAST_ROWS, 0), -1):
        *ids, moment = cells = [column[row] for column in (user, item, time)]
        if any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in cells):
            # "Total" can be an id too, but then it comes with a time of its own.
            if not any(c.isdigit() for c in str(moment)) or _is_sum(time, row) or None in ids:
                aside.add("totals", row)
        elif any(cells):
            break


def add_last_lines(aside: SetAside, ids: pl.Series) -> None:
    """Set aside a row of totals, or a rule, at the end of a table of attributes."""
    for row in range(aside.rows - 1, max(aside.rows - _LAST_ROWS, 0), -1):
        text = "" if ids[row] is None else str(ids[row])
        if text.strip("`-=_ ") and not _TOTAL.fullmatch(text):
            break
        aside.add(None, row)


def _is_sum(cells: pl.Series, row: int) -> bool:
    if cells.dtype != pl.String and not cells.dtype.is_numeric():
        return False
    numbers = cells.cast(pl.Float64, strict=False)
    return bool(numbers[row]) and bool(
        np.isclose(float(numbers.head(row).sum()), numbers[row], rtol=1e-9)
    )
