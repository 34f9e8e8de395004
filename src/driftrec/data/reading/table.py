"""What every format is opened as: named columns that know their place in the user's file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import polars as pl

from driftrec.errors import InputError, TooLargeError

MOST_COLUMNS = 5_000
HEAD_ROWS = 200
"""How far down a file its header and its kinds of value are looked for."""

Hints: TypeAlias = Mapping[str, pl.DataType | str]
"""For some columns of text, a type or a date pattern that all their cells are likely to fit."""


@dataclass
class Table:
    """A table whose first rows are at hand, and whose rest may still be unread."""

    name: str
    head: pl.DataFrame
    rest: Callable[[Sequence[str], Hints], pl.DataFrame] | None = None
    headed: bool = True
    """Without a header, the columns are named by their positions from 1."""
    first_row: int = 1
    """The number that a spreadsheet would give the first row of values."""
    decimal_comma: bool = False
    """Whether the file comes from where 1.000 may mean a thousand."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """Tables of attributes that a published log comes with, under "user" and "item"."""

    def load(self, names: Sequence[str], hints: Hints | None = None) -> pl.DataFrame:
        """Every row of at least these columns. The hints are taken only if every cell fits."""
        return self.rest(names, hints or {}) if self.rest else self.head


@dataclass
class Column:
    """The cells of one column, in the rows of its table."""

    cells: pl.Series
    table: Table

    def holding(self, cells: pl.Series) -> Self:
        return type(self)(cells.alias(self.cells.name), self.table)

    def fault(self, row: int, reason: str, kind: type[InputError] = InputError) -> InputError:
        """The error for one cell. `reason` goes on from the cell's text."""
        place = f"row {self.table.first_row + row}, column {quoted(self.cells.name)}"
        return kind(f"{self.table.name}, {place}: {quoted(self.cells[row])} {reason}")

    def refuse(self, bad: pl.Series, reason: str) -> None:
        """Raise the error for the first of the marked cells, if there is one."""
        if bad.any():
            raise self.fault(bad.arg_true()[0], reason)


def quoted(value: object) -> str:
    """A value as a message shows it: short, and with its control codes spelled out."""
    text = "" if value is None else str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(values: Iterable[object], most: int = 20) -> str:
    texts = [quoted(value) for value in values]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if texts[most:] else "")


def check_width(name: str, width: int) -> None:
    if width > MOST_COLUMNS:
        raise TooLargeError(f"{name} has {width:,} columns, and the limit is {MOST_COLUMNS:,}.")


def distinct_names(names: Sequence[object]) -> list[str]:
    """Column names without stray spaces, with a position for a blank or a repeated one."""
    distinct: dict[str, None] = {}
    for position, given in enumerate(names, 1):
        # Polars would take "*" or "^a$" for a pattern of names.
        name = ("" if given is None else str(given).strip().lstrip("^*")) or f"({position})"
        while name in distinct:
            name += f" ({position})"
        distinct[name] = None
    return list(distinct)


def stripped(cells: pl.Series) -> pl.Series:
    """Text without the spaces around it, and null where nothing is left."""
    cells = cells.str.strip_chars().str.strip_chars("\0")
    return cells.replace("", None) if (cells == "").any() else cells
