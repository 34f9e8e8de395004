"""`drift` on 20 million events beside implicit's ALS: `python -m benchmarks.scale [deep] [wide]`

Each side starts from the same Parquet files in a fresh process, fits with its default settings on
every core, and writes ten items for every user to Parquet. implicit takes minutes on `wide`.
"""

import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import driftrec as dr
from benchmarks.common import apart, hardware, print_table, timed
from benchmarks.logs import SHAPES, write_large
from benchmarks.peers import implicit_als
from driftrec.cli import main


def in_python() -> tuple[float, float]:
    fit, model = timed(lambda: dr.Drift().fit("events", "users.parquet"))
    return fit, timed(lambda: model.recommend().write_parquet("lists.parquet"))[0]


def command(line: str) -> float:
    sys.argv = ["driftrec", *line.split()]

    def run() -> None:
        try:
            main()
        except SystemExit as ending:
            assert not ending.code

    return timed(run)[0]


def by_implicit() -> tuple[float, float]:
    def fit():
        rows = pl.read_parquet("events", columns=["user", "item"])
        ids = [column.unique() for column in rows]
        codes = [
            c.cast(pl.Enum(i)).to_physical().to_numpy() for c, i in zip(rows, ids, strict=True)
        ]
        return ids, *implicit_als(*codes)

    def write() -> None:
        users = np.arange(len(ids[0]))
        items, scores = model.recommend(users, counts, 10, filter_already_liked_items=False)
        lists = {"user": ids[0][users.repeat(10)], "item": ids[1][items.ravel()]}
        pl.DataFrame({**lists, "score": scores.ravel()}).write_parquet("lists.parquet")

    seconds, (ids, model, counts) = timed(fit)
    return seconds, timed(write)[0]


def rows(shape: str, divisor: int) -> list[dict[str, object]]:
    with TemporaryDirectory() as folder, chdir(folder):
        apart(write_large, shape, divisor, Path(folder))
        found = {"drift, Python": apart(in_python)}
        fit, fit_peak = apart(command, "fit events --users users.parquet -o model")
        lists, lists_peak = apart(command, "recommend model -o lists.parquet")
        found["drift, two commands"] = (fit, lists), max(fit_peak, lists_peak)
        found["implicit"] = apart(by_implicit)
    return [
        {
            "log": shape,
            "events": 20_000_000 // divisor,
            "by": name,
            "read and fit, s": seconds[0],
            "list and write, s": seconds[1],
            "times implicit's speed": sum(found["implicit"][0]) / sum(seconds),
            "peak, GB": peak / 1e9,
        }
        for name, (seconds, peak) in found.items()
    ]


if __name__ == "__main__":
    print(hardware())
    with TemporaryDirectory() as warm, chdir(warm):  # so that no kernel is compiled on the clock
        write_large("wide", 100, Path(warm))
        in_python()
    for name in sys.argv[1:] or SHAPES:
        print_table(rows(name, 10) + rows(name, 1))
