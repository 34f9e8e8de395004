"""Finds the header among the first rows, below any title or notes on the export."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import polars as pl

from driftrec.data.reader_settings import ReaderSettings
from driftrec.data.reading.names import NEEDED, fit, key
from driftrec.data.reading.table import HEAD_ROWS, Table, check_width, distinct_names
from driftrec.data.reading.time_patterns import pattern_of
from driftrec.errors import InputError

Row: TypeAlias = Sequence[str | None]

_MOST_ROWS_ABOVE = 50
_VALUE = re.compile(r"[-+]?\d[-+\d.,:/ ]*")


@dataclass(frozen=True)
class Wanted:
    """What the caller is looking for, and how to read the text that it is in."""

    roles: tuple[str, ...]
    names: frozenset[str] = frozenset()
    """Column names that are expected besides the usual ones, as keys."""
    encoding: str | None = None
    earlier_encoding: str | None = None
    """The encoding of another file of the same log, for a file that is not UTF-8."""

    @classmethod
    def of_log(cls, given: ReaderSettings, earlier: ReaderSettings) -> Self:
        named = (settings.column(role) for settings in (given, earlier) for role in NEEDED)
        names = frozenset(key(part) for name in named if name for part in name.split("+"))
        return cls(NEEDED, names, given.encoding, earlier.encoding)

    def named_in(self, row: Row) -> int:
        """How many of the wanted columns a row names."""
        cells = {cell for cell in row if cell and not cell.isdigit()}
        roles = {role for role in self.roles for cell in cells if fit(cell, role)}
        others = (c for c in cells if not any(fit(c, role) for role in self.roles))
        return min(len(roles) + sum(key(c) in self.names for c in others), len(self.roles))


@dataclass(frozen=True)
class Header:
    """`start` is the position of the first row of values, and `named` counts wanted columns."""

    start: int
    names: list[str]
    headed: bool
    named: int = 0


def find_header(name: str, rows: Sequence[Row], wanted: Wanted) -> Header:
    filled = [sum(1 for cell in row if cell and cell.strip()) for row in rows]
    if not any(filled):
        raise InputError(f"{name} is empty.")
    width = max(map(len, rows))
    check_width(name, width)
    top = [place for place in range(len(rows)) if filled[place]][:_MOST_ROWS_ABOVE]
    named = {place: wanted.named_in(rows[place]) for place in top if filled[place] > 1}
    most = max(named.values(), default=0)
    best = sorted((p for p in named if named[p] == most), key=lambda p: -filled[p]) or [0]
    place = next((p for p in best if not _has_values(rows[p])), best[0])
    enough = min(len(wanted.roles), 3 if _has_values(rows[place]) else 2)
    if named.get(place, 0) < enough:
        usual = Counter(count for count in reversed(filled) if count).most_common(1)[0][0]
        place = next((p for p in top if filled[p] >= min(usual, 3)), top[0])
        if _has_values(rows[place]):
            place = next(p for p in top if p == place or (p in named and _has_values(rows[p])))
            return Header(place, [str(n + 1) for n in range(width)], False)
    return Header(place + 1, distinct_names(rows[place]), True, named.get(place, 0))


def table_of_cells(name: str, cells: pl.DataFrame, wanted: Wanted) -> tuple[Table, Header]:
    """The table in a grid of text, such as a sheet."""
    header = find_header(name, cells.head(HEAD_ROWS).rows(), wanted)
    values = cells.slice(header.start)
    values.columns = header.names
    return Table(name, values, headed=header.headed, first_row=header.start + 1), header


def _has_values(row: Row) -> bool:
    cells = (cell.strip() for cell in row if cell)
    return any(_VALUE.fullmatch(cell) or pattern_of(cell, "day-first") for cell in cells)
