"""Parquet files. Arrow reads them, because a damaged page can make Polars end the process."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import Self
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from driftrec.data.reading.files import Document
from driftrec.data.reading.frames import open_frame
from driftrec.data.reading.table import HEAD_ROWS, Origin, Table, check_width, listed
from driftrec.errors import InputError, TooLargeError
from driftrec.kernels.memory import require_memory

_MOST_ROWS = 2**31 - 1
_CELL_BYTES = 32
_BATCH_ROWS = 1 << 17
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class ParquetFile:
    """A file whose footer has been read. `keys` are the columns that its folders' names give."""

    def __init__(self, document: Document, keys: Mapping[str, str] = {}) -> None:
        self.document, self.keys = document, keys
        self.footer: pq.FileMetaData = None
        with self._opened() as file:
            self.footer, self._schema = file.metadata, file.schema_arrow
        self.columns = list(dict.fromkeys([*self._schema.names, *keys]))
        check_width(document.name, len(self.columns))

    def row_groups(self) -> Iterator["RowGroup"]:
        start, bytes_a_row = 0, self.document.size / max(self.footer.num_rows, 1)
        for number in range(self.footer.num_row_groups):
            if rows := self.footer.row_group(number).num_rows:
                yield RowGroup(self, number, start, rows, rows * bytes_a_row)
                start += rows

    def head(self) -> pl.DataFrame:
        with self._opened() as file:
            batches = islice(file.iter_batches(HEAD_ROWS), 1)
            return self._frame(pa.Table.from_batches(batches, self._schema), self.columns)

    def read(self, groups: list[int], names: Sequence[str]) -> list[pl.DataFrame]:
        """In batches, at least those of the named columns that the file has.

        One batch at a time lets Arrow use the same memory again.
        """
        stored = self._schema.names
        for key, value in self.keys.items():
            if "/" in value and key in names and key not in stored:
                raise InputError(
                    f"{self.document.name}: it is not clear whether the folders {value} are all "
                    f"part of the value of {key}. Keep that column inside the files."
                )
        own = [name for name in names if name in stored]
        if not own or not set(names) <= set(self.columns):  # as with user.id
            own = stored
        with self._opened() as file:
            batches = file.iter_batches(_BATCH_ROWS, groups, own)
            return [self._frame(pa.Table.from_batches([batch]), names) for batch in batches]

    def _frame(self, table: pa.Table, names: Sequence[str]) -> pl.DataFrame:
        table.validate(full=True)
        for key, value in self.keys.items():
            if key not in self._schema.names and (key in names or set(names) - set(self.columns)):
                cell = pa.scalar(None if value == _NO_VALUE else unquote(value), pa.string())
                table = table.append_column(key, pa.repeat(cell, len(table)))
        return open_frame(table, self.document.name).head

    @contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        try:
            place = self.document.place
            with (
                pa.BufferReader(place)
                if isinstance(place, bytes)
                else pa.OSFile(bytes(place)) as content
            ):
                yield pq.ParquetFile(content, metadata=self.footer)
        except (pa.ArrowException, OSError) as error:
            reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
            raise InputError(f"Cannot read {self.document.name}: {reason.rstrip('.')}.") from error


@dataclass(frozen=True)
class RowGroup:
    """The least of a file that can be read alone. `start` counts the file's rows before it."""

    file: ParquetFile
    number: int
    start: int
    rows: int
    size: float


@dataclass(frozen=True)
class Parquet:
    """The row groups of one file or of many, which make one table, or some of those groups."""

    name: str
    head: pl.DataFrame
    groups: list[RowGroup]
    keys: frozenset[str]
    divisible: bool = False
    """Whether this is a folder or a long file, which may be read in pieces."""

    @classmethod
    def of(cls, name: str, files: list[ParquetFile]) -> Self:
        """A part may lack columns that were added later, and an empty part may have any."""
        files = [file for file in files if file.footer.num_rows] or files
        widest = max(files, key=lambda file: len(file.columns))
        for file in files:
            if file.keys.keys() != widest.keys.keys():  # one may be an export of all the others
                raise InputError(
                    f"{name} is partitioned in two ways: compare {widest.document.name} and "
                    f"{file.document.name}. Move what is no part of the table out of the folder."
                )
            if not set(file.columns) <= set(widest.columns):
                raise InputError(
                    f"{name} holds different tables: {widest.document.name} has the columns "
                    f"{listed(widest.columns)}, and {file.document.name} has "
                    f"{listed(file.columns)}. Name the files to read."
                )
        groups = [group for file in files for group in file.row_groups()]
        return cls(name, widest.head(), groups, frozenset(widest.keys))

    @property
    def rows(self) -> int:
        return sum(group.rows for group in self.groups)

    def only(self, groups: list[RowGroup]) -> Self:
        return replace(self, groups=groups)

    def check_size(self, bytes_a_row: int) -> None:
        if (rows := self.rows) > _MOST_ROWS:
            raise TooLargeError(f"{self.name} has {rows:,} rows, and the limit is {_MOST_ROWS:,}.")
        require_memory(bytes_a_row * rows, f"Reading {self.name}", "Keep fewer rows.")

    def table(self) -> Table:
        table = Table(self.name, self.head, self._load, keys=self.keys, is_sheet=not self.divisible)
        table.origins = [Origin(g.file.document.name, g.start + 1, g.rows) for g in self.groups]
        return table

    def _load(self, names: Sequence[str]) -> pl.DataFrame:
        self.check_size(_CELL_BYTES * len(names))
        frames = [
            frame
            for file, groups in groupby(self.groups, lambda group: group.file)
            for frame in file.read([group.number for group in groups], names)
        ]
        if not frames:
            return self.head
        return pl.DataFrame([_end_to_end(name, frames) for name in names])


def _end_to_end(name: str, frames: list[pl.DataFrame]) -> pl.Series:
    """One column of several files, which may store it as different types, or not at all."""
    parts = [
        frame[name] if name in frame else pl.repeat(None, len(frame), eager=True).alias(name)
        for frame in frames
    ]
    kinds = {part.dtype for part in parts if part.null_count() < len(part)} or {parts[0].dtype}
    tests = ("is_numeric", "is_temporal", "is_nested")
    alike = any(all(getattr(kind, test)() for kind in kinds) for test in tests)
    if alike and len(kinds) > 1 and any(kind.is_float() for kind in kinds):
        wholes = (part.cast(pl.Float64) for part in parts if part.dtype.is_integer())
        alike = not any((part.abs() >= 2**53).any() for part in wholes)  # a float would round them
    if len(kinds) == 1 or not alike:
        kind = kinds.pop() if len(kinds) == 1 else pl.String()
        return pl.concat([_cast(part, kind) for part in parts], rechunk=False)
    return pl.concat([part.to_frame() for part in parts], how="vertical_relaxed").to_series()


def _cast(part: pl.Series, kind: pl.DataType) -> pl.Series:
    """As text, the float 7.0 is the id that other parts store as 7."""
    cast = part.cast(kind)
    return cast.str.strip_suffix(".0") if part.dtype.is_float() and kind == pl.String else cast
