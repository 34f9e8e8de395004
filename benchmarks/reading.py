"""Reading a log, beside Polars' bare parse and the usual pandas route, on simulated logs.

python -m benchmarks.reading [--rows 10000000] [--folder DIR] [CASE]...
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import polars as pl

from benchmarks.common import best_time, best_times, hardware, print_table, timed
from driftrec.data.reading import read_events, read_more
from driftrec.data.simulate import simulate
from driftrec.progress import quiet

# How each case writes its ids and its times.
CASES = {
    "iso": ("{}", "%Y-%m-%d %H:%M:%S"),
    "unix": ("{}", "%s"),
    "text-ids": ("customer-000{}", "%Y-%m-%dT%H:%M:%SZ"),
    "month-first": ("{}", "%m/%d/%Y %H:%M"),
    "offsets": ("{}", "%Y-%m-%dT%H:%M:%S%:z"),
}
BATCH = 100


def write_case(events: pl.DataFrame, case: str, path: Path) -> None:
    spelling, pattern = CASES[case]
    ids = (
        pl.format(spelling, pl.col(side).str.extract(r"0*(\d+)")).alias(side)
        for side in ("user", "item")
    )
    events.with_columns(ids).write_csv(path, datetime_format=pattern, float_precision=0)


def by_pandas(path: Path, case: str) -> object:
    frame, pattern = pd.read_csv(path), CASES[case][1].replace("%:z", "%z")
    how = {"unit": "s"} if pattern == "%s" else {"format": pattern}
    times = pd.to_datetime(frame["time"], utc=True, **how)
    return times, pd.factorize(frame["user"]), pd.factorize(frame["item"])


def compare(path: Path, case: str) -> dict[str, object]:
    jobs = {"driftrec": lambda: read_events(path), "polars": lambda: pl.read_csv(path)}
    seconds = best_times(jobs, repeats=4) | {"pandas": timed(lambda: by_pandas(path, case))[0]}
    ratios = {f"× {peer}": seconds["driftrec"] / seconds[peer] for peer in ("polars", "pandas")}
    return {"case": case, **{f"{name}, s": value for name, value in seconds.items()}, **ratios}


def other_formats(folder: Path, rows: int) -> Iterator[dict[str, object]]:
    """Polars is timed on the formats that it can read."""
    events = simulate(rows).to_frame()
    written = events.with_columns(pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%S"))
    noted = written.with_columns(note=pl.when(pl.row_index() % 1001 == 900).then(pl.lit('12" pan')))
    formats = {
        "Parquet": (events.write_parquet, pl.read_parquet),
        "JSON Lines": (written.write_ndjson, pl.read_ndjson),
        "JSON": (written.write_json, pl.read_json),
        "CSV with a quote in a bare cell": (partial(noted.write_csv, quote_style="never"), None),
        "CSV with old Mac line ends": (partial(written.write_csv, line_terminator="\r"), None),
    }
    path = folder / "log"
    for name, (write, read) in formats.items():
        write(path)
        readers = {"driftrec, s": read_events, "polars, s": read}
        yield {"format": name} | best_times({k: partial(f, path) for k, f in readers.items() if f})


def batch_milliseconds(*, written: bool) -> float:
    """What `update` pays to read one small, clean frame."""
    events = simulate(10_000).to_frame()
    first, batch = read_events(events), events.tail(BATCH)
    if written:
        batch = batch.with_columns(pl.col("time").dt.strftime(CASES["iso"][1]))
    return 1000 * best_time(lambda: read_more(batch, first.reader, first.clock), repeats=500)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--folder", type=Path, help="keep the files here, for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, quiet():
        folder = arguments.folder or Path(scratch)
        paths = {case: folder / f"{case}-{arguments.rows}.csv" for case in arguments.cases}
        if missing := [case for case, path in paths.items() if not path.exists()]:
            events = simulate(arguments.rows).to_frame()
            for case in missing:
                write_case(events, case, paths[case])
        rows = [compare(path, case) for case, path in paths.items()]
        print_table(rows, f"{arguments.rows:,} rows of CSV on {hardware()}")
        fewer = arguments.rows // 10
        print_table(other_formats(Path(scratch), fewer), f"{fewer:,} rows in other formats")
        for times, written in (("datetimes", False), ("ISO text", True)):
            took = batch_milliseconds(written=written)
            print(f"A frame of {BATCH} later events, with {times}: {took:.3f} ms")


if __name__ == "__main__":
    main()
