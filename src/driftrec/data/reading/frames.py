"""Tables that are already in memory: frames, dicts of columns, lists of records, and JSON."""

import codecs
import sys
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import from_json

from driftrec.data.clock import Clock
from driftrec.data.reading.files import Document
from driftrec.data.reading.table import Table, check_width, distinct_names
from driftrec.errors import InputError, TooLargeError
from driftrec.kernels.memory import require_memory

_MOST_NESTING = 8
_PLAIN_TYPES: dict[type, type[pl.DataType]] = {str: pl.String, int: pl.Int64, float: pl.Float64}
_BYTES_PER_JSON_BYTE = 8
_WORTH_ARROW = 3_000_000


def open_frame(source: Any, name: str = "The table") -> Table:
    if isinstance(source, pl.DataFrame):
        frame = source
    elif isinstance(source, pl.LazyFrame):
        frame = source.collect()
    elif (pandas := sys.modules.get("pandas")) and isinstance(source, pandas.DataFrame):
        frame = _from_pandas(source, name)
    elif hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__"):
        frame = _from_arrow(source)
    elif isinstance(source, Mapping):
        frame = _from_columns(source, name)
    elif isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
        frame = _from_columns(_transposed(source, name), name)
    else:
        raise InputError(
            f"Cannot read a table from this {type(source).__name__}. Give a path, a pandas, Polars "
            "or Arrow frame, a dict of columns or a list of dicts."
        )
    if not frame.width:
        raise InputError(f"{name} is empty.")
    check_width(name, frame.width)
    if any(isinstance(dtype, pl.Struct | pl.Object) for dtype in frame.dtypes):
        frame = pl.DataFrame([flat for column in frame for flat in _flattened(column)])
    if (names := distinct_names(frame.columns)) != frame.columns:
        frame = frame.clone()
        frame.columns = names
    return Table(name, frame, headed=names != [str(n) for n in range(1, frame.width + 1)])


def open_json(document: Document) -> Table:
    """A list of records, a dict of columns, either of them in an envelope, or JSON Lines."""
    name, text = document.name, document.data.removeprefix(codecs.BOM_UTF8)
    require_memory(
        _BYTES_PER_JSON_BYTE * len(text), f"Reading {name}", "Give it as CSV or Parquet."
    )
    if len(text) > _WORTH_ARROW:
        from driftrec.data.reading.json_records import regular_records  # slow to import

        if (frame := regular_records(text)) is not None:
            return open_frame(frame, name)
    try:
        content = from_json(text)
    except ValueError as error:
        if "trailing characters" not in str(error):
            raise InputError(f"{name} is not valid JSON: {error}.") from error
        content = [_record(name, *line) for line in enumerate(text.rstrip().splitlines(), 1)]
    if isinstance(content, dict):
        lists = [v for v in content.values() if isinstance(v, list) and v]
        records = [rows for rows in lists if isinstance(rows[0], dict)]
        if len(records) == 1:
            content = records[0]
    if isinstance(content, list) and not all(isinstance(row, dict) for row in content):
        raise InputError(f"{name} is not a list of JSON objects, one for each row.")
    return open_frame(content, name)


def _from_arrow(source: Any) -> pl.DataFrame:
    """Polars knows no zone such as +05:30. Arrow stores times in UTC, so the zone can just go."""
    import pyarrow as pa

    table = source if isinstance(source, pa.Table) else pa.table(source)  # which imports pandas
    fields = [
        f.with_type(pa.timestamp(f.type.unit)) if getattr(f.type, "tz", None) else f
        for f in table.schema
    ]
    return pl.DataFrame(
        table.cast(pa.schema(fields)).rename_columns(distinct_names(table.schema.names))
    )


def _record(name: str, number: int, line: bytes) -> Any:
    try:
        return from_json(line) if line.strip() else {}
    except ValueError as error:
        reason = str(error).replace("line 1 ", "")
        raise InputError(f"{name}, row {number}, is not valid JSON: {reason}.") from error


def _from_pandas(source: Any, name: str) -> pl.DataFrame:
    """pandas marks an empty cell with NaN, so here NaN is a gap."""
    if any(source.index.names):
        repeated = all(level in source.columns for level in source.index.names)
        source = source.reset_index(drop=repeated, allow_duplicates=True)
    unnamed = list(source.columns) == list(range(source.shape[1]))
    names = distinct_names(source.columns + 1 if unnamed else list(source.columns))
    columns = []
    for title, (_, cells) in zip(names, source.items(), strict=True):
        if cells.dtype.name.startswith(("object", "period", "interval", "complex", "Sparse")):
            values = cells.astype(object).where(cells.notna(), None).tolist()
            columns += _columns(title, values, name)
        else:
            zoned = getattr(cells.dtype, "tz", None)
            columns.append(pl.Series(title, cells.dt.tz_convert(None) if zoned else cells))
    return pl.DataFrame(columns)


def _transposed(records: Sequence[Any], name: str) -> dict[Any, list[Any]]:
    keys = dict.fromkeys(chain.from_iterable(records))
    check_width(name, len(keys))
    if len(keys) * len(records) > 10**7:
        require_memory(24 * len(keys) * len(records), f"Reading {name}", "Drop unused fields.")
    return {key: [record.get(key) for record in records] for key in keys}


def _from_columns(source: Mapping[Any, Any], name: str) -> pl.DataFrame:
    values = list(source.values())
    if values and all(isinstance(cells, Mapping) for cells in values):  # as pandas writes JSON
        values = [list(cells.values()) for cells in values]
    if not all(
        hasattr(cells, "__len__") and not isinstance(cells, str | Mapping) for cells in values
    ):
        return _from_columns(_transposed([source], name), name)  # a single record
    if len(lengths := {len(cells) for cells in values}) > 1:
        raise InputError(f"{name} has columns of {min(lengths)} and of {max(lengths)} rows.")
    named = zip(distinct_names(list(source)), values, strict=True)
    return pl.DataFrame(
        [column for title, cells in named for column in _columns(title, cells, name)]
    )


def _columns(title: str, cells: Any, name: str, depth: int = 0) -> list[pl.Series]:
    """One column, or one for each field of nested records. Mixed kinds of value become text."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
        return [pl.Series(title, cells.astype("datetime64[us]"))]
    if getattr(getattr(cells, "dtype", None), "kind", "O") != "O" or isinstance(cells, pl.Series):
        return [pl.Series(title, cells)]
    cells = cells.to_pylist() if hasattr(cells, "to_pylist") else list(cells)
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {dict}:
        if depth == _MOST_NESTING:
            raise TooLargeError(
                f"{name} is nested deeper than the limit of {_MOST_NESTING} levels."
            )
        fields = _transposed([cell or {} for cell in cells], name).items()
        return [c for k, part in fields for c in _columns(f"{title}.{k}", part, name, depth + 1)]
    if kinds and all(issubclass(kind, datetime) for kind in kinds):
        ticks = [None if _is_gap(cell) else Clock.INSTANTS.tick(cell) for cell in cells]
        return [pl.Series(title, ticks, pl.Int64).cast(pl.Datetime("us"))]
    if kinds & {list, tuple, set, np.ndarray}:
        return [pl.Series(title, [_texts(cell) for cell in cells], pl.List(pl.String))]
    if kinds == {int, float} and all(abs(n) < 2**53 for n in cells if isinstance(n, int)):
        return [pl.Series(title, cells, pl.Float64)]
    if len(kinds) == 1 and (dtype := _PLAIN_TYPES.get(kinds.pop())):
        try:
            return [pl.Series(title, cells, dtype)]
        except (TypeError, OverflowError):  # whole numbers beyond 64 bits
            pass
    return [pl.Series(title, [_text(cell) for cell in cells], pl.String)]


def _is_gap(cell: Any) -> bool:
    """None, or what pandas puts in its place: NA, or a NaN or NaT, which differ from themselves."""
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def _text(cell: Any) -> str | None:
    if _is_gap(cell):
        return None
    if isinstance(cell, float | np.floating) and cell.is_integer() and abs(float(cell)) < 2**53:
        return str(int(cell))
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    if isinstance(cell, date):
        return cell.isoformat()
    return cell.decode() if isinstance(cell, bytes) else str(cell)


def _texts(cell: Any) -> list[str | None] | None:
    if isinstance(cell, list | tuple | set | np.ndarray):
        return [_text(part) for part in (sorted(cell, key=str) if isinstance(cell, set) else cell)]
    return None if _is_gap(cell) else [_text(cell)]


def _flattened(column: pl.Series) -> Iterator[pl.Series]:
    if isinstance(column.dtype, pl.Struct):
        for part in column.struct.unnest():
            yield from _flattened(part.alias(f"{column.name}.{part.name}"))
    elif isinstance(column.dtype, pl.Object):
        yield from _columns(column.name, column.to_list(), "The table")
    else:
        yield column
