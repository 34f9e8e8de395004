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
_FLAGS = {"true": "1", "false": "0"}
_SPELLINGS = {
    key: [word, word.title(), word.upper(), digit]
    for word, digit in _FLAGS.items()
    for key in (word, digit)
}
_FEW_CATEGORIES = 20
SEVERAL = r"\S\|\S"
"""Text that holds several categories."""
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
        table = self.table
        texts = [name for name in self.columns if table.schema[name] == pl.String]
        # A column that an update has filled for a few ids must not take the labels of the rest.
        enough = max((table[name].count() for name in texts), default=0) / 4
        named = [name for name in texts if _label_rank(name) is not None]
        if filled := [name for name in named if table[name].count() >= enough]:
            return self._best_label(filled)
        varied = (name for name in texts if name not in named and _is_varied(table[name]))
        return next(varied, None) or (self._best_label(named) if named else None)

    def _best_label(self, named: list[str]) -> str:
        """Of the columns that tell most ids apart, the one with the best name."""
        if len(named) == 1:
            return named[0]
        variety = {name: self.table[name].drop_nulls().n_unique() for name in named}
        rivals = [name for name in named if 2 * variety[name] >= max(variety.values())]
        return min(rivals, key=lambda name: (_label_rank(name), -variety[name]))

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
        own, kinds = self.table, self.table.schema
        for name, kind in rows.schema.items():
            if kinds.get(name, kind) != kind:  # categories that become lists
                own = own.with_columns(pl.when(own[name].is_not_null()).then(pl.concat_list(name)))
        del vars(self)["places"]  # known rows stay where they are, so the new table takes it over
        targets = [places.setdefault(text, len(places)) for text in added]
        # Appending copies nothing, so a stream of new users costs the same at any size.
        table = pl.concat([own, rows], how="diagonal", rechunk=own.n_chunks() > _FEW)
        if len(places) < len(table):
            sources = np.arange(len(places), dtype=np.uint32)
            sources[targets] = np.arange(height, len(table))
            table = table[sources]
        merged = type(self)(table)
        vars(merged)["places"] = places
        return merged

    def like(self, other: "Attributes") -> Self:
        """This table with each column of the kind that it would have in `other`."""
        shared = [name for name in self.columns if name in other.columns]
        columns = [_joining(self.table[name], other.table[name]) for name in shared]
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
    """The texts that mean the same value. Parquet writes true, pandas True and SQLite 1."""
    return _SPELLINGS.get(text.lower(), [text])


def tidy_lists(lists: pl.Series) -> pl.Series:
    part = pl.element().str.strip_chars()
    return lists.list.eval(part.filter(part != ""))


def _texts(wanted: Any) -> list[str]:
    """What a cell may hold to have this value, or one of these."""
    return [spelling for text in as_ids(wanted) for spelling in spellings(text)]


def _label_rank(name: str) -> int | None:
    return next((rank for rank, word in enumerate(_LABEL_WORDS) if word in name.lower()), None)


def _is_varied(texts: pl.Series) -> bool:
    """Whether most rows differ. One placeholder, or a gap, may stand in many of the others."""
    counts = texts.unique_counts().to_numpy()
    rows = len(texts)
    if len(counts) > max(_FEW_CATEGORIES, rows / 10):
        rows -= counts.max() - 1
    return len(counts) > 0.8 * rows


def _joining(column: pl.Series, known: pl.Series) -> pl.Series:
    """New cells for a known column: of its kind, or lists if its categories must become lists."""
    if known.dtype == pl.String and _has_several(column, known) and not _is_free_text(known):
        return _as_kind(column, _KINDS["list"])
    if known.dtype == pl.Float64 and column.dtype == pl.String:
        digits = column.str.to_lowercase().replace_strict(_FLAGS, default=column)
        if not digits.equals(column) and known.is_in([0.0, 1.0]).all():
            column = digits
    return _as_kind(column, known.dtype)


def _has_several(column: pl.Series, known: pl.Series) -> bool:
    if isinstance(column.dtype, pl.List):
        return (column.list.len() > 1).any()
    # Where known values have bars, as codes may, a bar parts nothing.
    barred = column.dtype == pl.String and column.str.contains(SEVERAL).any()
    return barred and not known.str.contains(SEVERAL).any()


def _is_free_text(texts: pl.Series) -> bool:
    named = _label_rank(texts.name) is not None
    return named or (len(texts) > _FEW_CATEGORIES and _is_varied(texts))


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
        return _as_kind(column.list.join("|").replace("", None), kind)
    if isinstance(kind, pl.List):
        return tidy_lists(column.str.split("|"))
    numbers = column.cast(pl.Float64, strict=False)
    unread = column.filter(column.is_not_null() & ~numbers.is_finite().fill_null(False))
    if len(unread):
        raise InputError(f"The attribute {column.name!r} holds numbers, and {unread[0]!r} is none.")
    return numbers
