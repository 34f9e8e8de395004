"""Results of several parts. A person gets them all, and a pipe or a file gets one table."""

from __future__ import annotations

import shutil
import sys
import textwrap
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from driftrec.cli.output import plain, show_table
from driftrec.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from driftrec.evaluation.result import Evaluation
    from driftrec.models.explanation import Explanation

_WIDEST_TEXT = 100
_REASONS_AN_ITEM = 2


def for_people(table: str | None, output: Path | None) -> bool:
    return table is None and output is None and sys.stdout.isatty()


def chosen(tables: Mapping[str, pl.DataFrame], name: str | None) -> pl.DataFrame:
    """The table that `--table` names, or else the first."""
    return tables[table_name(tables, name)]


def table_name(names: Collection[str], given: str | None) -> str:
    name = next(iter(names)) if given is None else given.lower()
    if name not in names:
        raise InputError(f"There is no table {name!r}. The tables are {', '.join(names)}.")
    return name


def say(text: str, *, bold: bool = False) -> None:
    width = min(shutil.get_terminal_size((_WIDEST_TEXT, 0)).columns, _WIDEST_TEXT)
    typer.secho(textwrap.fill(plain(text), width, break_on_hyphens=False) + "\n", bold=bold)


def show(table: pl.DataFrame, title: str | None = None) -> None:
    """A table and a blank line. Times that are all at midnight are shown as dates."""
    import polars as pl

    table = table.with_columns(pl.selectors.datetime().dt.truncate("1s"))
    times = table.select(pl.selectors.datetime())
    show_table(
        table.with_columns(c.dt.date() for c in times if c.dt.truncate("1d").equals(c)), title
    )
    typer.echo()


def fitted(facts: Mapping[str, Any]) -> str:
    """A model in a few words, from its `describe`."""
    sizes = "{events:,} events, {users:,} users and {items:,} items".format_map(facts)
    return f"{facts['model']} on {sizes}, up to {facts['now']}"


def facts_table(facts: Mapping[str, Any]) -> pl.DataFrame:
    """Facts as two columns of text. A group of facts gets a row for each."""
    import polars as pl

    rows = []
    for name, value in facts.items():
        group = value if isinstance(value, Mapping) else {None: value}
        rows += [(name if key is None else f"{name}: {key}", _fact(v)) for key, v in group.items()]
    return pl.DataFrame(rows, ["fact", "value"], orient="row")


def show_evaluation(result: Evaluation) -> None:
    say(result.verdict, bold=True)
    say(result.design)
    for name in result.shown:
        if len(result[name]):
            show(_compact(result.brief(name)), name.capitalize())


def show_explanation(why: Explanation, *, brief: bool = False) -> None:
    """`brief` keeps each item's strongest reasons, and leaves out the history."""
    import polars as pl

    say(why.summary)
    reasons = why.reasons.sort("rank", -pl.col("contribution"))
    if brief:
        reasons = reasons.filter(pl.int_range(pl.len()).over("rank") < _REASONS_AN_ITEM)
    reasons = reasons.rename({"contribution": "adds"})
    if "label" in reasons:
        named = pl.format("{} ({})", "label", "item").fill_null(pl.col("item"))
        reasons = reasons.with_columns(item=named).drop("label")
    reasons = reasons.with_columns(pl.col("score", "adds").cast(pl.Float64).round(2))
    show(_once(reasons, "rank", "item", "score"))
    if len(why.history) and not brief:
        show(why.history, "History")


def _once(table: pl.DataFrame, key: str, *others: str) -> pl.DataFrame:
    """Blank these columns where the key is that of the row above."""
    import polars as pl

    new = pl.col(key).ne_missing(pl.col(key).shift())
    return table.with_columns(pl.when(new).then(name).alias(name) for name in (key, *others))


def _compact(table: pl.DataFrame) -> pl.DataFrame:
    """An interval as one column, ±, so that a table fits a narrow terminal."""
    import polars as pl

    if "low" in table and "high" in table:
        margin = (pl.col("high") - pl.col("low")) / 2
        table = table.with_columns(low=margin).drop("high").rename({"low": "±"})
    table = table.with_columns(pl.selectors.float().round(4))
    return _once(table, table.columns[0])


def _fact(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}" if sys.stdout.isatty() else str(value)
    if value is None or value == []:
        return "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(_fact, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)
