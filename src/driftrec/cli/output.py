"""Tables out: to a terminal, a pipe or a file. Users' text stays text in each of them."""

from __future__ import annotations

import gzip
import io
import math
import os
import re
import sys
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from driftrec.data.atomic import replacing
from driftrec.errors import InputError, TooLargeError
from driftrec.progress import notice

if TYPE_CHECKING:
    import polars as pl

_TERMINAL_ROWS, _PIPE_WIDTH = 500, 120
_ROWS_PER_WRITE = 250_000
_SHEET_ROWS, _CELL_CHARACTERS = 1_048_575, 32_767

# Control codes, line separators, the marks that reverse text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

# After a sign or an @, a spreadsheet needs a call, a link or an operator to have something to run.
_FORMULA = r"""(?s)^\s*(?:[=＝]|[-+@－＋＠].*[(=+*/^&|!<>"{\[$]|[-+][\d.\s]+-[-\d.\s]+$)"""
_NUMBER = r"^[-+]?[\d.]+[eE]\+\d+$"


def plain(text: object) -> str:
    r"""Text with its control codes spelled out. Give it to Rich as `Text`, or with markup off.

    >>> print(plain("\x1b[31mred"))
    \x1b[31mred
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def check_output(path: str | os.PathLike[str] | None) -> None:
    """Refuse, before any long work, a path that `write_table` could not write."""
    if _is_standard_output(path):
        return
    target = Path(path or "")
    _writer(target)
    if os.path.isdir(target):  # noqa: PTH112 (unlike Path.is_dir, it takes a name of any length)
        raise InputError(f"Cannot write {path}: it is a folder.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(
            f"Cannot write {path}: the folder {target.parent} is missing or read-only."
        )


def write_table(
    frame: pl.DataFrame, path: str | os.PathLike[str] | None = None, *, title: str | None = None
) -> None:
    """Write a file by its extension, or else a table on a terminal and CSV in a pipe."""
    if not _is_standard_output(path):
        target = Path(path or "")
        write = _writer(target)
        with replacing(target) as scratch:
            write(frame, scratch)
    elif sys.stdout.isatty():
        show_table(frame, title)
    else:
        sys.stdout.flush()
        _stream_text(frame, sys.stdout.buffer.write)
        sys.stdout.buffer.flush()


def show_table(frame: pl.DataFrame, title: str | None = None) -> None:
    """Print a table for people to read, even into a pipe."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(title=title and Text(plain(title)), title_justify="left", box=box.SIMPLE_HEAD)
    table.show_edge, table.pad_edge, table.collapse_padding = False, False, True
    for name, dtype in frame.schema.items():
        side: Any = "right" if dtype.is_numeric() else "left"
        table.add_column(Text(plain(name)), justify=side, overflow="fold")
    for cells in zip(*map(_cells, _flat(frame.head(_TERMINAL_ROWS))), strict=True):
        table.add_row(*map(Text, cells))
    Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH).print(table)
    if len(frame) > _TERMINAL_ROWS:
        notice(f"These are {_TERMINAL_ROWS} of {len(frame):,} rows. -o FILE or a pipe gets all.")


def _is_standard_output(path: str | os.PathLike[str] | None) -> bool:
    return path is None or os.fspath(path) == "-"


def _writer(path: Path) -> Callable[[pl.DataFrame, Path], object]:
    writers: dict[str, Callable[[pl.DataFrame, Path], object]] = {
        ".csv": _write_text,
        ".tsv": partial(_write_text, separator="\t"),
        ".csv.gz": partial(_write_text, opener=partial(gzip.open, compresslevel=3)),
        ".parquet": lambda frame, to: frame.write_parquet(to),
        ".json": lambda frame, to: frame.write_json(to),
        ".jsonl": lambda frame, to: frame.write_ndjson(to),
        ".ndjson": lambda frame, to: frame.write_ndjson(to),
        ".xlsx": _write_workbook,
    }
    for extension, write in writers.items():
        if path.name.lower().endswith(extension):
            return write
    raise InputError(f"Cannot tell the format of {path}. End its name with {', '.join(writers)}.")


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with one plain value in each cell, and its times in UTC without a zone."""
    import polars as pl

    return frame.with_columns(
        pl.selectors.list().cast(pl.List(pl.String)).list.join("|"),
        pl.selectors.by_dtype(pl.Categorical, pl.Enum).cast(pl.String),
        pl.selectors.datetime().dt.convert_time_zone("UTC").dt.replace_time_zone(None),
    )


def _write_text(
    frame: pl.DataFrame, path: Path, separator: str = ",", opener: Callable[..., Any] = open
) -> None:
    with opener(path, "wb") as file:
        _stream_text(frame, file.write, separator)


def _stream_text(frame: pl.DataFrame, write: Callable[..., object], separator: str = ",") -> None:
    frame = _without_formulas(_flat(frame))
    for start in range(0, max(len(frame), 1), _ROWS_PER_WRITE):
        text = io.BytesIO()
        frame.slice(start, _ROWS_PER_WRITE).write_csv(
            text,
            include_header=start == 0,
            separator=separator,
            datetime_format="%Y-%m-%dT%H:%M:%S%.fZ",
        )
        write(text.getbuffer())


def _without_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    import polars as pl

    escaped = 0

    def as_text(cells: pl.Series) -> pl.Series:
        nonlocal escaped
        runs = cells.str.contains(_FORMULA)
        if not runs.any():
            return cells
        runs &= ~cells.str.contains(_NUMBER)
        escaped += int(runs.sum())
        return ("'" + cells).zip_with(runs, cells).alias(cells.name)

    frame = pl.DataFrame([as_text(c) if c.dtype == pl.String else c for c in frame])
    frame.columns = as_text(pl.Series(frame.columns, dtype=pl.String)).to_list()
    if escaped:
        notice(
            f"Put a ' before {escaped:,} {'cell' if escaped == 1 else 'cells'} that a spreadsheet "
            "would run as a formula. Parquet, JSON and xlsx keep text exactly as it is."
        )
    return frame


def _write_workbook(frame: pl.DataFrame, path: Path) -> None:
    import xlsxwriter

    if len(frame) > _SHEET_ROWS:
        raise TooLargeError(
            f"A sheet holds {_SHEET_ROWS:,} rows, and there are {len(frame):,}. "
            "Write .csv or .parquet instead."
        )
    options = {"default_date_format": "yyyy-mm-dd hh:mm:ss", "nan_inf_to_errors": True}
    with xlsxwriter.Workbook(path, options) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, _write_text_cell)
        sheet.add_write_handler(datetime, _write_early_time)
        sheet.set_column(0, frame.width, 20)
        sheet.write_row(0, 0, frame.columns)
        for row, cells in enumerate(_flat(frame).iter_rows(), 1):
            sheet.write_row(row, 0, cells)


def _write_text_cell(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
    if len(text) > _CELL_CHARACTERS:
        raise TooLargeError(
            f"A cell holds {_CELL_CHARACTERS:,} characters, and row {row} has a text of "
            f"{len(text):,}. Write .csv or .parquet instead."
        )
    if text.startswith("<r>"):  # XlsxWriter would copy this into the file as markup
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text)


def _write_early_time(sheet: Any, row: int, column: int, time: datetime, *style: Any) -> Any:
    """A sheet has no dates before 1900, so those are text. None leaves the rest to XlsxWriter."""
    return sheet.write_string(row, column, time.isoformat()) if time.year <= 1900 else None


def _cells(column: pl.Series) -> list[str]:
    """A column's texts. Its floats share a number of decimals, enough for three or four digits."""
    values = column.to_list()
    if column.dtype.is_float():
        sizes = [abs(value) for value in values if value and math.isfinite(value)]
        digits = 3 - math.floor(math.log10(max(sizes, default=1)))
        most = max(0, min(digits, 3) if digits < 6 else digits)
        exact = (n for n in range(most) if all(round(size, n) == size for size in sizes))
        style = ".2e" if digits > 8 else f",.{next(exact, most)}f"
        values = [None if value is None else format(value, style) for value in values]
    return ["" if value is None else plain(value) for value in values]
