"""Default `eupd-ctf2` fits of real logs on two threads, each in a process of its own.

python -m benchmarks.coupled_fits [movies] [retail]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import driftrec as dr
from benchmarks.common import data_path, hardware, peak_memory, print_table, timed
from benchmarks.logs import retail
from driftrec.data.datasets import load_dataset

LOGS = {"movies": lambda: load_dataset("ml-1m", data_path("ml-1m.zip")), "retail": retail}
FACTS = ("period", "attribute columns", "cells of X", "cells of Z", "iterations", "stopped by")


def measure(name: str) -> dict[str, object]:
    log, model = LOGS[name](), dr.create("eupd-ctf2")
    fitting, _ = timed(lambda: model.fit(log, threads=2))
    listing, _ = timed(lambda: model.recommend(threads=2))
    facts = model.describe()
    measured = {"fit, s": fitting, "all lists, s": listing, "peak GB": peak_memory() / 1e9}
    return {"log": name, **{fact: facts[fact] for fact in FACTS}, **measured}


def main() -> None:
    print(hardware())
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        print_table(fresh.map(measure, sys.argv[1:] or LOGS))


if __name__ == "__main__":
    main()
