"""Finds the parts of a folder of Parquet, as Spark, Dask, Polars, Arrow and DuckDB write one."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from driftrec.data.reading.files import Document, is_data, local_path
from driftrec.errors import InputError, TooLargeError

if TYPE_CHECKING:
    from driftrec.data.reading.parquet import Parquet

SHEET_ROWS = 1 << 20
"""A longer file was never a spreadsheet, so no row means more for being its first or its last."""

_KEY = re.compile(r"([^/=]+)=(.*?)(?=/[^/=]+=|$)")
_MOST_PARTS, _MOST_OTHERS = 100_000, 100
_VERSIONED = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


def find_parquet(source: object, main: Callable[[str], bool]) -> "Parquet | None":
    """The table at a path, if that is a Parquet file or a folder of parts.

    A folder with one data file, or with one whose name is `main`, stands for that file instead.
    """
    if not isinstance(source, str | os.PathLike) or os.fsdecode(source) in ("", "-"):
        return None
    path = local_path(source)
    parts = _parts(path, main) if path.is_dir() else [path] * (path.is_file() and _is_parquet(path))
    if not parts:
        return None
    from driftrec.data.reading.parquet import Parquet, ParquetFile  # slow to import

    files = [ParquetFile(Document(str(part), part), _keys(part, path)) for part in parts]
    whole = Parquet.of(str(path), files)
    return replace(whole, divisible=len(parts) > 1 or whole.rows > SHEET_ROWS)


def _parts(folder: Path, main: Callable[[str], bool]) -> list[Path]:
    entries = list(folder.iterdir())
    for entry in entries:
        if entry.name in _VERSIONED:
            raise InputError(
                f"{folder} is a {_VERSIONED[entry.name]} table, whose files may hold rows that "
                "were deleted or replaced. Export it as plain Parquet."
            )
    on_top = [entry.name for entry in entries if entry.is_file() and _is_part(entry.name)]
    keyed = any("=" in entry.name and entry.is_dir() for entry in entries)
    if any(map(main, on_top)):
        return []
    alone = len(on_top) == 1 and not keyed
    if alone and not _is_parquet(folder / on_top[0]):
        return []
    parts: list[Path] = []
    others: list[Path] = []
    for count, file in enumerate(_files(folder)):
        if count == _MOST_PARTS:
            raise TooLargeError(f"{folder} holds more than the limit of {_MOST_PARTS:,} files.")
        if file.stat().st_size:
            (parts if file.suffix == ".parquet" or _is_parquet(file) else others).append(file)
        if len(others) > _MOST_OTHERS:  # it may be a whole disk
            break
    if len({part.parent == folder for part in parts}) > 1:  # an empty part is a copy of nothing
        parts = list(filter(_has_rows, parts)) or parts[:1]
    top = [part for part in parts if part.parent == folder]
    below = [part for part in parts if part.parent != folder]
    if top and below:
        raise InputError(
            f"{folder} holds Parquet both at its top, as {top[0].name}, and in folders, as "
            f"{below[0].relative_to(folder)}. One may be a copy of the other, so name the files "
            "or the folders to read."
        )
    if alone and not below:
        return [folder / on_top[0]]
    if parts and others:
        raise InputError(
            f"{folder} holds Parquet, such as {parts[0]}, and other files, such as {others[0]}. "
            "Name the files to read, or keep the parts in a folder of their own."
        )
    return parts


def _files(folder: Path) -> Iterator[Path]:
    """In the order that people count in: part.2 comes before part.10."""
    for entry in sorted(folder.iterdir(), key=lambda entry: (_counted(entry.name), entry.name)):
        if not entry.is_dir():
            yield from [entry] * _is_part(entry.name)
        elif not entry.name.startswith("." if "=" in entry.name else (".", "_")):
            yield from _files(entry)


def _counted(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _is_part(name: str) -> bool:
    """Writers mark their own files, such as _SUCCESS and _metadata, with an underscore."""
    return is_data(name) and not name.startswith("_") and not name.endswith(".crc")


def _is_parquet(file: Path) -> bool:
    with file.open("rb") as content:
        return content.read(4) == b"PAR1"


def _has_rows(file: Path) -> bool:
    from driftrec.data.reading.parquet import ParquetFile  # slow to import

    return bool(ParquetFile(Document(str(file), file)).footer.num_rows)


def _keys(part: Path, folder: Path) -> dict[str, str]:
    """A plain folder below a key's stays in its value: Dask leaves a value's slashes bare."""
    below = part.relative_to(folder).parent.as_posix()
    return {unquote(key): value for key, value in _KEY.findall(below)}
