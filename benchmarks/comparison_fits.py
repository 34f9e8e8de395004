"""Default fits of MovieLens-1M on two threads, each in a process of its own.

python -m benchmarks.comparison_fits [MODEL]...
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import driftrec as dr
from benchmarks.common import hardware, peak_memory, print_table, timed
from benchmarks.comparison import movies

MODELS = ("tf", "timesvd++", "btmf", "srec", "tcars", "rrn", "deeprec", "gru4rec")


def measure(name: str) -> dict[str, object]:
    log, model = movies("ml-1m"), dr.create(name)
    model.fit(log.take(slice(500))).recommend()  # imports, and loads or compiles the kernels
    fitting, _ = timed(lambda: model.fit(log, threads=2))
    listing, _ = timed(lambda: model.recommend(threads=2))
    measured = {"fit, s": fitting, "all lists, s": listing, "peak GB": peak_memory() / 1e9}
    return {"model": name, **measured, "best epoch": model.describe().get("epochs", "")}


def main() -> None:
    print(hardware())
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        print_table(fresh.map(measure, sys.argv[1:] or MODELS))


if __name__ == "__main__":
    main()
