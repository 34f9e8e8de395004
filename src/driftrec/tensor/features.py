"""Y: how a table of attributes becomes a matrix.

A number becomes its bin, from 1, of ten of equal width. A category becomes a one-hot column. An
attribute with more than 20 categories, of which the average one occurs less than twice, is free
text and is left out. Of any other, the 200 commonest categories are kept.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl
import scipy  # which loads `sparse` on first use, and no list needs it

from driftrec.data.attributes import spellings
from driftrec.kernels.arrays import Codes, Longs, Mask, State, offsets
from driftrec.kernels.team import ALONE, Team
from driftrec.progress import notice

BINS = 10
MOST_CATEGORIES = 200
_FEW_CATEGORIES = 20
_ERASED = ""  # an empty cell is a gap, so no category has this name


class Indicators(NamedTuple):
    """Attributes with every value one-hot, bins included."""

    matrix: scipy.sparse.csr_array
    known: Mask
    """Rows × attributes: whether the row has a value that has a column."""
    attribute: Codes
    """The attribute that each column of the matrix belongs to."""


@dataclass(frozen=True)
class _Attribute:
    name: str
    categories: list[str] | None = None
    """None for a number, whose bins span `low` to `high`."""
    low: float = 0.0
    high: float = 0.0

    @property
    def levels(self) -> int:
        return BINS if self.categories is None else len(self.categories)

    def read(self, table: pl.DataFrame) -> tuple[Longs, Longs]:
        """The rows that have a value, and its bin or category from 0."""
        if self.name not in table.columns:
            return np.empty(0, np.int64), np.empty(0, np.int64)
        if self.categories is not None:
            own = [(n, c) for n, c in enumerate(self.categories) if c != _ERASED]
            known = {text: n for n, c in own for text in spellings(c)} | {c: n for n, c in own}
            found = _entries(table[self.name]).with_columns(
                pl.col("value").replace_strict(known, default=None, return_dtype=pl.Int64)
            )
            rows, levels = found.drop_nulls().cast(pl.Int64).to_numpy().T
            return rows, levels
        numbers = table[self.name].cast(pl.Float64).to_numpy()
        rows = np.flatnonzero(np.isfinite(numbers))
        # Dividing first keeps the widest ranges from overflowing.
        above = np.clip(numbers[rows], self.low, self.high) / 32 - self.low / 32
        bins = above * BINS / (self.high / 32 - self.low / 32 or 1.0)
        return rows, np.minimum(bins.astype(np.int64), BINS - 1)

    def named_in(self, table: pl.DataFrame) -> Self:
        if self.categories is None:
            return self
        column = table.get_column(self.name, default=pl.Series(dtype=pl.String))
        used = set((column.explode() if column.dtype.is_nested() else column).unique())
        names = [_ERASED if used.isdisjoint(spellings(c)) else c for c in self.categories]
        return replace(self, categories=names)


class Features:
    """The columns of Y, learned from one table and applied to any later rows.

    >>> table = pl.DataFrame({"age": [20.0, 70.0, None], "sex": ["f", "m", "f"]})
    >>> features = Features.fit(table)
    >>> features.names
    ['age', 'sex=f', 'sex=m']
    >>> features.encode(table).toarray().tolist()
    [[1.0, 1.0, 0.0], [10.0, 0.0, 1.0], [0.0, 1.0, 0.0]]
    """

    def __init__(self, attributes: list[_Attribute]) -> None:
        self._attributes = attributes

    @classmethod
    def fit(cls, table: pl.DataFrame, team: Team = ALONE) -> Self:
        learned = (_learn(column, team) for column in table.iter_columns())
        return cls([attribute for attribute in learned if attribute])

    @property
    def attributes(self) -> list[str]:
        """The attributes that are used."""
        return [attribute.name for attribute in self._attributes]

    @property
    def names(self) -> list[str]:
        """A name for each column of `encode`."""
        names = []
        for attribute in self._attributes:
            name, categories = attribute.name, attribute.categories
            names += [name] if categories is None else [f"{name}={c}" for c in categories]
        return names

    def encode(self, table: pl.DataFrame) -> scipy.sparse.csr_array:
        """Y for these rows. A gap or an unseen category is 0; an outlier takes the end bin."""
        return self._matrix(table, one_hot_bins=False)[0]

    def indicators(self, table: pl.DataFrame) -> Indicators:
        matrix, starts = self._matrix(table, one_hot_bins=True)
        attribute = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
        known = np.zeros((table.height, len(self._attributes)), bool)
        rows, columns = matrix.nonzero()
        known[rows, attribute[columns]] = True
        return Indicators(matrix, known, attribute)

    def erase_unused(self, table: pl.DataFrame) -> None:
        """Blank the name of each category that no row has. Its column stays, so indices hold."""
        self._attributes = [attribute.named_in(table) for attribute in self._attributes]

    def state(self) -> State:
        return {"attributes": [asdict(attribute) for attribute in self._attributes]}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls([_Attribute(**attribute) for attribute in state["attributes"]])

    def _matrix(
        self, table: pl.DataFrame, one_hot_bins: bool
    ) -> tuple[scipy.sparse.csr_array, Longs]:
        """The matrix, and the column at which each attribute starts."""
        parts = [np.empty((3, 0), np.int64)]
        widths: list[int] = []
        for attribute in self._attributes:
            rows, levels = attribute.read(table)
            one_hot = one_hot_bins or attribute.categories is not None
            columns, values = (levels, 1) if one_hot else (0, levels + 1)
            parts.append(np.stack(np.broadcast_arrays(rows, sum(widths) + columns, values)))
            widths.append(attribute.levels if one_hot else 1)
        rows, columns, values = np.concatenate(parts, axis=1)
        shape = (table.height, sum(widths))
        matrix = scipy.sparse.csr_array((values.astype(np.float32), (rows, columns)), shape=shape)
        return matrix, offsets(np.array(widths, np.int64))


def _entries(column: pl.Series) -> pl.DataFrame:
    """The distinct (row, value) pairs of a column of categories or of lists of them."""
    entries = column.alias("value").to_frame().with_row_index("row")
    if isinstance(column.dtype, pl.List):
        entries = entries.explode("value").unique(maintain_order=True)
    return entries.drop_nulls().cast({"value": pl.String})


def _learn(column: pl.Series, team: Team) -> _Attribute | None:
    if column.dtype.is_numeric():
        numbers = column.cast(pl.Float64).to_numpy()
        numbers = numbers[np.isfinite(numbers)]
        numbers = team.joined(np.array([numbers.min(), numbers.max()] if len(numbers) else []))
        if not len(numbers):
            return None
        return _Attribute(column.name, None, float(numbers.min()), float(numbers.max()))
    counts = pl.concat(team.gather(_entries(column)["value"].value_counts(name="count")))
    counts = counts.group_by("value").sum().sort("count", "value", descending=[True, False])
    values = counts["count"].sum()
    if len(counts) > max(_FEW_CATEGORIES, values / 2):
        notice(
            f"The attribute {column.name!r} has {len(counts):,} different values in "
            f"{values:,}, so it counts as free text and is left out of the fit."
        )
        return None
    if len(counts) > MOST_CATEGORIES:
        notice(
            f"The attribute {column.name!r} has {len(counts):,} categories. "
            f"The fit uses the {MOST_CATEGORIES} commonest."
        )
    categories = sorted(counts["value"].head(MOST_CATEGORIES))
    return _Attribute(column.name, categories) if categories else None
