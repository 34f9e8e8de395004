"""Long JSON whose records are all shaped like the first, which Arrow parses on every core.

Arrow is told the fields and their types, and refuses any record that departs from them. Such a
file, or one that is not valid, is left to the parser that goes record by record.
"""

import re
from contextlib import suppress
from itertools import chain
from typing import Any

import polars as pl
import pyarrow as pa
from pyarrow import json as arrow_json
from pydantic_core import from_json

_HEAD_BYTES = 1 << 18
_BLOCK = 1 << 22
_MOST_NESTING = 4
_BETWEEN = re.compile(rb"\}\s*,\s*\{")
_TYPES = {str: pa.string(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


def regular_records(text: bytes) -> pl.DataFrame | None:
    """The records of a list or of JSON Lines, or None if they are not all alike."""
    with suppress(ValueError, LookupError, pa.ArrowException, pl.exceptions.PolarsError):
        if text[:_HEAD_BYTES].lstrip().startswith(b"["):
            return _of_list(text)
        head = [from_json(line) for line in text[:_HEAD_BYTES].split(b"\n")[:-1]]
        # An empty line would be a row that Arrow does not count.
        breaks = text.count(b"\n") - text[len(text[-100:].rstrip()) - 100 :].count(b"\n")
        return _parsed(text, head, breaks + 1, one_a_line=True)
    return None


def _of_list(text: bytes) -> pl.DataFrame | None:
    """The commas between records become line ends. One inside a record would make it invalid."""
    between = _BETWEEN.search(text, 0, _HEAD_BYTES)
    if not between or not text[-100:].rstrip().endswith(b"]"):
        return None
    start, end = text.index(b"["), text.rindex(b"]")
    head = from_json(text[:_HEAD_BYTES], allow_partial=True)[:-1]
    mark = between[0]
    lines = text.replace(mark, b"}\n".ljust(len(mark) - 1) + b"{")
    one_a_line = b"\n" not in text[start : between.start()].lstrip(b"[ \r\n")
    return _parsed(memoryview(lines)[start + 1 : end], head, text.count(mark) + 1, one_a_line)


def _parsed(
    lines: bytes | memoryview, head: list[Any], rows: int, one_a_line: bool
) -> pl.DataFrame | None:
    if not head or not all(isinstance(record, dict) for record in head):
        return None
    schema = pa.schema(_type_of(head))
    if rows * _width(pa.struct(schema)) > len(lines):  # mostly gaps, which would fill memory
        return None
    parsing = arrow_json.ParseOptions(schema, not one_a_line, "error")
    reading = arrow_json.ReadOptions(block_size=_BLOCK)
    table = arrow_json.read_json(pa.BufferReader(lines), reading, parsing)
    table.validate(full=True)
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    frame = pl.DataFrame(table)
    # Among floats, a whole number of many digits would lose its last ones.
    rounded = any((c.abs() >= 2**53).any() for c in frame if c.dtype.is_float())
    if len(frame) != rows or rounded:
        return None
    return frame.cast({pl.Boolean: pl.String})


def _width(kind: pa.DataType) -> int:
    return sum(_width(field.type) for field in kind) if pa.types.is_struct(kind) else 1


def _type_of(values: list[Any], depth: int = 0) -> pa.DataType:
    """Raises LookupError for values that are of several kinds."""
    values = [value for value in values if value is not None]
    kinds = set(map(type, values)) or {str}
    if kinds == {dict} and depth < _MOST_NESTING:
        keys = dict.fromkeys(chain.from_iterable(values))
        return pa.struct({k: _type_of([v.get(k) for v in values], depth + 1) for k in keys})
    if kinds == {list} and all(isinstance(part, str) for part in chain.from_iterable(values)):
        return pa.list_(pa.string())
    if kinds == {int, float}:
        return _TYPES[float]
    if len(kinds) > 1:
        raise LookupError(kinds)
    return _TYPES[kinds.pop()]
