"""What every format is opened as: named columns that know their place in the user's file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import polars as pl

from driftrec.errors import InputError, TooLargeError
from driftrec.kernels.arrays import Array

PADDING = " \t\r\n\0\xa0\u2009\u200b\u202f\u3000\ufeff"
MOST_COLUMNS = 5_000
LONG_COLUMN = 100_000
"""From here on, threads and kernels repay the time that they take to start."""
HEAD_ROWS = 200
"""How far down a file its header and its kinds of value are looked for."""

Guess: TypeAlias = pl.DataType | pl.Expr
"""The type of a column of text, or an expression that parses it."""


class DoubtError(InputError):
    """Cells can be read in several ways. More rows of the same column might settle which."""


class Origin(NamedTuple):
    """Where a run of a table's rows comes from."""

    name: str
    first_row: int
    rows: int


@dataclass
class Table:
    """A table whose first rows are at hand, and whose rest may still be unread."""

    name: str
    head: pl.DataFrame
    rest: Callable[[Sequence[str]], pl.DataFrame] | None = None
    headed: bool = True
    """Without a header, the columns are named by their positions from 1."""
    first_row: int = 1
    """The number that a spreadsheet would give the first row of values."""
    decimal_comma: bool = False
    """Whether the file comes from where 1.000 may mean a thousand."""
    parse: Callable[[Mapping[str, Guess]], pl.DataFrame | None] | None = None
    """For a long text: these columns as guessed, or None if any cell does not fit."""
    attributes: dict[str, Any] = field(default_factory=dict)
    """Tables of attributes that a published log comes with, under "user" and "item"."""
    origins: Sequence[Origin] = ()
    """For a table that is made of several files, or of a piece of one."""
    keys: frozenset[str] = frozenset()
    """The columns by which it is partitioned into folders."""
    is_sheet: bool = True
    """Whether its first row may hold units and its last rows totals."""
    choices: set[str] = field(default_factory=set)
    """What the reader has concluded from whole columns, and might not have from other rows."""

    def place(self, row: int) -> str:
        """A row as the user would find it."""
        for origin in self.origins:
            if row < origin.rows:
                return f"{origin.name}, row {origin.first_row + row}"
            row -= origin.rows
        return f"{self.name}, row {self.first_row + row}"

    def load(self, names: Sequence[str]) -> pl.DataFrame:
        """Every row of at least these columns."""
        return self.rest(names) if self.rest else self.head


@dataclass
class Column:
    """The cells of one column, in the rows of its table."""

    cells: pl.Series
    table: Table
    order: str | None = None
    """The order of day and month, for dates that were parsed while their file was read."""

    def holding(self, cells: pl.Series) -> Self:
        return type(self)(cells.alias(self.cells.name), self.table)

    def fault(self, row: int, reason: str, kind: type[InputError] = InputError) -> InputError:
        """The error for one cell. `reason` goes on from the cell's text."""
        place = f"{self.table.place(row)}, column {quoted(self.cells.name)}"
        return kind(f"{place}: {quoted(self.cells[row])} {reason}")

    def refuse(self, bad: pl.Series, reason: str) -> None:
        """Raise the error for the first of the marked cells, if there is one."""
        if bad.any():
            raise self.fault(bad.arg_true()[0], reason)


def quoted(value: object) -> str:
    """A value as a message shows it: short, and with its control codes spelled out."""
    text = "" if value is None else str(value.to_list() if isinstance(value, pl.Series) else value)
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
    bare = pl.first().str.strip_chars(PADDING)
    return evaluated(cells, pl.when(bare != "").then(bare))


def evaluated(cells: pl.Series, expression: pl.Expr) -> pl.Series:
    """An expression of `pl.first()`, on every core if the column is long."""
    if len(cells) < LONG_COLUMN:
        return cells.to_frame().select(expression).to_series()
    return cells.to_frame().lazy().select(expression).collect(engine="streaming").to_series()


def filled(cells: pl.Series, dtype: type | None = None) -> Array:
    """The numbers of a column without its empty cells, in an array that can be written to."""
    cells = cells.drop_nulls() if cells.null_count() else cells
    # NumPy fills fresh memory twice as fast as Polars does, because it asks for large pages.
    return np.concatenate([chunk.to_numpy() for chunk in cells.get_chunks()], dtype=dtype)
