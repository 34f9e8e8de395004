"""One user's events by period, and look-ups of users and items, for the page."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from driftrec.data.clock import Clock, Duration
from driftrec.data.periods import Periods
from driftrec.serving.live import Live
from driftrec.serving.state import archive

_MOST_PERIODS, _NAMED = 12, 5
_LENGTHS = [Duration.parse(text) for text in ("1d", "1w", "1mo", "3mo", "1y", "5y", "1000y")]


def by_period(folder: Path, live: Live, user: str) -> list[dict[str, Any]]:
    """The periods in which the user had events, oldest first. `new` counts first times."""
    user = live.meant("user", user)
    events = pl.concat(archive.events(folder, training=True, user=user)).sort("time", "item")
    if not len(events):
        return []
    clock, labels = live.ledger.clock, live.ledger.item_labels
    ticks = events["time"].cast(pl.Int64).to_numpy()
    lengths = _LENGTHS if clock is Clock.INSTANTS else [Duration(2**n, "") for n in range(62)]
    grids = (Periods(clock, length, int(ticks[-1]) + 1).ages(ticks) for length in lengths)
    ages = next(ages for ages in grids if len(np.unique(ages)) <= _MOST_PERIODS)
    events = events.with_columns(age=ages, new=pl.col("item").is_first_distinct())
    periods = []
    for part in events.partition_by("age"):
        most = (
            part.reverse().group_by("item", maintain_order=True).agg(pl.len(), pl.col("new").any())
        )
        most = most.sort("len", descending=True, maintain_order=True).head(_NAMED)
        items = [
            {"item": item, "label": labels.get(item), "events": events, "new": new}
            for item, events, new in most.iter_rows()
        ]
        span = {"from": part["time"][0], "to": part["time"][-1]}
        periods.append({**span, "events": len(part), "new": part["new"].sum(), "items": items})
    return periods


def found_users(live: Live, search: str, limit: int) -> list[dict[str, Any]]:
    """The most active users whose id holds this text."""
    with live.lock:
        users = live.ledger.users
        activity = live.ledger.history.activity(len(users)).copy()
        table = pl.DataFrame({"user": users.column, "events": activity})
    return _best(table.filter(pl.col("user") != ""), ["user"], search, "events", limit).to_dicts()


def found_items(live: Live, search: str, limit: int) -> list[dict[str, Any]]:
    """The most popular items whose id or label holds this text."""
    with live.lock:
        items, labels = live.ledger.items, live.ledger.item_labels
        heat = live.ledger.history.popularity(len(items))
        table = pl.DataFrame({"item": items.column, "heat": heat})
    label = pl.col("item").replace_strict(labels, default=None, return_dtype=pl.String)
    table = table.with_columns(label=label if labels else pl.lit(None, pl.String))
    return _best(table, ["item", "label"], search, "heat", limit).drop("heat").to_dicts()


def _best(table: pl.DataFrame, texts: list[str], search: str, by: str, limit: int) -> pl.DataFrame:
    holds = pl.col(texts).str.to_lowercase().str.contains(search.lower(), literal=True)
    matching = table.filter(pl.any_horizontal(holds))
    return matching.sort(by, descending=True, maintain_order=True).head(limit)
