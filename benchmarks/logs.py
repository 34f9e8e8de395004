"""The logs that the ranking benchmarks share, each with its task."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

import driftrec as dr
from benchmarks.common import data_path
from driftrec.data.attributes import ID


@dataclass(frozen=True)
class Task:
    load: Callable[[], dr.EventLog]
    end: str
    """The final cut. Defaults were chosen, and speed is measured, on the events before it."""
    horizon: str
    seen: str
    k: int = 10

    def log(self) -> dr.EventLog:
        log = self.load()
        return log.take(log.time < log.clock.tick(self.end)).ordered()


def retail() -> dr.EventLog:
    """The lines that have a customer and are no return, each counted once."""
    rows = pl.read_csv(data_path("online-retail.csv.gz"), infer_schema=False)
    rows = rows.filter(
        pl.col("CustomerID").is_not_null(), ~pl.col("InvoiceNo").str.starts_with("C")
    )
    users = rows.unique("CustomerID", keep="first").select("CustomerID", "Country")
    return dr.read_events(rows.select("CustomerID", "StockCode", "InvoiceDate"), users=users)


def journey() -> dr.EventLog:
    folder = data_path("complete-journey")
    events = pl.read_parquet(folder / "transactions.parquet").select(
        user="household_id", item="product_id", time="transaction_timestamp"
    )
    users = pl.read_parquet(folder / "demographics.parquet").rename({"household_id": "user"})
    return dr.read_events(events, users=users)


def movies(items: str = "movies") -> dr.EventLog:
    return replace(dr.load_dataset("ml-1m", data_path("ml-1m.zip"), items=items), rating=None)


def artists() -> dr.EventLog:
    taggings = dr.load_dataset("lastfm-2k", data_path("hetrec2011-lastfm-2k.zip")).to_frame()
    return dr.read_events(taggings.filter(pl.col("time").dt.year() >= 2005).unique())


TASKS = {
    "retail": Task(retail, "2011-11-09", "31d", "allow"),
    "journey": Task(journey, "2017-12-01", "31d", "allow"),
    "movies": Task(movies, "2001-01-01", "31d", "exclude"),
    "artists": Task(artists, "2010-09-01", "181d", "exclude"),
    "genres": Task(partial(movies, "genres"), "2001-03-01", "31d", "allow", k=3),
    "simulated": Task(
        lambda: dr.simulate(500_000, users=4000, repeats=0.6, ratings=False),
        "2025-01-01",
        "60d",
        "allow",
    ),
}


SHAPES = {"deep": (1000, 200_000, "54mo"), "wide": (1_000_000, 100_000, "2y")}
"""The users, items and span of two simulated logs of 20 million events. `deep` is Last.fm-1K's."""


def large(shape: str, divisor: int = 1) -> dr.EventLog:
    """One of those logs, or one with so many times fewer events and users."""
    users, items, span = SHAPES[shape]
    return dr.simulate(20_000_000 // divisor, users // divisor, items, span=span, ratings=False)


def write_large(shape: str, divisor: int, folder: Path) -> None:
    """Write it as `events`, a folder of eight Parquet parts, and `users.parquet`."""
    log = large(shape, divisor)
    (folder / "events").mkdir()
    for number, part in enumerate(log.to_frame().iter_slices(len(log) // 8)):
        part.write_parquet(folder / "events" / f"part-{number}.parquet")
    log.user_attributes.table.rename({ID: "user"}).write_parquet(folder / "users.parquet")
