"""What is known about users or items apart from their events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from driftrec.data.ids import as_id, as_ids
from driftrec.errors import InputError
from driftrec.kernels.arrays import State

ID = "__id__"
_KINDS: dict[str, pl.DataType] = {
    "number": pl.Float64(),
    "text": pl.String(),
    "list": pl.List(pl.String),
}
_FEW = 256
_SPELLINGS = {word: [word, word.title(), word.upper()] for word in ("true", "false")}
_LABEL_WORDS = ("label", "title", "name", "description")


@dataclass(frozen=True)
class Attributes:
    """One row for each id, in the text column `ID`.

    Every other column holds numbers (Float64), categories (String) or several categories a row
    (List of String). A gap is null.
    """

    table: pl.DataFrame

    @property
    def ids(self) -> pl.Series:
        return self.table[ID]

    @property
    def columns(self) -> list[str]:
        return [name for name in self.table.columns if name != ID]

    @cached_property
    def places(self) -> dict[str, int]:
        """Each id's row."""
        return {text: row for row, text in enumerate(self.ids.to_list())}

    def rows(self, ids: Sequence[str] | pl.Series) -> pl.DataFrame:
        """The attributes of these ids, in their order. An id that the table lacks has nulls."""
        if len(ids) > _FEW:
            wanted = pl.Series(ID, ids, pl.String).to_frame()
            return wanted.join(self.table, on=ID, how="left", maintain_order="left").drop(ID)
        rows = pl.Series(list(map(self.places.get, ids)), dtype=pl.UInt32)
        return pl.DataFrame([self.table[name].gather(rows) for name in self.columns])

    @cached_property
    def label_column(self) -> str | None:
        """What names an id in output: a column such as `title`, or else a mostly distinct text."""
        texts = [name for name in self.columns if self.table.schema[name] == pl.String]
        named = [name for word in _LABEL_WORDS for name in texts if word in name.lower()]
        varied = (name for name in texts if self.table[name].n_unique() > 0.8 * self.table.height)
        return named[0] if named else next(varied, None)

    def labels(self) -> dict[str, str]:
        if (column := self.label_column) is None:
            return {}
        return dict(self.table.select(ID, column).drop_nulls().iter_rows())

    def matching(self, conditions: Mapping[str, Any]) -> pl.Series:
        """The ids that have, in each named column, the given value or one of the given values."""
        table = self.table
        for name, wanted in conditions.items():
            if name not in self.columns:
                raise InputError(
                    f"There is no attribute {name!r}. The attributes are {', '.join(self.columns)}."
                )
            column, values = table[name], pl.Series(_texts(wanted), dtype=pl.String)
            if isinstance(column.dtype, pl.List):
                table = table.filter(column.list.set_intersection(list(values)).list.len() > 0)
            else:
                table = table.filter(
                    column.is_in(values.cast(column.dtype, strict=False).implode())
                )
        return table[ID]

    def merged(self, newer: "Attributes") -> Self:
        """This table with the rows of `newer` added. A row for a known id replaces the old one."""
        rows, added = newer.like(self).table, newer.ids.to_list()
        places, height = self.places, self.table.height
        del vars(self)["places"]  # known rows stay where they are, so the new table takes it over
        targets = [places.setdefault(text, len(places)) for text in added]
        # Appending copies nothing, so a stream of new users costs the same at any size.
        table = pl.concat([self.table, rows], how="diagonal", rechunk=self.table.n_chunks() > _FEW)
        if len(places) < len(table):
            sources = np.arange(len(places), dtype=np.uint32)
            sources[targets] = np.arange(height, len(table))
            table = table[sources]
        merged = type(self)(table)
        vars(merged)["places"] = places
        return merged

    def like(self, other: "Attributes") -> Self:
        """This table with each column of the kind that it has in `other`."""
        shared = [name for name in self.columns if name in other.columns]
        columns = [_as_kind(self.table[name], other.table.schema[name]) for name in shared]
        return type(self)(self.table.with_columns(columns))

    def only(self, ids: Sequence[str] | pl.Series) -> Self:
        wanted = pl.Series(ids, dtype=pl.String).implode()
        return type(self)(self.table.filter(pl.col(ID).is_in(wanted)))

    def without(self, unwanted: str) -> Self:
        return type(self)(self.table.filter(pl.col(ID) != unwanted))

    def state(self) -> State:
        kinds = {dtype: kind for kind, dtype in _KINDS.items()}
        columns = self.table.iter_columns()
        return {"columns": [[c.name, kinds[c.dtype], c.to_list()] for c in columns]}

    @classmethod
    def restore(cls, state: State) -> Self:
        columns = [pl.Series(name, values, _KINDS[kind]) for name, kind, values in state["columns"]]
        return cls(pl.DataFrame(columns))


def spellings(text: str) -> list[str]:
    """The texts that mean the same value. Parquet writes true, pandas True and Excel TRUE."""
    return _SPELLINGS.get(text.lower(), [text])


def _texts(wanted: Any) -> list[str]:
    """What a cell may hold to have this value, or one of these."""
    several = isinstance(wanted, list | tuple | set | np.ndarray | pl.Series)
    flags = [v for v in (wanted if several else [wanted]) if isinstance(v, bool | np.bool_)]
    texts = as_ids(wanted) + [str(flag) for flag in flags]
    return [spelling for text in texts for spelling in spellings(text)]


def _as_kind(column: pl.Series, kind: pl.DataType) -> pl.Series:
    if column.dtype == pl.Boolean and kind != pl.Float64:
        column = column.cast(pl.String)
    if column.dtype == kind or column.null_count() == len(column):
        return (
            column if column.dtype == kind else pl.Series(column.name, [None] * len(column), kind)
        )
    if column.dtype == pl.Float64:
        texts = [None if value is None else as_id(value) for value in column]
        return _as_kind(pl.Series(column.name, texts, pl.String), kind)
    if isinstance(column.dtype, pl.List):
        return _as_kind(column.list.join("|"), kind)
    if isinstance(kind, pl.List):
        return column.str.split("|")
    numbers = column.cast(pl.Float64, strict=False)
    unread = column.filter(column.is_not_null() & ~numbers.is_finite().fill_null(False))
    if len(unread):
        raise InputError(f"The attribute {column.name!r} holds numbers, and {unread[0]!r} is none.")
    return numbers
