"""Results of finished fits, kept in a folder so that an interrupted comparison resumes."""

import hashlib
import json
import os
from collections.abc import Callable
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

    def result(self, model: Model[Any], task: Callable[[], str], job: Callable[[], State]) -> State:
        """What `job` returns, now or in an earlier run. `task` gives the digest of its data."""
        if self.folder is None:
            return job()
        settings = json.dumps(model.settings.model_dump(mode="json"), sort_keys=True)
        path = self.folder / f"{model.name}-{digest(__version__, settings, task())[:32]}.result"
        with suppress(ModelFileError):  # missing or damaged
            return read_state(path)
        state = job()
        write_state(path, state)
        return state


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
