"""Refuses a job that cannot fit in memory before it starts."""

from pathlib import Path

import psutil

from driftrec.errors import TooLargeError

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_bytes() -> int:
    """The memory that is free to this process, within its own and its container's limits."""
    free = int(psutil.virtual_memory().available)
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free = min(free, cap - process.memory_info().vms)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(free, int(limit)) if limit.isdigit() else free


def require_memory(needed: float, job: str, remedy: str) -> None:
    """Raise `TooLargeError`, with the estimate and the remedy, unless `needed` bytes are free."""
    free = available_bytes()
    if needed > free:
        raise TooLargeError(
            f"{job} needs about {needed / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free. "
            f"{remedy}"
        )
