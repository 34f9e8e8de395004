"""Results of finished fits, kept in a folder so that an interrupted comparison resumes."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from driftrec import __version__
from driftrec.data.attributes import Attributes
from driftrec.data.log import EventLog
from driftrec.errors import InputError, ModelFileError
from driftrec.kernels.arrays import State
from driftrec.models.base import Model
from driftrec.models.file import read_state, write_state


class Kept:
    """A result is named by all that decides it: the release, the settings and the data.

    So no result is ever stale, and nothing needs clearing. Without a folder nothing is kept.
    """

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.folder = None if folder is None else Path(folder)
        try:
            if self.folder:
                self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot keep results in {folder}: {error.strerror}.") from error

    def path(self, model: Model[Any], task: str) -> Path | None:
        """Where this model's result belongs. `task` is the digest of its data."""
        settings = json.dumps(model.settings.model_dump(mode="json"), sort_keys=True)
        name = f"{model.name}-{digest(__version__, settings, task)[:32]}.result"
        return self.folder and self.folder / name

    def read(self, path: Path) -> State | None:
        with suppress(ModelFileError):  # missing or damaged
            return read_state(path)
        return None

    def write(self, path: Path, state: State) -> None:
        write_state(path, state)


def digest(*parts: object) -> str:
    """A hash of logs, attributes, arrays and plain values."""
    whole = hashlib.sha256()
    for part in parts:
        if isinstance(part, EventLog):
            events = (part.user, part.item, part.time, part.rating, part.count)
            described = (part.user_attributes, part.item_attributes)
            part = digest(part.clock.value, part.users.texts, part.items.texts, *events, *described)
        elif isinstance(part, Attributes):
            part = part.table.write_json()
        data = part.tobytes() if isinstance(part, np.ndarray) else json.dumps(part).encode()
        whole.update(hashlib.sha256(data).digest())
    return whole.hexdigest()
