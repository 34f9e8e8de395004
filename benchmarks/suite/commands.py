"""The commands, each from the start of its process to the end, and what a first run costs."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.suite.samples import LARGE, Sample
from benchmarks.suite.timing import Job

FIRST_RUNS = ("drift", "eupd-ctf2", "rt")
"""The models whose compilation is timed by default. They have most of the kernels."""
FIRST = "first run, with compiling: "

_ROOT = Path(__file__).parents[2]


class Process:
    """Calling it runs `python WORDS...`, and leaves its `peak` in bytes.

    A child's peak starts from its parent's, so this module imports nothing large.
    """

    def __init__(self, *words: object, **environment: str) -> None:
        self.words, self._environment, self.peak = list(map(str, words)), environment, 0

    def __call__(self) -> None:
        options = {"cwd": _ROOT, "env": os.environ | self._environment}
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen([sys.executable, *self.words], **options, **pipes) as process:
            said = process.stderr.read().decode()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"python {' '.join(self.words)} failed:\n{said}")
        self.peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def driftrec(*words: object, **environment: str) -> Process:
    return Process("-m", "driftrec", *words, **environment)


def ours(sample: Sample) -> Iterator[Job]:
    log, model, batch = sample / "log.csv", sample / "drift", sample / "batch.csv"
    described = ("--users", sample / "users.csv", "--items", sample / "items.csv")
    user, scratch = ("--user", sample.users[0]), sample / "scratch"
    for name, words in {
        "simulate": ("--events", sample.events),
        "convert": (log, "-o", sample / "scratch.parquet"),
        "inspect, a log": (log,),
        "fit": (log, *described, "-o", scratch),
        "inspect, a model": (model,),
        "recommend, all users": (model,),
        "recommend, one user": (model, *user),
        "recommend, filtered": (model, *user, "--seen", "exclude", "--where", "topic=Topic 1"),
        "recommend, from attributes": (model, "--attribute", "segment=B"),
        "explain": (model, *user),
        "similar": (model, "--item", sample.items[0]),
        "predict": (sample / "rt", batch),
        "update": (model, batch, "-o", scratch),
        "evaluate": (log,),
    }.items():
        yield Job(name, driftrec(name.partition(",")[0], *words))
    if sample.size != LARGE:  # a report's study of sparsity fits every model several times more
        report = sample / "scratch.html"
        yield Job("evaluate, with a report", driftrec("evaluate", log, "--report", report))


def implicit_program(job: str, sample: Sample, *rest: object) -> Process:
    words = ("-m", "benchmarks.implicit_program", job, sample.folder, *rest)
    return Process(*words, OPENBLAS_NUM_THREADS="1")


def implicit(sample: Sample) -> Iterator[Job]:
    yield Job("fit", implicit_program("fit", sample, sample / "log.csv"))
    yield Job("recommend, all users", implicit_program("recommend", sample))
    yield Job("recommend, one user", implicit_program("recommend", sample, sample.users[0]))


def start_up(models: list[str], sample: Sample) -> Iterator[Job]:
    """Each first run has an empty cache of kernels, which the run after it finds filled."""
    yield Job("python, doing nothing", Process("-c", "pass"))
    yield Job("import driftrec", Process("-c", "import driftrec"))
    yield Job("from driftrec import Drift", Process("-c", "from driftrec import Drift"))
    yield Job("--help", driftrec("evaluate", "--help"))
    yield Job("models", driftrec("models"))
    script = "import driftrec as dr, sys; dr.create(sys.argv[1]).fit(sys.argv[2]).recommend()"
    runs = {f"{name}: fit and list": ("-c", script, name, sample / "log.csv") for name in models}
    if "drift" in models:
        runs["demo"] = ("-m", "driftrec", "demo")
    for name, words in runs.items():
        with tempfile.TemporaryDirectory() as cache:
            process = Process(*words, NUMBA_CACHE_DIR=cache)
            yield Job(FIRST + name, process, once=True)
            yield Job(name, process, once=True)
