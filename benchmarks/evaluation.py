"""`evaluate` on one one-thread Dask worker and on two, beside one thread with no cluster.

python -m benchmarks.evaluation [--events 1000000] [--repeats 2]

Each worker is held to a core of its own, so that no library's threads help a lone worker.
"""

import argparse
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import psutil

import driftrec as dr
from benchmarks.common import best_times, hardware, print_table
from driftrec.cluster.connection import local_cluster
from driftrec.progress import quiet


def hold_to(core: int) -> None:
    for thread in psutil.Process().threads():
        psutil.Process(thread.id).cpu_affinity([core])


def started(stack: ExitStack, workers: int):
    client = stack.enter_context(stack.enter_context(local_cluster(workers, 1)).get_client())
    for address, core in zip(client.nthreads(), psutil.Process().cpu_affinity(), strict=False):
        client.run(hold_to, core, workers=[address])
    return client


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, quiet(), ExitStack() as stack:
        small, log = Path(scratch, "small.parquet"), Path(scratch, "log.parquet")
        for path, events in ((small, 20_000), (log, arguments.events)):
            dr.simulate(events).to_frame().write_parquet(path)
        places = {"no cluster": None, "one worker": started(stack, 1)}
        places["two workers"] = started(stack, 2)
        runs = {name: partial(dr.evaluate, cluster=c, threads=1) for name, c in places.items()}
        for run in runs.values():
            run(small, cuts=4)  # imports, and loads the kernels
        jobs = {name: partial(run, log) for name, run in runs.items()}
        seconds = best_times(jobs, arguments.repeats)
    rows = [
        {"where": name, "seconds": took, "× one worker's speed": seconds["one worker"] / took}
        for name, took in seconds.items()
    ]
    print_table(rows, f"The default evaluation of {arguments.events:,} events on {hardware()}")


if __name__ == "__main__":
    main()
