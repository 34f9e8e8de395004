"""Opens any source as tables. A file's format is told from its content."""

import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import polars as pl

from driftrec.data.reading.delimited import as_utf8, not_utf8, open_delimited
from driftrec.data.reading.files import Document, find_document, local_path
from driftrec.data.reading.frames import open_frame, open_json
from driftrec.data.reading.header import Wanted
from driftrec.data.reading.partitions import find_parquet
from driftrec.data.reading.published import LOGS, is_log, open_published
from driftrec.data.reading.table import Table
from driftrec.errors import DriftrecError, InputError, TooLargeError

Source: TypeAlias = Any
"""A path, a stream, a frame, a dict of columns, a list of dicts, or a list of paths or frames."""

_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*([\[\]{]|$))')
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"BZh91AY": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard",
    b"7z\xbc\xaf": "packed with 7-Zip",
    b"SQLite format": "an SQLite database",
    b"ARROW1": "an Arrow file",
    b"%PDF": "a PDF",
}
# What the parsers raise for damaged input.
_DAMAGE = (
    *(OSError, EOFError, ValueError, NotImplementedError, OverflowError),
    *(zlib.error, zipfile.BadZipFile, tarfile.TarError),
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException),
)


def parts_of(source: Source) -> list[Source]:
    """The sources in a list of several, or else the one."""
    several = isinstance(source, list | tuple) and source
    return (
        list(source) if several and not isinstance(source[0], Mapping | list | tuple) else [source]
    )


def is_stream(part: Source) -> bool:
    """Whether only this process can read the part, and only once."""
    if not isinstance(part, str | os.PathLike):
        return hasattr(type(part), "read")
    path = local_path(part)
    with clear_errors(part):
        named = os.fsdecode(part) == "-" or str(path).startswith(("/dev/stdin", "/dev/fd/"))
        return named or path.is_fifo()


@contextmanager
def opened(source: Source, wanted: Wanted) -> Iterator[Table]:
    """One source as a table. Until the block ends, a parser's failure becomes a clear error."""
    main = is_log if wanted.roles[1:] else _never
    with clear_errors(source):
        if isinstance(source, Table):
            yield source
        elif isinstance(source, Document):
            yield _table(source, wanted)
        elif parquet := find_parquet(source, main):
            yield parquet.table()
        elif isinstance(source, str | os.PathLike) or hasattr(type(source), "read"):
            yield _table(find_document(source, main), wanted)
        else:
            yield open_frame(source)


def published_log(path: os.PathLike[str], dataset: str) -> Table:
    """The events of the named data set, from its archive, its folder or their own file."""
    with clear_errors(path):
        document = find_document(path, is_log)
        if document.file_name != LOGS[dataset] or not (table := open_published(document)):
            raise InputError(f"{path} does not hold the {LOGS[dataset]} of {dataset}.")
        return table


@contextmanager
def clear_errors(source: Source) -> Iterator[None]:
    """Turn what a parser raises for this source into an `InputError` that names it."""
    name = os.fsdecode(source) if isinstance(source, str | os.PathLike) else "the table"
    name = source.name if isinstance(source, Table | Document) else name
    try:
        yield
    except DriftrecError:
        raise
    except MemoryError as error:
        raise TooLargeError(f"There is not enough memory to read {name}.") from error
    except _DAMAGE as error:
        if "invalid utf" in str(error).lower():
            raise not_utf8(name) from error
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(f"Cannot read {name}: {reason.rstrip('.')}.") from error


def _never(file_name: str) -> bool:
    return False


def _table(document: Document, wanted: Wanted) -> Table:
    if published := open_published(document):
        return published
    if document.head.startswith(b"PAR1"):
        from driftrec.data.reading.parquet import Parquet, ParquetFile  # slow to import

        return Parquet.of(document.name, [ParquetFile(document)]).table()
    if document.head.startswith(b"PK\x03\x04"):
        from driftrec.data.reading.workbook import open_workbook  # slow to import

        return open_workbook(document, wanted)
    for start, what in _OTHER_FORMATS.items():
        if document.head.startswith(start):
            raise InputError(f"{document.name} is {what}. Give it as CSV, Parquet, JSON or xlsx.")
    document = as_utf8(document, wanted)
    stem, _, extension = document.file_name.rpartition(".")
    if _JSON.match(document.head) or (document.head and "json" in extension.lower()):
        return open_json(document)
    table = open_delimited(document, wanted)
    if extension == "inter":
        beside = {side: document.beside(f"{stem}.{side}") for side in ("user", "item")}
        table.attributes = {side: other for side, other in beside.items() if other}
    return table
