"""The state directory: one server at a time, and files that appear and go in a safe order.

New files are made in a work folder, synced and moved in. One commit of the journal then names them
in the catalogue, and only after that are the files that it no longer names deleted.
"""

import fcntl
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from driftrec.errors import InputError
from driftrec.serving.state import journal
from driftrec.serving.state.entries import Catalogue

_OURS = re.compile(r"(snapshot|events|work)-[0-9a-f]{32}(\.driftrec|\.parquet)?")


def snapshot_name() -> str:
    return f"snapshot-{uuid.uuid4().hex}.driftrec"


class Folder:
    """Holds the directory's lock, which the system releases however the process ends."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        try:
            self.path.mkdir(0o700, parents=True, exist_ok=True)
            _sync(self.path.parent)
            self._handle = os.open(self.path, os.O_RDONLY)
        except OSError as error:
            reason = "it is a file" if path.is_file() else error.strerror
            raise InputError(f"Cannot use {path} as the state directory: {reason}.") from error
        try:
            fcntl.flock(self._handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise InputError(f"Another server is using {path}. A state has one server.") from None
        database = self.path / journal.NAME
        if self._ours() and not (database.exists() and database.stat().st_size):
            self.close()
            raise InputError(f"{path} has lost its {journal.NAME}. Restore it from a backup.")

    def close(self) -> None:
        os.close(self._handle)

    @contextmanager
    def workplace(self) -> Iterator[Path]:
        """A folder for new files. A job that outlives its server finds it gone."""
        work = self.path / f"work-{uuid.uuid4().hex}"
        work.mkdir(0o700)
        try:
            yield work
        finally:
            shutil.rmtree(work, ignore_errors=True)

    def install(self, work: Path, catalogue: Catalogue) -> None:
        """Move in the new files that a catalogue names, so that they survive a power cut."""
        for file in work.iterdir():
            if file.name in catalogue.files:
                file.chmod(0o600)
                _sync(file)
                file.rename(self.path / file.name)
        os.fsync(self._handle)

    def sweep(self, catalogue: Catalogue) -> None:
        """Delete what the service made and the catalogue does not name."""
        for path in self._ours():
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            elif path.name not in catalogue.files:
                path.unlink()
        os.fsync(self._handle)

    def _ours(self) -> list[Path]:
        return [path for path in self.path.iterdir() if _OURS.fullmatch(path.name)]


def _sync(path: Path) -> None:
    handle = os.open(path, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
