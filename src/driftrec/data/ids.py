"""Ids are text. They become integer codes once on the way in, and text once on the way out."""

import unicodedata
from collections.abc import Iterable
from functools import cached_property
from numbers import Integral, Real
from typing import Self, TypeAlias

import numpy as np
import polars as pl

from driftrec.errors import InputError
from driftrec.kernels.arrays import Codes

Id: TypeAlias = str | int | float

_EXACT_FLOATS = 2**53
_ERASED = ""  # no event has an empty id


def as_id(value: object) -> str:
    """An id given from Python, as text: 7, 7.0 and "7" are one id, and "007" is another."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())  # as the reader does
    if type(value) is int or isinstance(value, (Integral, np.bool_)):  # the first test is quicker
        return str(int(value))
    if isinstance(value, Real):
        number = float(value)
        if not abs(number) < _EXACT_FLOATS:
            raise InputError(f"The id {value!r} is not exact as a float. Give it as text.")
        return str(int(number)) if number.is_integer() else str(number)
    raise InputError(f"An id is text or a number, not {value!r}.")


def as_ids(values: Id | Iterable[Id]) -> list[str]:
    """One id or several, as a list of texts."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        return [as_id(values)]
    if hasattr(values, "columns"):  # a loop over a pandas frame gives the names of its columns
        raise InputError("Ids are given as a list or as one column, not as a whole table.")
    return list(map(as_id, values.to_pylist() if hasattr(values, "to_pylist") else values))


class Ids:
    """A map between distinct texts and their positions. It only appends, so codes stay valid."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._column = texts if isinstance(texts, pl.Series) else None
        self._codes: dict[str, int] | None = None
        if self._column is None:
            self.texts = list(texts)

    @classmethod
    def merged(cls, columns: list[pl.Series]) -> tuple[Self, list[Codes]]:
        """The texts of these columns in order, and each column's codes among them."""
        texts = pl.concat(columns)
        order = texts.arg_sort()
        rising = texts.gather(order)
        first = rising.ne_missing(rising.shift())
        codes = np.empty(len(texts), np.int32)
        codes[order.to_numpy()] = np.cumsum(first.to_numpy()) - 1
        return cls(rising.filter(first)), np.split(
            codes, np.cumsum(list(map(len, columns[:-1])), dtype=int)
        )

    def __len__(self) -> int:
        return len(self.texts if "texts" in self.__dict__ else self.column)

    @cached_property
    def texts(self) -> list[str]:
        """Every text, in order of code. A long column becomes Python's strings only if it must."""
        return self.column.to_list()

    @property
    def codes(self) -> dict[str, int]:
        """Each text's code. Built on first use, since a fit never needs it."""
        if self._codes is None:
            self._codes = {text: code for code, text in enumerate(self.texts)}
            self._codes.pop(_ERASED, None)
        return self._codes

    @property
    def column(self) -> pl.Series:
        """Every text, in order of code."""
        if self._column is None or ("texts" in vars(self) and len(self._column) != len(self)):
            self._column = pl.Series(self.texts, dtype=pl.String)
        return self._column

    def present(self) -> Codes:
        """The codes that have not been erased."""
        return np.flatnonzero((self.column != _ERASED).to_numpy()).astype(np.int32)

    def find(self, texts: Iterable[str]) -> Codes:
        """The codes of these texts, with -1 for an unknown one."""
        codes = self.codes
        return np.array([codes.get(text, -1) for text in texts], np.int32)

    def add(self, text: str) -> int:
        """The code of this text, which is appended if it is new."""
        code = self.codes.setdefault(text, len(self.texts))
        if code == len(self.texts):
            self.texts.append(text)
        return code

    def extend(self, texts: Iterable[str]) -> Codes:
        return np.array([self.add(text) for text in texts], np.int32)

    def include(self, texts: pl.Series) -> None:
        """Append in text order those that are new. A long column stays in Polars."""
        if "texts" in vars(self):
            self.extend(texts.sort())
        else:
            new = texts.filter(~texts.is_in(self.column.implode()))
            self._column = pl.concat([self.column, new.sort()], rechunk=True)

    def decode(self, codes: Codes, name: str = "") -> pl.Series:
        if len(codes) < max(200, len(self) // 8):  # too few to pay for rebuilding the column
            return pl.Series(name, [self.texts[code] for code in codes.tolist()], pl.String)
        return self.column.gather(codes).alias(name)

    def erase(self, code: int) -> None:
        """Forget a text. Its code is never used again."""
        del self.codes[self.texts[code]]
        self.texts[code], self._column = _ERASED, None
