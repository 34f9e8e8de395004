"""Parquet files. Arrow reads them, because a damaged page can make Polars end the process."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from driftrec.data.reading.files import Document
from driftrec.data.reading.frames import open_frame
from driftrec.data.reading.table import HEAD_ROWS, Table, check_width
from driftrec.errors import InputError, TooLargeError
from driftrec.kernels.memory import require_memory

_MOST_ROWS = 2**31 - 1
_CELL_BYTES = 32


def open_parquet(document: Document) -> Table:
    name = document.name
    with _parquet(document) as file:
        schema, rows = file.schema_arrow, file.metadata.num_rows
        check_width(name, len(schema))
        if rows > _MOST_ROWS:
            raise TooLargeError(f"{name} has {rows:,} rows, and the limit is {_MOST_ROWS:,}.")
        head = _frame(pa.Table.from_batches(islice(file.iter_batches(HEAD_ROWS), 1), schema), name)

    def load(names: Sequence[str]) -> pl.DataFrame:
        columns = names if set(names) <= set(schema.names) else schema.names  # as with user.id
        require_memory(_CELL_BYTES * rows * len(columns), f"Reading {name}", "Keep fewer rows.")
        with _parquet(document) as file:
            return _frame(file.read(columns), name)

    return Table(name, head, load)


@contextmanager
def _parquet(document: Document) -> Iterator[pq.ParquetFile]:
    try:
        with document.open() as content:
            yield pq.ParquetFile(content)
    except pa.ArrowException as error:
        raise InputError(f"Cannot read {document.name}: {error}") from error


def _frame(table: pa.Table, name: str) -> pl.DataFrame:
    table.validate(full=True)
    return open_frame(table, name).head
