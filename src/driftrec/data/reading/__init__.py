"""The one reader behind every command and `read_events`."""

from dataclasses import replace
from os import PathLike
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from driftrec.data.attributes import ID, Attributes
from driftrec.data.clock import Clock
from driftrec.data.ids import Ids
from driftrec.data.log import EventLog
from driftrec.data.reader_settings import ReaderSettings

Source: TypeAlias = Any


def _table(source: Source) -> pl.DataFrame:
    if isinstance(source, list) and source and not isinstance(source[0], dict):
        return pl.concat([_table(part) for part in source])
    if not isinstance(source, str | PathLike):
        return pl.DataFrame(source)
    name = str(source)
    if name.endswith(".parquet"):
        return pl.read_parquet(name)
    separator = "\t" if name.endswith(".tsv") else ","
    texts = dict.fromkeys(_USUAL["user"] + _USUAL["item"], pl.String)
    return pl.read_csv(name, separator=separator, schema_overrides=texts, infer_schema_length=None)


_USUAL = {
    "user": ["user", "user_id", "CustomerID", "household_id"],
    "item": ["item", "item_id", "StockCode", "product_id"],
    "time": ["time", "timestamp", "InvoiceDate", "transaction_timestamp"],
    "rating": ["rating"],
    "count": ["count", "Quantity", "quantity"],
}


def _events(source: Source, options: dict[str, str | None]) -> pl.DataFrame:
    table = _table(source)
    found = {
        role: options.get(f"{role}_col") or next((n for n in names if n in table), None)
        for role, names in _USUAL.items()
    }
    table = table.select(**{role: name for role, name in found.items() if name})
    table = table.drop_nulls(["user", "item"])
    return table.filter(pl.col("count") > 0) if "count" in table else table


def _ticks(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        column = column.str.to_datetime(time_zone="UTC")
    if column.dtype.is_integer() and (column > 10**8).any():
        return column * 1_000_000
    return column if column.dtype.is_integer() else column.dt.epoch("us")


def _described(log: EventLog, users: Source, items: Source) -> EventLog:
    if users is not None:
        log = replace(log, user_attributes=read_attributes(users, "user", log.reader))
    if items is not None:
        log = replace(log, item_attributes=read_attributes(items, "item", log.reader))
    return log


def read_events(
    source: Source,
    *,
    users: Source = None,
    items: Source = None,
    user_col: str | None = None,
    item_col: str | None = None,
    time_col: str | None = None,
    rating_col: str | None = None,
    count_col: str | None = None,
    time_format: str | None = None,
    encoding: str | None = None,
) -> EventLog:
    """Read a log, and attach tables of attributes to it. An `EventLog` passes through."""
    if not isinstance(source, EventLog):
        table = _events(
            source,
            dict(
                user_col=user_col,
                item_col=item_col,
                time_col=time_col,
                rating_col=rating_col,
                count_col=count_col,
            ),
        )
        (user_ids, user), (item_ids, item) = (Ids.factorize(table[c]) for c in ("user", "item"))
        rating, count = (
            table[c].to_numpy().astype(float) if c in table else None for c in ("rating", "count")
        )
        clock = (
            Clock.PERIODS
            if table["time"].dtype.is_integer() and not (table["time"] > 10**8).any()
            else Clock.INSTANTS
        )
        time = _ticks(table["time"]).to_numpy().astype(np.int64)
        source = EventLog(user_ids, item_ids, user, item, time, rating, count, clock)
    return _described(source, users, items)


def read_more(
    source: Source, settings: ReaderSettings, clock: Clock, *, users: Source, items: Source
) -> EventLog:
    """Read further events, or none, for a model whose log was read with these settings."""
    if source is None:
        none = np.empty(0, np.int32)
        source = EventLog(Ids(), Ids(), none, none, none.astype(np.int64), clock=clock)
    return read_events(source, users=users, items=items)


def read_pairs(source: Source, settings: ReaderSettings, clock: Clock) -> pl.DataFrame:
    """The columns user and item as text, and time as ticks, null where none is given."""
    table = _table(source)
    time = _ticks(table["time"]) if "time" in table else pl.lit(None, pl.Int64)
    return table.select(pl.col("user", "item").cast(pl.String), time=time)


def read_attributes(
    source: Source, side: Literal["user", "item"], settings: ReaderSettings
) -> Attributes:
    """Read a table of attributes."""
    if isinstance(source, Attributes):
        return source
    table = _table(source)
    table = table.rename({next(n for n in _USUAL[side] if n in table): ID}).cast({ID: pl.String})
    kinds = {
        c.name: pl.Float64 if c.dtype.is_numeric() else c.dtype if c.dtype == pl.List else pl.String
        for c in table
    }
    return Attributes(table.cast(pl.Schema(kinds)))
