"""Default `eupd-ctf2` fits of real logs on two threads, each in a process of its own.

python -m benchmarks.coupled_fits [movies] [retail]
"""

import sys

import driftrec as dr
from benchmarks.common import apart, data_path, hardware, print_table, timed
from benchmarks.logs import retail
from driftrec.data.datasets import load_dataset

LOGS = {"movies": lambda: load_dataset("ml-1m", data_path("ml-1m.zip")), "retail": retail}
FACTS = ("period", "attribute columns", "cells of X", "cells of Z", "iterations", "stopped by")


def measure(name: str) -> dict[str, object]:
    log, model = LOGS[name](), dr.create("eupd-ctf2")
    fitting, _ = timed(lambda: model.fit(log, threads=2))
    listing, _ = timed(lambda: model.recommend(threads=2))
    facts = model.describe()
    measured = {"fit, s": fitting, "all lists, s": listing}
    return {"log": name, **{fact: facts[fact] for fact in FACTS}, **measured}


def main() -> None:
    print(hardware())
    runs = (apart(measure, name) for name in sys.argv[1:] or LOGS)
    print_table(row | {"peak GB": peak / 1e9} for row, peak in runs)


if __name__ == "__main__":
    main()
