"""`evaluate` on one one-thread Dask worker and on two, beside one thread with no cluster.

python -m benchmarks.evaluation [--events 1000000] [--repeats 2]
"""

import argparse
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import driftrec as dr
from benchmarks.cluster import started
from benchmarks.common import best_times, hardware, print_table
from driftrec.progress import quiet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=2)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, quiet(), ExitStack() as stack:
        small, log = Path(scratch, "small.parquet"), Path(scratch, "log.parquet")
        for path, events in ((small, 20_000), (log, arguments.events)):
            dr.simulate(events).to_frame().write_parquet(path)
        places = {"no cluster": None, "one worker": stack.enter_context(started(1, encrypted=True))}
        places["two workers"] = stack.enter_context(started(2, encrypted=True))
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
