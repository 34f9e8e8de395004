"""What the benchmarks share: finding data, timing, measuring memory and printing results."""

import os
import platform
import resource
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

import psutil
from rich import box
from rich.console import Console
from rich.table import Table

T = TypeVar("T")


def data_path(name: str) -> Path:
    """A file or folder inside the folder that DRIFTREC_DATA names. Exits if it is not there."""
    folder = os.environ.get("DRIFTREC_DATA")
    if not folder or not (Path(folder) / name).exists():
        sys.exit(f"This benchmark needs {name}. Set DRIFTREC_DATA to the folder that holds it.")
    return Path(folder) / name


def timed(job: Callable[[], object]) -> tuple[float, object]:
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def best_time(job: Callable[[], object], repeats: int = 3) -> float:
    """The seconds of the quickest of several calls, which leaves out compiling and most noise."""
    return min(timed(job)[0] for _ in range(repeats))


def best_times(jobs: Mapping[str, Callable[[], object]], repeats: int = 3) -> dict[str, float]:
    """`best_time` for rivals. They take turns, so that a slow spell falls on all of them."""
    rounds = [{name: timed(job)[0] for name, job in jobs.items()} for _ in range(repeats)]
    return {name: min(seconds[name] for seconds in rounds) for name in jobs}


def peak_memory(pid: int | None = None) -> int:
    """The most bytes that a running process has held: this one, unless `pid` names another."""
    if sys.platform == "linux":
        # Not ru_maxrss: that survives exec, so a child would report its parent's peak.
        status = Path(f"/proc/{pid or 'self'}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024
    if pid is None:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return psutil.Process(pid).memory_info().rss  # macOS tells no other process's peak


def forget_peak(pid: int | None = None) -> None:
    """Start a process's peak again from what it holds now. Only Linux can."""
    if sys.platform == "linux":
        Path(f"/proc/{pid or 'self'}/clear_refs").write_text("5")


def apart(job: Callable[..., T], *arguments: object, **options: object) -> tuple[T, int]:
    """Call a module's function in a fresh process. Gives its result and that process's peak bytes.

    The job may start processes itself, whose memory is not counted.
    """
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(_with_peak, partial(job, *arguments, **options)).result()


def _with_peak(job: Callable[[], T]) -> tuple[T, int]:
    return job(), peak_memory()


def hardware() -> str:
    """One line on the machine, to print beside every measured figure."""
    from driftrec.kernels.executor import Threads

    facts = Path("/proc/cpuinfo")
    lines = facts.read_text().splitlines() if facts.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return (
        f"{Threads().count} cores of {next(names, platform.machine())}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Python {platform.python_version()}"
    )


def print_table(rows: Iterable[Mapping[str, object]], title: str | None = None) -> None:
    """Print rows as a Markdown table, ready for the docs. Floats keep four significant digits."""
    rows = list(rows)
    names = list(dict.fromkeys(name for row in rows for name in row))
    table = Table(*names, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(_cell(row.get(name, "")) for name in names))
    console = Console(width=240, markup=False, highlight=False)
    with console.capture() as drawn:
        console.print(table)
    print(*([title, ""] if title else []), drawn.get().strip(), "", sep="\n", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) and not isinstance(value, bool) else str(value)
