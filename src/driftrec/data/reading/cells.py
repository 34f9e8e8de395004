"""Loads the chosen columns of a table."""

import polars as pl

from driftrec.data.reading.columns import Chosen
from driftrec.data.reading.names import SIDES
from driftrec.data.reading.number_columns import is_number
from driftrec.data.reading.table import Column, Hints, Table, stripped
from driftrec.data.reading.times import time_hint
from driftrec.data.reading.written_times import EARLIEST
from driftrec.kernels.arrays import Mask


def load_columns(table: Table, chosen: Chosen, time_format: str | None) -> dict[str, Column]:
    """The cells of each role. The parts of a time are joined by spaces."""
    names = [name for parts in chosen.values() for name in parts]
    hints = _hints(table, chosen, time_format) if table.rest else {}
    frame = table.load(names, hints)
    parsed = (frame[name] for name in hints if frame[name].dtype.is_temporal())
    if any((times.to_physical() < EARLIEST).any() for times in parsed):
        frame = table.load(names)
    columns = {}
    for role, parts in chosen.items():
        cells = frame.get_column(parts[0])
        if parts[1:]:
            cells = _joined([frame.get_column(part) for part in parts]).alias("+".join(parts))
        elif role not in SIDES and isinstance(cells.dtype, pl.Categorical | pl.Enum):
            cells = cells.cast(pl.String)
        columns[role] = Column(cells, table)
    return columns


def empty(column: Column) -> Mask | None:
    """Marks the cells that hold nothing but spaces, if there are any."""
    cells = column.cells
    if cells.dtype == pl.String and (cells < "!").any():
        cells = stripped(cells)
    return cells.is_null().to_numpy() if cells.null_count() else None


def _hints(table: Table, chosen: Chosen, time_format: str | None) -> Hints:
    """Parsing while a file is read saves holding its text, which is much of the cost."""
    hints: dict[str, pl.DataType | str] = {}
    for role, (name, *others) in chosen.items():
        head = table.head[name]
        if role in SIDES or others or head.dtype != pl.String:
            continue
        if role == "time":
            if hint := time_hint(head, time_format):
                hints[name] = hint
        elif all(map(is_number, head.drop_nulls())):
            hints[name] = pl.Int64() if table.decimal_comma else pl.Float64()
    return hints


def _joined(parts: list[pl.Series]) -> pl.Series:
    midnight = r"[ T]00:00:00(\.0+)?(Z|\+00:00)?$"  # a spreadsheet gives every date a time
    texts = (part.cast(pl.String).str.strip_chars() for part in parts)
    first, *others = (text.str.replace(r"^(\d+)\.0$", "${1}") for text in texts)
    cells = first.str.replace(midnight, "")
    for part in others:
        cells = cells + " " + part.fill_null("")
    return cells.str.strip_chars()
