"""From a path to bytes: plain files, standard input, gzip, and the members of archives."""

import gzip
import io
import os
import sys
import tarfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from driftrec.data.reading.table import listed
from driftrec.errors import InputError, TooLargeError
from driftrec.kernels.memory import available_bytes

# Real logs unpack to between 3 and 30 times their size.
_MOST_EXPANSION, _ALWAYS_UNPACKED = 200, 64_000_000
_MOST_HELD = 8_000_000_000
_MOST_MEMBERS = 10_000
_BLOCK = 1 << 22
_HEAD_BYTES = 1 << 20
_HIDDEN, _NOTES = (".", "__macosx"), ("readme", "license", "licence")
_TABLES = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".xlsx", ".gz")


@dataclass
class Document:
    """One file. `content` is its path, or a function that gives its bytes."""

    name: str
    content: Path | Callable[[], bytes]
    beside: Callable[[str], "Document | None"] = field(default=lambda name: None)
    """Finds another file of the same folder."""
    part: str = ""
    """What the path goes on to name inside the file: a member, or a sheet."""

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.name.replace("\\", "/")).name

    @property
    def size(self) -> int:
        return self.content.stat().st_size if isinstance(self.content, Path) else len(self.data)

    @cached_property
    def data(self) -> bytes:
        return self.content.read_bytes() if isinstance(self.content, Path) else self.content()

    @cached_property
    def head(self) -> bytes:
        with self.open() as file:
            return file.read(_HEAD_BYTES)

    @property
    def place(self) -> Path | bytes:
        """The file as Polars takes it. An absolute path cannot be mistaken for a URL."""
        return self.content.absolute() if isinstance(self.content, Path) else self.data

    def open(self) -> IO[bytes]:
        return self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.data)

    def holding(self, data: bytes) -> "Document":
        return Document(self.name, lambda: data, self.beside, self.part)


def find_document(
    source: str | os.PathLike[str] | IO[Any], main: Callable[[str], bool]
) -> Document:
    """The one file that a source stands for. Among many, it is the one whose name is `main`."""
    if hasattr(source, "read"):
        return _unpacked(_from_stream("The stream", source), main)
    name = os.fsdecode(source)
    if name == "-":
        return _unpacked(_from_stream("Standard input", sys.stdin.buffer), main)
    path = local_path(name)
    if name and path.is_dir():
        return _unpacked(_one_of(name, _folder(path), "", main), main)
    holder = next((place for place in (path, *path.parents) if place.exists()), path)
    if not holder.exists() or holder.is_dir():
        raise InputError(f"There is no file at {name}.")
    document = _from_path(holder)
    document.part = "/".join(path.relative_to(holder).parts)
    return _unpacked(document, main)


def local_path(source: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(os.fsdecode(source)))  # noqa: PTH111 (it allows any ~name)


def is_data(path: str) -> bool:
    """Whether a file is neither hidden nor a note. license_sales.csv is no licence."""
    skipped = _HIDDEN if path.lower().endswith(_TABLES) else _HIDDEN + _NOTES
    return not any(name.startswith(skipped) for name in path.lower().split("/"))


def check_unpacked(name: str, size: int, packed: int | None) -> None:
    """Refuse to hold too much in memory. `packed` is the size that the bytes were unpacked from."""
    if packed is not None and size > max(_ALWAYS_UNPACKED, _MOST_EXPANSION * packed):
        raise TooLargeError(
            f"{name} unpacks to more than the limit of {_MOST_EXPANSION} times its size. "
            "Give it as a plain file."
        )
    if size > _BLOCK and size > (limit := min(_MOST_HELD, available_bytes() // 2)):
        raise TooLargeError(
            f"{name} holds more than {limit / 1e9:.1f} GB, the limit here for a pipe or a packed "
            "file. Give it as a plain file."
        )


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, whole: Document) -> bytes:
    name = f"{whole.name}/{member.filename}"
    if member.flag_bits & 1:
        raise InputError(f"{name} needs a password. Unpack it first.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{name} is packed by an unusual method. Unpack it first.")
    check_unpacked(name, member.file_size, whole.size)
    with archive.open(member) as stream:
        return _read_all(stream, name)


def _read_all(
    stream: IO[Any] | gzip.GzipFile, name: str, packed: Callable[[], int] | None = None
) -> bytes:
    """`packed` tells how many packed bytes have been used so far."""
    held = io.BytesIO()
    while block := stream.read(_BLOCK):
        held.write(block.encode() if isinstance(block, str) else block)
        check_unpacked(name, held.tell(), packed() if packed else None)
    return held.getvalue()


def _from_stream(name: str, stream: Any) -> Document:
    data = _read_all(stream, name)
    return Document(name, lambda: data)


def _from_path(path: Path) -> Document:
    if not path.is_file():  # a named pipe can be read only once
        with path.open("rb") as pipe:
            return _from_stream(str(path), pipe)

    def beside(name: str) -> Document | None:
        return _from_path(path.with_name(name)) if path.with_name(name).is_file() else None

    return Document(str(path), path, beside)


def _folder(path: Path) -> dict[str, Document]:
    return {file.name: _from_path(file) for file in sorted(path.iterdir()) if file.is_file()}


def _unpacked(document: Document, main: Callable[[str], bool]) -> Document:
    if document.head.startswith(b"\x1f\x8b"):
        with document.open() as file:
            data = _read_all(gzip.GzipFile(fileobj=file), document.name, file.tell)
        document = document.holding(data)
    readers: dict[str, Callable[[], bytes]]
    if document.head.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(document.data))
        if "xl/workbook.xml" in archive.namelist():
            return document
        files = [member for member in archive.infolist() if not member.is_dir()]
        readers = {m.filename: partial(read_member, archive, m, document) for m in files}
    elif document.head[257:263] in (b"ustar\0", b"ustar "):
        tape = tarfile.TarFile(fileobj=io.BytesIO(document.data))
        plain = (member for member in tape if member.isreg() and not member.issparse())
        readers = {m.name.removeprefix("./"): partial(_read_tar, tape, m) for m in plain}
    elif document.part:
        raise InputError(f"There is no file at {document.name}/{document.part}.")
    else:
        return document
    if len(readers) > _MOST_MEMBERS:
        raise TooLargeError(
            f"{document.name} holds more than the limit of {_MOST_MEMBERS:,} files."
        )
    members: dict[str, Document] = {}
    for name, reader in readers.items():
        beside = partial(_member_beside, members, name)
        members[name] = Document(f"{document.name}/{name}", reader, beside)
    return _one_of(document.name, members, document.part, main)


def _read_tar(tape: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    return (tape.extractfile(member) or io.BytesIO()).read()


def _member_beside(members: dict[str, Document], member: str, name: str) -> Document | None:
    return members.get(str(PurePosixPath(member).with_name(name)))


def _one_of(
    holder: str, members: dict[str, Document], part: str, main: Callable[[str], bool]
) -> Document:
    names = [name for name in members if is_data(name)]
    if part:
        wanted = [name for name in members if f"/{name}".endswith(f"/{part}")]
    else:
        wanted = [name for name in names if main(members[name].file_name)] or names
    if len(wanted) == 1:
        return members[wanted[0]]
    if not names:
        raise InputError(f"{holder} holds no file of data.")
    raise InputError(
        f"{holder} holds {listed(names)}. Name the files to read, as in {holder}/{names[0]}."
    )
