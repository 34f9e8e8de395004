"""What is known about users or items apart from their events."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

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

    def labels(self) -> dict[str, str]:
        """A name to show for each id: a column such as `title`, or else a mostly distinct text."""
        texts = [name for name in self.columns if self.table.schema[name] == pl.String]
        named = [name for word in _LABEL_WORDS for name in texts if word in name.lower()]
        varied = (name for name in texts if self.table[name].n_unique() > 0.8 * self.table.height)
        if (column := named[0] if named else next(varied, None)) is None:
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
            column, values = table[name], pl.Series(as_ids(wanted), dtype=pl.String)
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
        if not self.places.keys().isdisjoint(added):
            kept = self.table.join(rows, on=ID, how="anti", maintain_order="left")
            return type(self)(pl.concat([kept, rows], how="diagonal"))
        # Only appending copies nothing, so a stream of new users costs the same at any size.
        untidy = self.table.n_chunks() > _FEW
        merged = type(self)(pl.concat([self.table, rows], how="diagonal", rechunk=untidy))
        places = vars(merged)["places"] = vars(self).pop("places")
        places.update(zip(added, itertools.count(self.table.height)))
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


def _as_kind(column: pl.Series, kind: pl.DataType) -> pl.Series:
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
