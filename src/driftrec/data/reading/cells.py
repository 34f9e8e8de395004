"""Loads the chosen columns of a table.

Holding the text of times and numbers is much of the cost of a long file. So their formats are
guessed from the first rows, and they are parsed while the file is read. A guess stands only if
every cell fits it, and otherwise the columns are loaded as text.
"""

import re
from collections.abc import Iterator

import polars as pl

from driftrec.data.reading.columns import Chosen
from driftrec.data.reading.names import SIDES
from driftrec.data.reading.number_columns import is_number, number_type
from driftrec.data.reading.numbered_times import NUMBERED
from driftrec.data.reading.table import Column, Guess, Table, stripped
from driftrec.data.reading.time_patterns import DAY_FIRST, MONTH_FIRST, ORDERS, pattern_of
from driftrec.data.reading.written_times import EARLIEST
from driftrec.kernels.arrays import Mask

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?(Z|[+-][\d:]{2,5})?)?")


def load_columns(table: Table, chosen: Chosen, time_format: str | None) -> dict[str, Column]:
    """The cells of each role. The parts of a time are joined by spaces."""
    names = [name for parts in chosen.values() for name in parts]
    frame, order = _guessed(table, chosen, time_format) or (table.load(names), None)
    columns = {}
    for role, parts in chosen.items():
        cells = frame.get_column(parts[0])
        if parts[1:]:
            cells = _joined([frame.get_column(part) for part in parts]).alias("+".join(parts))
        elif role not in SIDES and isinstance(cells.dtype, pl.Categorical | pl.Enum):
            cells = cells.cast(pl.String)
        columns[role] = Column(cells, table, order if role == "time" else None)
    return columns


def empty(column: Column) -> Mask | None:
    """Marks the cells that hold nothing but spaces, if there are any."""
    cells = column.cells
    if cells.dtype == pl.String and not "!" <= str(cells.min()) <= str(cells.max()) < "~":
        cells = stripped(cells)  # some cell starts with a character that could be a space
    return cells.is_null().to_numpy() if cells.null_count() else None


def _guessed(
    table: Table, chosen: Chosen, time_format: str | None
) -> tuple[pl.DataFrame, str | None] | None:
    """The columns with their times parsed, and the order of day and month if there was a choice."""
    if table.parse is None or len(chosen.get("time", ())) != 1:
        return None
    (time,) = chosen["time"]
    guesses: dict[str, Guess] = {name: pl.String() for name, *_ in chosen.values()}
    for (name,) in (chosen[role] for role in ("rating", "count") if role in chosen):
        guesses[name] = number_type(table.head[name].drop_nulls())
    for order, guess in _time_guesses(table.head[time].drop_nulls(), time_format):
        if (frame := table.parse(guesses | {time: guess})) is None:
            continue
        times = frame[time]
        if isinstance(guess, pl.Expr) and (times.to_physical() < EARLIEST).any():
            return None
        # A day past the 12th rules the other order out.
        late = (part.dt.day() > 12 for part in (times.gather_every(97), times))
        return (
            (frame, order) if order in (None, time_format) or any(d.any() for d in late) else None
        )
    return None


def _time_guesses(head: pl.Series, time_format: str | None) -> Iterator[tuple[str | None, Guess]]:
    first: str = head[0] if len(head) else ""
    if "%" in (time_format or ""):
        yield None, pl.String()
    elif is_number(first) or time_format in NUMBERED:
        yield None, pl.Int64() if first.isdigit() else pl.String()
    elif iso := _ISO.fullmatch(first):
        yield None, _by_arrow(head.name, "UTC" if iso[1] else None)
    elif pattern := pattern_of(first, None):
        yield None, _by_polars(head, pattern)
    else:
        for order in (time_format,) if time_format in ORDERS else (DAY_FIRST, MONTH_FIRST):
            pattern = pattern_of(first, order)
            if pattern and time_format in (None, order) and ("%Y" in pattern or time_format):
                yield order, _by_polars(head, pattern)


def _by_polars(head: pl.Series, pattern: str) -> pl.Expr:
    repetitive = 2 * head.n_unique() < len(head)
    return pl.col(head.name).str.to_datetime(pattern, time_unit="us", cache=repetitive)


def _by_arrow(name: str, zone: str | None) -> pl.Expr:
    """Arrow reads offsets and fractions of any length several times faster than Polars."""
    import pyarrow as pa

    def parse(texts: pl.Series) -> pl.Series:
        views = texts.to_arrow(compat_level=pl.CompatLevel.newest())
        return pl.Series(views.cast(pa.string()).cast(pa.timestamp("us", zone)))

    return pl.col(name).map_batches(parse, pl.Datetime("us", zone), is_elementwise=True)


def _joined(parts: list[pl.Series]) -> pl.Series:
    midnight = r"[ T]00:00:00(\.0+)?(Z|\+00:00)?$"  # a spreadsheet gives every date a time
    texts = (part.cast(pl.String).str.strip_chars() for part in parts)
    first, *others = (text.str.replace(r"^(\d+)\.0$", "${1}") for text in texts)
    cells = first.str.replace(midnight, "")
    for part in others:
        cells = cells + " " + part.fill_null("")
    return cells.str.strip_chars()
