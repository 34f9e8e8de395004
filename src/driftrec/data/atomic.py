"""Writes a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from driftrec.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path beside `path`, which takes its place if the block ends without an error."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file.")
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("r+b") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if scratch.exists():
            scratch.unlink()
