"""Runs blocks of work. Borders depend on the data alone, so the thread count changes no result."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Protocol, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from driftrec.errors import InputError
from driftrec.kernels.arrays import Array
from driftrec.kernels.team import ALONE, Team

Block = TypeVar("Block")
Result = TypeVar("Result")


class Executor(Protocol):
    """Whatever can run a function on each block and return the results in block order."""

    team: Team
    """The processes that share the job. The blocks are this member's own."""

    def map(self, work: Callable[[Block], Result], blocks: Iterable[Block]) -> list[Result]: ...


class Threads:
    """An executor on this machine's cores. The calling thread works too."""

    def __init__(self, count: int | None = None, team: Team = ALONE) -> None:
        if count is not None and count < 1:
            raise InputError(f"threads must be at least 1, not {count}.")
        self.count, self.team = count or _cores(), team

    def map(self, work: Callable[[Block], Result], blocks: Iterable[Block]) -> list[Result]:
        waiting = list(enumerate(blocks))[::-1]
        if len(waiting) == 1:
            return [work(waiting[0][1])]
        results: dict[int, Result] = {}

        def drain() -> None:
            try:
                while True:
                    try:
                        position, block = waiting.pop()
                    except IndexError:
                        return
                    results[position] = work(block)
            finally:
                waiting.clear()  # after an error or Ctrl-C, the other threads stop too

        extra = min(self.count, len(waiting)) - 1
        helpers = [_pool(self.count - 1, os.getpid()).submit(drain) for _ in range(extra)]
        try:
            drain()
        finally:
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        # A cancelled helper waits in the pool's queue, and must not keep the results alive.
        return [results.pop(position) for position in range(len(results))]


def spans(size: int, step: int) -> list[tuple[int, int]]:
    """Cut `range(size)` into (start, stop) blocks of `step` rows."""
    return [(start, min(start + step, size)) for start in range(0, size, step)]


def balanced_spans(starts: Array, blocks: int) -> list[tuple[int, int]]:
    """Cut rows into at most `blocks` (start, stop) blocks of like cost, given summed costs."""
    targets = np.linspace(starts[0], starts[-1], blocks + 1)[1:-1]
    borders = np.unique([0, *np.searchsorted(starts, targets), len(starts) - 1])
    return list(pairwise(borders.tolist()))


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS from starting threads of its own inside ours."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (loads the BLAS that kernels call, so that it is found)

    return ThreadpoolController()


@cache
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """One pool per process, because a forked child inherits none of its parent's threads."""
    return ThreadPoolExecutor(workers, thread_name_prefix="driftrec")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
