"""Chooses the column for each role: as told, as before, by name, or by what the cells hold."""

import re
from collections.abc import Callable
from typing import TypeAlias

import polars as pl

from driftrec.data.reader_settings import ReaderSettings
from driftrec.data.reading.names import ROLES, SURE, best_fitting, fit, key
from driftrec.data.reading.number_columns import is_number
from driftrec.data.reading.table import HEAD_ROWS, Table, listed, quoted, stripped
from driftrec.data.reading.time_patterns import DAY_FIRST, is_time_of_day, pattern_of
from driftrec.errors import InputError

Chosen: TypeAlias = dict[str, list[str]]
"""The columns of each role that has any. Only a time can be spread over several."""

NONE = "none"
_DATE_PARTS = ("year", "month", "day")
_RATINGS = [halves / 2 for halves in range(1, 11)]
# A Unix time since 1989 in any unit, or a date such as 20240131.
_NUMBERED_TIME = re.compile(r"([6-9]\d{8}|[12]\d{9})(\d{3}){0,3}(\.\d+)?|(19|20)\d\d[01]\d[0-3]\d")


def choose_columns(
    table: Table,
    given: ReaderSettings,
    earlier: ReaderSettings,
    roles: tuple[str, ...],
    needed: tuple[str, ...],
) -> Chosen:
    names = table.head.columns
    chosen: Chosen = {}
    for role in roles:
        if (told := given.column(role)) is not None:
            chosen[role] = _told(table, told, role, role in needed)
        elif (before := earlier.column(role)) and (found := _as_before(table, before)) is not None:
            chosen[role] = found
    taken = [name for columns in chosen.values() for name in columns]
    if len(set(taken)) < len(taken):
        twice = max(taken, key=taken.count)
        raise InputError(f"{table.name}: the column {quoted(twice)} is named for two roles.")
    if not table.headed:
        if not all(role in chosen for role in needed):
            chosen = _by_content(table, chosen, needed)
    elif len(taken) < len(names) or not all(role in chosen for role in needed):
        free = [name for name in names if name not in taken]
        for role in roles:
            if role not in chosen:
                chosen[role] = _by_name(table, free, role, role in needed)
                free = [name for name in free if name not in chosen[role]]
    return {role: chosen[role] for role in ROLES if chosen.get(role)}


def find_column(names: list[str], wanted: str) -> str | None:
    """The column with this name, in whatever case or spelling."""
    if wanted in names:
        return wanted
    alike = [name for name in names if key(name) == key(wanted) != ""]
    return alike[0] if len(alike) == 1 else None


def _told(table: Table, told: str, role: str, needed: bool) -> list[str]:
    names = table.head.columns
    if told.lower() == NONE and told not in names and not needed:
        return []

    def find(part: str) -> str:
        position = int(part) if part.strip().isdecimal() and len(part) < 9 else 0
        if name := find_column(names, part):
            return name
        if 1 <= position <= len(names):
            return names[position - 1]
        raise InputError(
            f"{table.name} has no column {quoted(part)} for --{role}-col. "
            f"Its columns are {listed(names)}."
        )

    is_joined = role == "time" and told not in names
    return [find(part) for part in told.split("+")] if is_joined else [find(told)]


def _as_before(table: Table, before: str) -> list[str] | None:
    names = table.head.columns
    if before in names:
        return [before]
    if before == NONE:
        return []
    found = [find_column(names, part) for part in before.split("+")]
    return [name for name in found if name] if all(found) else None


def _by_name(table: Table, free: list[str], role: str, needed: bool) -> list[str]:
    fitting = best_fitting(free, role)
    if role == "time" and len(fitting) > 1:
        if spread := _one_time(table, fitting):
            return spread
        # Folders such as date=2024-01-31 only repeat, more coarsely, a time that the rows have.
        fitting = [name for name in fitting if name not in table.keys] or fitting
    if len(fitting) > 1:
        if not needed and fit(fitting[0], role) < SURE and role != "time":  # only a faint hint
            return []
        raise InputError(
            f"{table.name}: each of {listed(fitting)} could be the {role} column. "
            f"Choose one with --{role}-col."
        )
    if needed and not fitting:
        raise InputError(
            f"{table.name} has no column that is clearly the {role}. "
            f"Its columns are {listed(table.head.columns)}. Name one with --{role}-col."
        )
    return fitting


def _one_time(table: Table, fitting: list[str]) -> list[str] | None:
    """Several columns that make one time: a year, a month and a day, or a date and an hour."""
    parts = {key(name): name for name in fitting}
    if sorted(parts) == sorted(_DATE_PARTS):
        return [parts[part] for part in _DATE_PARTS]
    hours = [name for name in fitting if _mostly(table.head[name], is_time_of_day)]
    dates = [name for name in fitting if name not in hours]
    return dates + hours if len(dates) == len(hours) == 1 else None


def _by_content(table: Table, chosen: Chosen, needed: tuple[str, ...]) -> Chosen:
    """Without a header: one column of dates or Unix times, a user, an item, and maybe a rating."""
    frame = table.load(table.head.columns)
    table.head, table.rest, table.parse = frame, None, None
    taken = [name for columns in chosen.values() for name in columns]
    free = [c.name for c in frame if c.name not in taken and c.null_count() < len(c)]
    chosen = dict(chosen)
    if "time" not in chosen:
        times = [name for name in free if _mostly(frame[name], _is_date)]
        times = times or [name for name in free if _mostly(frame[name], _is_numbered_time)]
        if len(times) == 1:
            chosen["time"] = times
            free.remove(times[0])
    sides = [side for side in ("user", "item") if side not in chosen]
    spare = free[len(sides) :]
    if len(spare) == 1 and "rating" not in chosen and _is_rating(frame[spare[0]]):
        chosen["rating"], spare = spare, []
    # In "user, 10-digit item, rating", the item would pass for a time and the rating for an item.
    mistaken = (
        len(free) == len(sides) == 2
        and "time" in chosen
        and int(chosen["time"][0]) < int(free[1])
        and _mostly(frame[chosen["time"][0]], is_number)
        and _is_rating(frame[free[1]])
    )
    if spare or mistaken or len(free) < len(sides) or ("time" in needed and "time" not in chosen):
        raise InputError(
            f"{table.name} has no header, and it is not clear which column is which in "
            f"{listed(frame.row(0) if len(frame) else [])}. Give their positions from 1 with "
            "--user-col, --item-col and --time-col, and any --rating-col or --count-col."
        )
    return chosen | {side: [name] for side, name in zip(sides, free, strict=False)}


def _mostly(cells: pl.Series, test: Callable[[str], bool]) -> bool:
    texts = [str(cell).strip() for cell in cells.head(HEAD_ROWS) if cell is not None]
    return 2 * sum(map(test, texts)) > len(texts)


def _is_date(text: str) -> bool:
    return not is_number(text) and pattern_of(text, DAY_FIRST) is not None


def _is_numbered_time(text: str) -> bool:
    return bool(_NUMBERED_TIME.fullmatch(text))


def _is_rating(cells: pl.Series) -> bool:
    texts = stripped(cells.unique().cast(pl.String)).drop_nulls().str.replace(",", ".")
    return texts.cast(pl.Float64, strict=False).is_in(_RATINGS).fill_null(False).all()
