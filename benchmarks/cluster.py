"""Two one-thread workers against one: `python -m benchmarks.cluster [MODEL]... [--log deep]`

Each worker is held to one core, which it shares with the scheduler and the client. The clock covers
reading the Parquet parts, the fit and every user's list. Bytes are those on the loopback interface.
"""

import argparse
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import psutil
from distributed import Client

import driftrec as dr
from benchmarks.common import apart, hardware, peak_memory, print_table, timed
from benchmarks.logs import SHAPES, write_large
from driftrec.cluster.connection import local_cluster
from driftrec.progress import quiet
from driftrec.tensor.als import CoupledALS

MODELS = {
    "drift": {},
    "ctf-als": {},
    "eupd-ctf1": {"iterations": 30},
    "eupd-ctf2": {"iterations": 30, "neighbours": 10},
}


def moved() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def hold_to(core: int) -> None:
    for thread in psutil.Process().threads():
        os.sched_setaffinity(thread.id, {core})


@contextmanager
def started(workers: int, encrypted: bool = False) -> Iterator[Client]:
    """One-thread workers, each held to a core, so that no library's threads help a lone one."""
    with local_cluster(workers, 1, encrypted) as cluster, cluster.get_client() as client:
        for address, core in zip(client.nthreads(), sorted(os.sched_getaffinity(0)), strict=False):
            client.run(hold_to, core, workers=[address])
        yield client


def watch_iterations(dask_worker) -> None:
    """Note on a worker the seconds and bytes of each sweep, or of a descent's mean iteration."""
    dask_worker.noted = noted = []

    def watch(owner: type, name: str, count: Callable[[object], int]) -> None:
        inner = getattr(owner, name)

        def watched(self, *arguments, **options):
            before = moved()
            seconds, _ = timed(lambda: inner(self, *arguments, **options))
            noted.append((seconds / count(self), (moved() - before) / count(self)))

        setattr(owner, name, watched)

    watch(CoupledALS, "sweep", lambda als: 1)
    watch(dr.EUPDCTF.__base__, "_descend", lambda model: model.convergence.iterations)


def own_events(part) -> int:
    ledger = part.model.ledger
    return int(ledger.history.activity(len(ledger.users)).sum())


def run(name: str, workers: int, folder: Path, encrypted: bool) -> tuple[dict, pl.DataFrame]:
    model = dr.create(name, **MODELS[name])
    with started(workers, encrypted) as client, quiet():

        def fit(log: Path) -> None:
            model.fit(log / "events", log / "users.parquet", cluster=client)

        fit(folder / "warm")  # loads the kernels
        model.recommend()
        client.run(watch_iterations)
        before = moved()
        fitting, sent = timed(lambda: fit(folder))[0], moved() - before
        listing, lists = timed(model.recommend)
        noted = client.run(lambda dask_worker: dask_worker.noted)
        seconds, each = np.mean(next(iter(noted.values())), axis=0)
        events = model._remote._hosted.each(own_events)
        return {
            "model": name,
            "workers": workers,
            "fit, s": fitting,
            "lists, s": listing,
            "an iteration, s": seconds,
            "MB an iteration": each / 1e6,
            "GB in the fit": sent / 1e9,
            "most events": max(events) / sum(events),
            "peak GB": max(client.run(peak_memory).values()) / 1e9,
        }, lists


def compare(name: str, folder: Path, options: argparse.Namespace) -> list[dict[str, object]]:
    turns = [[run(name, n, folder, options.tls) for n in (1, 2)] for _ in range(options.repeats)]
    (one, ours), (two, theirs) = (
        min(runs, key=lambda done: done[0]["fit, s"] + done[0]["lists, s"])
        for runs in zip(*turns, strict=True)
    )
    whole = [row["fit, s"] + row["lists, s"] for row in (one, two)]
    two["speed-up, fit"], two["with lists"] = one["fit, s"] / two["fit, s"], whole[0] / whole[1]
    two["same items"] = (ours["item"] == theirs["item"]).mean()
    two["scores differ by"] = (ours["score"] - theirs["score"]).abs().max()
    return [one, two]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    parser.add_argument("--log", choices=SHAPES, default="wide")
    parser.add_argument("--divisor", type=int, default=1, help="of the log's 20 million events")
    parser.add_argument("--repeats", type=int, default=1, help="of which the quickest counts")
    parser.add_argument("--tls", action="store_true", help="encrypt, as --cluster local does")
    options = parser.parse_args()
    print(hardware())
    with TemporaryDirectory() as made:
        folder = Path(made)
        (folder / "warm").mkdir()
        write_large("wide", 100, folder / "warm")
        apart(write_large, options.log, options.divisor, folder)
        for name in options.models:
            print_table(compare(name, folder, options))
