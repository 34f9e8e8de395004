"""A model as a folder: one file of what all users share, and shards of what belongs to each.

The shared file names its shards, and a save writes it last, so a folder always holds a whole model.
"""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from driftrec.errors import InputError, ModelFileError
from driftrec.kernels.arrays import State, offsets
from driftrec.models.file import SHARED_FILE, is_model_file, main_file, read_state, write_state

_SHARD_NAMES = "users-*.shard"


def split(state: State, paths: Sequence[str]) -> tuple[State, State]:
    """A state without what lies at these paths, and those parts by path."""
    shared, parts = _copied(state), {}
    for path in paths:
        holder, key = _holder(shared, path)
        if holder:
            parts[path] = holder.pop(key)
    return shared, parts


def joined(shared: State, shards: Sequence[State]) -> State:
    """The inverse of `split`, for consecutive shards. It empties them, to spare memory."""
    for path in list(shards[0]):
        holder, key = _holder(shared, path)
        holder[key] = _end_to_end([shard.pop(path) for shard in shards])
    return shared


def read_model(path: str | os.PathLike[str], member: int = 0, size: int = 1) -> tuple[State, int]:
    """A model's state with this member's share of its shards, and how many shards it has in all."""
    file = main_file(path)
    state = read_state(file)
    if "ledger/users" in state:
        raise ModelFileError(f"{path} is one shard of a model. Give the folder that holds it.")
    names = state.pop("shards", [])
    own = names[member * len(names) // size : (member + 1) * len(names) // size]
    for name in own:
        if Path(name).name != name or not (file.parent / name).is_file():
            raise ModelFileError(f"{path} lacks its shard {name}. Copy the whole of its folder.")
    shards = [read_state(file.parent / name) for name in own]
    return joined(state, shards) if shards else state, len(names)


def write_model(path: str | os.PathLike[str], state: State) -> None:
    """Write a model as one file. If a model's folder is there, it then holds that file alone."""
    if not (_whole(path).is_dir() and is_model_file(path)):
        write_state(path, state)
        return
    with replacing_folder(path) as folder:
        write_state(folder / SHARED_FILE, state)


def write_shard(folder: Path, member: int, parts: State) -> str:
    """Returns its name, which no earlier save has used."""
    name = _SHARD_NAMES.replace("*", f"{member:04}-{uuid4().hex[:12]}")
    write_state(folder / name, parts)
    return name


def write_shared(folder: Path, shared: State, names: list[str]) -> None:
    for name in names:
        if not (folder / name).is_file():
            raise InputError(f"Cannot write {folder}: the workers do not all see the same folder.")
    write_state(folder / SHARED_FILE, shared | {"shards": names})


@contextmanager
def replacing_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A folder to write shards and then the shared file in. If that fails, the old model stays."""
    target = _whole(path)
    in_place = target.is_dir()
    if target.exists() and not target.is_file() and not is_free_folder(target):
        raise InputError(f"Cannot write {path}: it is neither a file nor the folder of a model.")
    folder = target if in_place else target.with_name(f".{uuid4().hex}")
    try:
        folder.mkdir(exist_ok=True)
        stale, version = set(folder.glob(_SHARD_NAMES)), version_of(folder)
        try:
            yield folder
        finally:
            # An erased user must not live on in an old shard, nor a failed save leave new ones.
            saved = version_of(folder) != version
            for shard in stale if saved else set(folder.glob(_SHARD_NAMES)) - stale:
                shard.unlink(missing_ok=True)
        if not in_place:
            _swap(folder, target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if not in_place:
            shutil.rmtree(folder, ignore_errors=True)


def is_free_folder(path: Path) -> bool:
    """Whether this is a folder that a model may take: another model's, or an empty one."""
    return path.is_dir() and (is_model_file(path) or not any(path.iterdir()))


def version_of(path: Path) -> tuple[int, int] | None:
    """Changes whenever a model is saved there."""
    file = main_file(path)
    return (file.stat().st_ino, file.stat().st_mtime_ns) if file.is_file() else None


def _whole(path: str | os.PathLike[str]) -> Path:
    """The shared file stands for its folder, or a save would leave the old shards behind."""
    named = Path(path).resolve()
    is_part = named.name == SHARED_FILE and any(named.parent.glob(_SHARD_NAMES))
    return named.parent if is_part else named


def _swap(folder: Path, target: Path) -> None:
    """A folder cannot be renamed over a file, so the file steps aside for that moment."""
    aside = target.with_name(f"{folder.name}.old")
    if target.exists():
        mode = target.stat().st_mode & 0o666
        folder.chmod(0o700 | mode | (mode & 0o444) >> 2)  # as private as the file was
        target.rename(aside)
    try:
        folder.rename(target)
    finally:
        if aside.exists():
            aside.unlink() if target.exists() else aside.rename(target)


def _copied(node: Any) -> Any:
    return {key: _copied(part) for key, part in node.items()} if isinstance(node, dict) else node


def _holder(state: State, path: str) -> tuple[Any, str]:
    """The dictionary that holds the end of a path, or None if a step on the way is None."""
    *steps, key = path.split("/")
    for step in steps:
        state = state and state[step]
    return state, key


def _end_to_end(parts: list[Any]) -> Any:
    first = parts[0]
    if first is None or len(parts) == 1:
        return first
    if isinstance(first, np.ndarray):
        return np.concatenate(parts)
    if isinstance(first, list):
        return list(chain(*parts))
    if "columns" in first:  # attributes: a name, a kind and the values of each column
        columns = zip(*(part["columns"] for part in parts), strict=True)
        return {"columns": [[*c[0][:2], _end_to_end([p[2] for p in c])] for c in columns]}
    whole = {key: _end_to_end([part[key] for part in parts]) for key in first}
    if "starts" in first:  # sparse rows
        whole["starts"] = offsets(np.concatenate([np.diff(part["starts"]) for part in parts]))
    return whole
