"""Chooses one of PyTorch's devices, and checks that a job suits it.

This module imports PyTorch only when it is called. The others in the package hold the coupled
objective, and nothing imports them before a fit on a device.
"""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from driftrec.errors import InputError, TooLargeError, UnsupportedError
from driftrec.kernels.memory import require_memory

if TYPE_CHECKING:
    import torch

_NAME = re.compile(r"(cpu|cuda|mps|xpu)(?::([0-9]{1,9}))?")
_TURN = threading.Lock()  # PyTorch's seed and thread count belong to the whole process


def choose_device(name: str | None, model: str, *, float64: bool = False) -> "torch.device":
    """The device of this name, once it has been seen to work. None asks for the best there is."""
    try:
        import torch
    except ImportError as error:
        job = f"Fitting {model}" if name is None else f"Fitting {model} on {name}"
        raise UnsupportedError(
            f"{job} needs PyTorch, which could not be imported ({error}). In a checkout of "
            'driftrec, install the extra with: pip install ".[torch]"'
        ) from error
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    device = _named(str(name))
    # A sum, because a card that this build has no kernels for still takes a copy.
    for kind in (torch.float32, torch.float64)[: 1 + float64]:
        try:
            torch.ones(2, dtype=kind, device=device).sum().item()
        except (RuntimeError, TypeError) as error:
            raise UnsupportedError(
                f"{model} needs {str(kind).removeprefix('torch.')} arithmetic, which failed on "
                f"{device}: {_first_line(error)} Choose another device, or none."
            ) from error
    return device


def _named(name: str) -> "torch.device":
    import torch

    if not (parts := _NAME.fullmatch(name.strip().lower())):
        raise InputError(
            f"There is no device called {name!r}. Give cuda, cuda:N for card N (from 0), cpu, mps "
            "or xpu."
        )
    kind, index = parts[1], None if parts[2] is None else int(parts[2])
    if kind == "cuda" and not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
        raise UnsupportedError(
            f"This PyTorch ({torch.__version__}) was built without CUDA. Install a build that has "
            "it, or name no device."
        )
    backend = getattr(torch, kind)
    if not backend.is_available():
        raise UnsupportedError(
            f"PyTorch finds no {kind} device on this machine. Check the card and its driver, or "
            "name no device."
        )
    if index is not None and index >= (count := backend.device_count()):
        raise InputError(f"There is no {kind}:{index}. The last here is {kind}:{count - 1}.")
    return torch.device(kind) if index is None else torch.device(kind, index)


def require_room(device: "torch.device", needed: float, job: str, remedy: str) -> None:
    """Raise `TooLargeError` unless `needed` bytes are free on the device."""
    import torch

    if device.type != "cuda":
        require_memory(needed, job, remedy)
        return
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    if needed > (free := torch.cuda.mem_get_info(device)[0] + cached):
        raise TooLargeError(
            f"{job} needs about {needed / 1e9:,.1f} GB on {device}, which has "
            f"{free / 1e9:,.1f} GB free. {remedy}"
        )


@contextmanager
def working_on(device: "torch.device", threads: int | None) -> Iterator[None]:
    """Have PyTorch to ourselves, on this many threads, whatever modes the caller has it in."""
    import torch

    with _TURN, torch.inference_mode(False), torch.autocast(device.type, enabled=False):
        before = torch.get_num_threads()
        torch.set_num_threads(threads or before)
        try:
            yield
        except torch.OutOfMemoryError as error:  # another program may fill the card at any time
            raise TooLargeError(
                f"The fit ran out of memory on {device}. Free some, or fit on the processor. "
                f"PyTorch says: {_first_line(error)}"
            ) from error
        finally:
            torch.set_num_threads(before)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".") + "."
