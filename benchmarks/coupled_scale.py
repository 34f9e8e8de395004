"""`eupd-ctf2` on logs of 20 million events, and what its short search for neighbours costs.

python -m benchmarks.coupled_scale [fits] [recall] [ranking] [--iterations N] [--neighbours K]

`fits` needs 6 GB. It stops after `--iterations`, which is far short of convergence.
"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import polars as pl

import driftrec as dr
from benchmarks.common import apart, hardware, print_table, timed
from benchmarks.logs import SHAPES, TASKS, Task, large, write_large
from driftrec.kernels.executor import Threads
from driftrec.progress import quiet
from driftrec.tensor import crowd
from driftrec.tensor.cells import Cells
from driftrec.tensor.sides import merged

SEEDS, SAMPLE = range(3), 5000
SMALL = {name: TASKS[name] for name in ("retail", "journey", "movies")} | {
    "simulated": Task(
        lambda: dr.simulate(500_000, 25_000, 5000, ratings=False), "2025-01-01", "60d", "allow"
    )
}


class Timed(dr.EUPDCTF):
    def _similarities(self, *arguments):
        self.z_seconds, z = timed(lambda: dr.EUPDCTF._similarities(self, *arguments))
        return z

    def _descend(self, *arguments):
        self.descent_seconds, _ = timed(lambda: dr.EUPDCTF._descend(self, *arguments))


def fit(folder: Path, **settings: object) -> dict[str, object]:
    with quiet():
        Timed(**settings).fit(dr.simulate(5000)).recommend()  # loads the kernels
        model = Timed(**settings)
        whole, _ = timed(lambda: model.fit(folder / "events", folder / "users.parquet"))
        listing, _ = timed(model.recommend)
    facts = model.describe()
    return {
        **{fact: facts[fact] for fact in ("events", "cells of Z", "iterations", "stopped by")},
        "Z, s": model.z_seconds,
        "an iteration, s": model.descent_seconds / facts["iterations"],
        "read and fit, s": whole,
        "all lists, s": listing,
    }


def fits(options: argparse.Namespace) -> None:
    def row(name: str, divisor: int) -> dict[str, object]:
        neighbours = options.neighbours if name == "wide" else None
        with TemporaryDirectory() as folder:
            apart(write_large, name, divisor, Path(folder))
            found, peak = apart(
                fit, Path(folder), neighbours=neighbours, iterations=options.iterations
            )
        return {"log": name, "neighbours": neighbours or "all", **found, "peak GB": peak / 1e9}

    print_table(row(name, divisor) for name in SHAPES for divisor in (10, 1))


@contextmanager
def searching(steps: float | None) -> Iterator[None]:
    """Allow the search this many steps for a cell, in a period of any size. None is as usual."""
    if steps is None:
        yield
    else:
        with patch.multiple(crowd, _STEPS_IN_A_PERIOD=0, _STEPS_FOR_A_CELL=steps):
            yield


def counted(log: dr.EventLog) -> tuple[Cells, float]:
    """The counts of a log, and the steps for a cell that an exact search of them takes."""
    log = log.ordered()
    cells = Cells.of(log, dr.EUPDCTF().settings.periods(log))
    users = np.bincount(cells.item.astype(np.int64) * cells.shape[2] + cells.period)
    return cells, float(users @ users / len(cells) - 1)


def sampled(cells: Cells, neighbours: int, steps: float | None) -> pl.DataFrame:
    """The neighbours of the same few users of each period."""
    blocks = []
    with searching(steps):
        for batch in crowd.Crowds(cells, neighbours, Threads()):
            for period in batch:
                period.own = np.sort(np.random.default_rng(0).permutation(period.own)[:SAMPLE])
                blocks += [job() for job in period.listings(3)]
    _, _, sizes, partner, z = merged(blocks)
    return pl.DataFrame({"list": np.repeat(np.arange(len(sizes)), sizes), "to": partner, "z": z})


def recall(options: argparse.Namespace) -> None:
    def rows(name: str, log: dr.EventLog, shares: tuple[float | None, ...]) -> Iterator[dict]:
        cells, whole = counted(log)
        exact = sampled(cells, options.neighbours, 1e12)
        last = exact.group_by("list").agg(last=pl.min("z"))
        for share in shares:
            found = sampled(cells, options.neighbours, share and share * whole).join(last, "list")
            yield {
                "log": name,
                "exact steps a cell": whole,
                "allowed": f"{share:.0%}" if share else "default",
                "as near as a true one": (found["z"] >= found["last"] - 2e-5).sum() / len(exact),
                "the very same": len(found.join(exact, ["list", "to"])) / len(exact),
                "similarity kept": found["z"].cast(float).sum() / exact["z"].cast(float).sum(),
            }

    table = [
        row for name, task in SMALL.items() for row in rows(name, task.log(), (None, 0.4, 0.1))
    ]
    print_table([*table, *rows("wide", large("wide"), (None, 0.1))], "Recall of neighbours")


def ranking(options: argparse.Namespace) -> None:
    models = {
        str(seed): dr.EUPDCTF(neighbours=options.neighbours, iterations=100, seed=seed)
        for seed in SEEDS
    }

    def row(name: str, task: Task) -> dict[str, object]:
        log, found = task.log(), {"log": name}
        whole = counted(log)[1]
        for label, steps in (("exact", 1e12), ("40%", 0.4 * whole), ("10%", 0.1 * whole)):
            with searching(steps), quiet():
                result = dr.evaluate(log, models, horizon=task.horizon, seen=task.seen, k=10)
            chosen = pl.col("model").is_in(list(models))
            values = result["metrics"].filter(chosen, slice="warm users", metric="ndcg")["value"]
            found[label] = f"{values.mean():.4f} ± {values.std():.4f}"
        return found

    title = "nDCG@10 of known users over three cuts by the steps allowed, ± its deviation by seed"
    print_table([row(name, task) for name, task in SMALL.items()], title)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["fits", "recall", "ranking"])
    parser.add_argument("--iterations", type=int, default=30)
    parser.add_argument("--neighbours", type=int, default=10)
    options = parser.parse_args()
    print(hardware())
    for part in options.parts:
        {"fits": fits, "recall": recall, "ranking": ranking}[part](options)


if __name__ == "__main__":
    main()
