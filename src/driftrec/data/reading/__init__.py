"""The one reader behind every command and `read_events`.

A source is opened as a `Table` (`sources`), a column is chosen for each role (`columns`), and the
cells become ids, ticks and numbers (`events`). What was chosen stays on the log, for later files.
"""

import csv
import io
import re
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import chain
from typing import Any

import polars as pl
from pydantic_core import from_json

from driftrec.data.attributes import Attributes
from driftrec.data.clock import Clock
from driftrec.data.ids import Ids, as_ids
from driftrec.data.log import EventLog
from driftrec.data.reader_settings import ReaderSettings
from driftrec.data.reading.attribute_tables import ID_NAMES, table_attributes, table_ids
from driftrec.data.reading.files import find_document, local_path
from driftrec.data.reading.header import Wanted
from driftrec.data.reading.logs import read_log
from driftrec.data.reading.names import SIDES, key
from driftrec.data.reading.pairs import table_pairs
from driftrec.data.reading.pieces import no_events
from driftrec.data.reading.shares import paths_of, shared_errors
from driftrec.data.reading.sources import Source, clear_errors, opened, parts_of
from driftrec.data.reading.table import listed, quoted
from driftrec.data.reading.times import checked_format
from driftrec.errors import InputError
from driftrec.kernels.executor import Executor, Threads
from driftrec.kernels.team import Team

__all__ = [
    "Source",
    "paths_of",
    "read_attributes",
    "read_events",
    "read_ids",
    "read_more",
    "read_pairs",
    "read_share",
]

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

    `source` is a file, a folder of Parquet parts, a pandas, Polars or Arrow frame, a dict of
    columns, a list of dicts, or a list of paths, frames or logs. The options are needed only where
    the source leaves a doubt.

    >>> log = read_events([{"user": "007", "item": 17850.0, "time": "2024-01-31 09:30"}])
    >>> log.to_frame().select("user", "item").row(0)
    ('007', '17850')
    """
    return read_share(
        source,
        Threads(),
        users=users,
        items=items,
        user_col=user_col,
        item_col=item_col,
        time_col=time_col,
        rating_col=rating_col,
        count_col=count_col,
        time_format=time_format,
        encoding=encoding,
    )


def read_share(
    source: Source,
    executor: Executor,
    *,
    users: Source = None,
    items: Source = None,
    **options: Any,
) -> EventLog:
    """`read_events` for a member of the executor's team, all of whom are given the same arguments.

    The members' logs, end to end, hold the events that one machine would read. Each has its own
    ids and the whole of the attributes, and some may be empty. All else is equal among them.
    """
    given, team = _options(**options), executor.team
    logs = [part for part in parts_of(source) if isinstance(part, EventLog)]
    if logs and given != _UNSET:
        raise InputError("An EventLog has been read already, so it takes no reading options.")
    log: EventLog = source
    published: dict[str, Source] = {}
    if team.size > 1 or not isinstance(source, EventLog):
        log, published = read_log(source, given, _UNSET, None, executor)
    described: dict[str, Any] = {}
    for side, ids, table in (("user", log.users, users), ("item", log.items, items)):
        with shared_errors(team):
            own = published.get(side) if table is None else table
            attributes = None if own is None else read_attributes(own, side, log.reader)
        if table is None:  # a published table is known only to the member that read its log
            attributes = next(filter(None, reversed(team.gather(attributes))), None)
        if attributes:
            _check_match(side, ids, attributes, team)
        elif carried := [had for part in logs if (had := getattr(part, f"{side}_attributes"))]:
            attributes = reduce(Attributes.merged, {id(had): had for had in carried}.values())
        if attributes is not getattr(log, f"{side}_attributes"):
            described[f"{side}_attributes"] = attributes
    return replace(log, **described) if described else log


def read_more(
    source: Source,
    settings: ReaderSettings,
    clock: Clock,
    *,
    users: Source = None,
    items: Source = None,
    known: tuple[Attributes | None, Attributes | None] = (None, None),
    **options: Any,
) -> EventLog:
    """Read further events, or none, for a model whose log was read with these settings.

    `known` are its users' and its items' attributes. `options` are those of `read_events`, for a
    source that differs from the first.
    """
    if source is None or (isinstance(source, list | tuple) and not source):
        source = no_events(clock)
    elif not isinstance(source, EventLog):
        source, _ = read_log(source, _options(**options), settings, clock, Threads())
    log: EventLog = source
    if users is not None:
        log = replace(log, user_attributes=read_attributes(users, "user", settings, known[0]))
    if items is not None:
        log = replace(log, item_attributes=read_attributes(items, "item", settings, known[1]))
    return log


def read_pairs(
    source: Source, settings: ReaderSettings, clock: Clock, **options: Any
) -> pl.DataFrame:
    """The columns user and item as text, and time as ticks, null where none is given."""
    if isinstance(source, EventLog):  # whose ids have been read already
        source, settings = source.to_frame(), ReaderSettings(decimal_ids=SIDES)
    given, pairs = _options(**options), []
    for part in parts_of(source):
        with opened(part, Wanted.of_log(given, settings)) as table:
            pairs.append(table_pairs(table, given, settings, clock))
    return pl.concat(pairs)


def read_attributes(
    source: Source, side: str, settings: ReaderSettings, earlier: Attributes | None = None
) -> Attributes:
    """Read a table of attributes. Its ids are in the column that the log has, or a usual one."""
    if isinstance(source, Attributes):
        return source
    parts = []
    for part in parts_of(source):
        with opened(part, _wanted(side, settings)) as table:
            parts.append(table_attributes(table, side, settings, earlier))
    return reduce(Attributes.merged, parts)


def read_ids(path: str, side: str, settings: ReaderSettings, known: Ids) -> list[str]:
    """A bare list with an id on each line, a JSON array, or the column of ids in a table."""
    source: Source = path
    if not local_path(path).is_dir():
        with clear_errors(path), suppress(UnicodeError, csv.Error):
            source = find_document(path, lambda name: False)
            text = source.data.decode("utf-8-sig")
            if (array := _json_ids(text)) is not None:
                return array
            rows = list(filter(None, csv.reader(io.StringIO(text, ""))))
            ids, bare = as_ids(row[0] for row in rows), all(len(row) == 1 for row in rows)
            if bare and (run_on := next((one for one in ids if one.splitlines()[1:]), None)):
                first = quoted(run_on.splitlines()[0])
                raise InputError(f"{source.name}: the quote before {first} is not closed.")
            # An id may hold a space or a semicolon, which in a table would part two cells.
            if not rows or (bare and known.find(ids).max() >= 0):
                return ids
    with opened(source, _wanted(side, settings)) as table:
        return table_ids(table, side, settings)


def _json_ids(text: str) -> list[str] | None:
    """The ids of a JSON array, or None if the text is anything else."""
    try:
        content = from_json(text)
    except ValueError:
        if re.match(r'\s*\[\s*["\n]', text):  # as lines, a broken array would name no item
            raise
        return None
    plain = isinstance(content, list) and not any(isinstance(cell, dict) for cell in content)
    return as_ids(content) if plain else None


def _wanted(side: str, settings: ReaderSettings) -> Wanted:
    names = ID_NAMES | {key(settings.column(side) or side)}
    return Wanted((side,), names, None, settings.encoding)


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


def _check_match(side: str, ids: Ids, attributes: Attributes, team: Team) -> None:
    # Nearly always the first few ids match, which spares hashing them all.
    samples = (ids.column.head(100), ids.column)
    if not any(team.gather(any(attributes.ids.is_in(some.implode()).any() for some in samples))):
        firsts = dict.fromkeys(chain(*team.gather(ids.column.head(3).to_list())))
        theirs, ours = listed(attributes.ids.head(3)) or "missing", listed([*firsts][:3])
        raise InputError(
            f"The table of {side}s matches no {side} of the log. Its ids are {theirs}, and the "
            f"log's are like {ours}."
        )
