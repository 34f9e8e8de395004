"""Jobs, and how they are timed."""

import logging
import statistics
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle

from benchmarks.common import forget_peak, peak_memory, timed
from benchmarks.suite.samples import Sample
from driftrec.errors import TooLargeError

_ENOUGH, _LONG = 0.15, 0.5  # seconds


@dataclass(frozen=True)
class Job:
    """Something to time. A peer's job has the name of ours that it is compared with."""

    name: str
    run: Callable[[], object]
    whole: bool = True
    """Whether it works on the whole log or model, and so may grow with it."""
    pid: int | None = None
    """The process that does the work, if it is another. A `run` that starts one has a `peak`."""
    once: bool = False


def single(name: str, run: Callable[[str], object], ids: Iterable[str], **rest: object) -> Job:
    """A job for one user or item, and a different one each time."""
    turns = cycle(ids)
    return Job(name, lambda: run(next(turns)), whole=False, **rest)


@dataclass(frozen=True)
class Figure:
    job: str
    size: str
    events: int
    whole: bool
    seconds: float | None
    """None if the job was refused as too large."""
    peak: int


Jobs = Callable[[Sample], Iterable[Job]]


def measure(jobs: Jobs, samples: list[Sample], once: bool) -> list[Figure]:
    """Time the jobs of each sample in turn, in this process."""
    logger, figures = logging.getLogger("driftrec"), []
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        for sample in samples:
            for job in jobs(sample):
                forget_peak(job.pid)
                seconds = None
                with suppress(TooLargeError):
                    seconds = _typical(job.run, once or job.once, cold=sample is samples[0])
                peak = getattr(job.run, "peak", None) or peak_memory(job.pid)
                figures.append(
                    Figure(job.name, sample.size, sample.events, job.whole, seconds, peak)
                )
    finally:
        logger.setLevel(level)
    return figures


def _typical(run: Callable[[], object], once: bool, cold: bool) -> float:
    """The median call, or the better of two. A long one runs once, unless it may have compiled."""
    times = [timed(run)[0]]
    if not once and (cold or times[0] < _LONG):
        spent = 0.0
        while spent < _ENOUGH:
            times.append(timed(run)[0])
            spent += times[-1]
    return statistics.median_low(times)
