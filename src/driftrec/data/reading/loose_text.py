"""Long delimited text that Polars refuses: a quote inside a bare cell, old Mac line ends, spaces.

Arrow parses it as `csv` would, except that it passes over some faults of quoting. So the quoting is
checked first, and a file that has any fault is left to `csv`, which can name the row.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

_BLOCK = 1 << 22


def loose_cells(
    text: memoryview, separator: str, quote: str | None, every: list[str], names: Sequence[str]
) -> pl.DataFrame | None:
    """The named columns of rows that have `every` column, or None if they are not all regular."""
    reading = csv.ReadOptions(column_names=every, block_size=_BLOCK)
    parsing = csv.ParseOptions(
        delimiter=separator,
        quote_char=quote or False,
        newlines_in_values=bool(quote),
        ignore_empty_lines=False,
    )
    converting = csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        include_columns=list(names),
    )
    with suppress(pa.ArrowException):
        if _is_well_formed(text, separator, quote):
            return pl.DataFrame(csv.read_csv(pa.BufferReader(text), reading, parsing, converting))
    return None


def _is_well_formed(text: memoryview, separator: str, quote: str | None) -> bool:
    """`csv` skips the spaces before a cell and Arrow does not, so none of them may matter."""
    ends = f"\\x{ord(separator):02x}\\r\\n"
    cell = f'"([^"]|"")*"|[^" {ends}][^{ends}]*' if quote else f"[^ {ends}][^{ends}]*"
    if separator == " ":
        line = f"(({cell})( ({cell}))*)?"
        pattern = f"^{line}([\\r\\n]{line})*$"
    else:
        cell = f'({cell}| +([^" {ends}][^{ends}]*)?)?'
        pattern = f"^{cell}([{ends}]{cell})*$"
    borders = pa.py_buffer(np.array([0, len(text)]))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, borders, pa.py_buffer(text)])
    return bool(pc.match_substring_regex(whole, pattern)[0].as_py())
