"""The one reader behind every command and `read_events`.

A source is opened as a `Table` (`sources`), a column is chosen for each role (`columns`), and the
cells become ids, ticks and numbers (`events`). What was chosen stays on the log, for later files.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import Any, Literal

import numpy as np
import polars as pl

from driftrec.data.attributes import Attributes
from driftrec.data.clock import Clock
from driftrec.data.ids import Ids
from driftrec.data.log import EventLog
from driftrec.data.reader_settings import ReaderSettings
from driftrec.data.reading.attribute_tables import ID_NAMES, table_attributes
from driftrec.data.reading.header import Wanted
from driftrec.data.reading.logs import read_log
from driftrec.data.reading.names import key
from driftrec.data.reading.pairs import table_pairs
from driftrec.data.reading.sources import Source, opened, parts_of
from driftrec.data.reading.table import listed, quoted
from driftrec.data.reading.times import checked_format
from driftrec.errors import InputError

__all__ = ["Source", "read_attributes", "read_events", "read_more", "read_pairs"]

_UNSET = ReaderSettings()


def read_events(
    source: Source,
    *,
    users: Source = None,
    items: Source = None,
    user_col: str | int | None = None,
    item_col: str | int | None = None,
    time_col: str | int | None = None,
    rating_col: str | int | None = None,
    count_col: str | int | None = None,
    time_format: str | None = None,
    encoding: str | None = None,
) -> EventLog:
    """Read a log, and attach tables of attributes to it. An `EventLog` passes through.

    `source` is a path, a pandas, Polars or Arrow frame, a dict of columns, a list of dicts, or a
    list of paths or frames. The options are needed only where the source leaves a doubt.

    >>> log = read_events([{"user": "007", "item": 17850.0, "time": "2024-01-31 09:30"}])
    >>> log.to_frame().select("user", "item").row(0)
    ('007', '17850')
    """
    given = _options(
        user_col=user_col,
        item_col=item_col,
        time_col=time_col,
        rating_col=rating_col,
        count_col=count_col,
        time_format=time_format,
        encoding=encoding,
    )
    tables = {"user": users, "item": items}
    if not isinstance(source, EventLog):
        source, published = read_log(source, given, _UNSET, None)
        tables = {side: published.get(side) if t is None else t for side, t in tables.items()}
    elif given != _UNSET:
        raise InputError("An EventLog has been read already, so it takes no reading options.")
    log = _described(source, tables, source.reader)
    _check_match("user", log.users, None if tables["user"] is None else log.user_attributes)
    _check_match("item", log.items, None if tables["item"] is None else log.item_attributes)
    return log


def read_more(
    source: Source,
    settings: ReaderSettings,
    clock: Clock,
    *,
    users: Source = None,
    items: Source = None,
    **options: Any,
) -> EventLog:
    """Read further events, or none, for a model whose log was read with these settings.

    `options` are those of `read_events`, for a source that differs from the first.
    """
    if source is None or (isinstance(source, list | tuple) and not source):
        none = np.empty(0, np.int32)
        source = EventLog(Ids(), Ids(), none, none, none.astype(np.int64), clock=clock)
    elif not isinstance(source, EventLog):
        source, _ = read_log(source, _options(**options), settings, clock)
    return _described(source, {"user": users, "item": items}, settings)


def read_pairs(
    source: Source, settings: ReaderSettings, clock: Clock, **options: Any
) -> pl.DataFrame:
    """The columns user and item as text, and time as ticks, null where none is given."""
    if isinstance(source, EventLog):
        source, settings = source.to_frame(), _UNSET
    given, pairs = _options(**options), []
    for part in parts_of(source):
        with opened(part, Wanted.of_log(given, settings)) as table:
            pairs.append(table_pairs(table, given, settings, clock))
    return pl.concat(pairs)


def read_attributes(
    source: Source, side: Literal["user", "item"], settings: ReaderSettings
) -> Attributes:
    """Read a table of attributes. Its ids are in the column that the log has, or a usual one."""
    if isinstance(source, Attributes):
        return source
    names = ID_NAMES | {key(settings.column(side) or side)}
    parts = []
    for part in parts_of(source):
        with opened(part, Wanted((side,), names, None, settings.encoding)) as table:
            parts.append(table_attributes(table, side, settings))
    return reduce(Attributes.merged, parts)


def _options(**options: Any) -> ReaderSettings:
    given = {name: str(value) for name, value in options.items() if value is not None}
    if "time_format" in given:
        given["time_format"] = checked_format(given["time_format"])
    try:
        "a".encode(given.get("encoding", "utf-8"))
    except (LookupError, ValueError) as error:
        message = f"--encoding does not know {quoted(given['encoding'])}. Try cp1252 or utf-16."
        raise InputError(message) from error
    return ReaderSettings.model_validate(given) if given else _UNSET


def _described(log: EventLog, tables: Mapping[str, Source], settings: ReaderSettings) -> EventLog:
    if tables["user"] is not None:
        log = replace(log, user_attributes=read_attributes(tables["user"], "user", settings))
    if tables["item"] is not None:
        log = replace(log, item_attributes=read_attributes(tables["item"], "item", settings))
    return log


def _check_match(side: str, ids: Ids, attributes: Attributes | None) -> None:
    if attributes and not attributes.ids.is_in(ids.column.implode()).any():
        theirs, ours = listed(attributes.ids.head(3)) or "missing", listed(ids.texts[:3])
        raise InputError(
            f"The table of {side}s matches no {side} of the log. Its ids are {theirs}, and the "
            f"log's are like {ours}."
        )
