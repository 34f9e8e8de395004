"""The model file: a safetensors archive of named arrays, with the rest as JSON. No pickle."""

import json
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from driftrec import __version__
from driftrec.data.atomic import replacing
from driftrec.errors import ModelFileError
from driftrec.kernels.arrays import Array, State

FORMAT = 1
SHARED_FILE = "shared.driftrec"
"""In the folder of a model that has shards."""
_MARK = "driftrec-format"
_DOCUMENT = "json"  # stored as an array, because safetensors caps its header at 100 MB
_ARRAY = "__array__"


def write_state(path: str | os.PathLike[str], state: State) -> None:
    arrays: dict[str, Array] = {}
    document = json.dumps(_without_arrays(state, "", arrays), separators=(",", ":"))
    arrays[_DOCUMENT] = np.frombuffer(document.encode(), np.uint8)
    header = {_MARK: str(FORMAT), "written-by": __version__, "checksum": _checksum(arrays)}
    with replacing(path) as scratch:
        mode = scratch.stat().st_mode
        try:
            save_file(arrays, scratch, header)  # which copies no array, but makes a file of its own
        except SafetensorError as error:
            raise OSError(str(error)) from error
        scratch.chmod(mode)


def read_state(path: str | os.PathLike[str]) -> State:
    if not Path(path).is_file():
        raise ModelFileError(f"There is no model file at {path}.")
    try:
        with safe_open(path, "numpy", backend="pread") as archive:
            header = archive.metadata() or {}
            if _MARK not in header:
                raise ModelFileError(f"{path} is not a driftrec model file.")
            if header[_MARK] != str(FORMAT):
                raise ModelFileError(
                    f"{path} has format {header[_MARK]!r}, and this release reads format {FORMAT}. "
                    "Upgrade driftrec."
                )
            arrays = {name: archive.get_tensor(name) for name in list(archive.keys())}
    except (SafetensorError, OSError, TypeError) as error:
        message = f"{path} is not a driftrec model file, or it is cut short ({error})."
        raise ModelFileError(message) from error
    # Kernels trust the indices that they are given, so damage must not reach them.
    if header.get("checksum") != _checksum(arrays) or _DOCUMENT not in arrays:
        raise ModelFileError(f"{path} is damaged: its checksum does not match.")

    def with_arrays(node: State) -> Any:
        return arrays[node[_ARRAY]] if _ARRAY in node else node

    state: State = json.loads(arrays[_DOCUMENT].tobytes(), object_hook=with_arrays)
    return state


def main_file(path: str | os.PathLike[str]) -> Path:
    """A model's file, or the shared file in a model's folder."""
    shared = Path(path) / SHARED_FILE
    return shared if os.path.isfile(shared) else Path(path)  # noqa: PTH113 (it never raises)


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Whether a file or a folder starts as a model does, even if it is damaged further on."""
    if not main_file(path).is_file():
        return False
    with main_file(path).open("rb") as file:
        start = file.read(256)
    return start[8:].startswith(b'{"__metadata__"') and _MARK.encode() in start


def _without_arrays(node: Any, name: str, arrays: dict[str, Array]) -> Any:
    """Move the arrays of a state into `arrays`, and leave their names in their places."""
    if isinstance(node, np.ndarray):
        arrays[name] = np.require(node, requirements="C")
        return {_ARRAY: name}
    if isinstance(node, dict):
        return {key: _without_arrays(part, f"{name}/{key}", arrays) for key, part in node.items()}
    return node.item() if isinstance(node, np.generic) else node


def _checksum(arrays: dict[str, Array]) -> str:
    checksum = 0
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{name} {array.dtype.name} {array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).view(np.uint8).data, checksum)
    return f"{checksum:08x}"
