"""The one reader behind every command and `read_events`."""

from dataclasses import replace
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
    return source if isinstance(source, pl.DataFrame) else pl.read_parquet(source)


def _ticks(column: pl.Series) -> pl.Series:
    return column if column.dtype.is_integer() else column.dt.epoch("us")


def _described(log: EventLog, users: Source, items: Source) -> EventLog:
    if users is not None:
        log = replace(log, user_attributes=read_attributes(users, "user", log.reader))
    if items is not None:
        log = replace(log, item_attributes=read_attributes(items, "item", log.reader))
    return log


def read_events(source: Source, *, users: Source = None, items: Source = None) -> EventLog:
    """Read a log, and attach tables of attributes to it. An `EventLog` passes through."""
    if not isinstance(source, EventLog):
        table = _table(source)
        (user_ids, user), (item_ids, item) = (Ids.factorize(table[c]) for c in ("user", "item"))
        rating, count = (
            table[c].to_numpy().astype(float) if c in table else None for c in ("rating", "count")
        )
        clock = Clock.PERIODS if table["time"].dtype.is_integer() else Clock.INSTANTS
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
    table = _table(source).rename({side: ID}).cast({ID: pl.String})
    kinds = {c.name: pl.Float64 if c.dtype.is_numeric() else pl.String for c in table}
    return Attributes(table.cast(pl.Schema(kinds)))
