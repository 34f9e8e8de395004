"""A column of ids as texts and codes. All tidying is done on the distinct ids, not on rows."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from itertools import compress
from typing import Any, Self

import numpy as np
import polars as pl

from driftrec.data.ids import Ids
from driftrec.data.reading.table import LONG_COLUMN, PADDING, Column
from driftrec.errors import InputError, TooLargeError
from driftrec.kernels.arrays import Codes, Mask

LONGEST_ID = 4_096
SHEET_ERROR = re.compile(r"#(N/A|NAME\?|(VALUE|REF|DIV/0|NUM|NULL|SPILL|ERROR)!)")

_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))(?:[.,]00?)?")
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_EXPONENT = re.compile(r"-?\d(?:[.,]\d+)?[eE]\+\d\d")
_NEEDS_A_LOOK = r"[^ -~]|^[ #]| $|^-?[0-9]+[.,eE][-+,.0-9eE]*$"
_INEXACT = (
    "has been stored as a float, which cannot hold such an id exactly. "
    "Export the column again as text."
)


@dataclass
class IdColumn:
    """The distinct ids of a column, with "" for an empty cell, and each row's place among them."""

    column: Column
    texts: list[str] | pl.Series
    """Many ids stay in Polars if none needs tidying or checking."""
    codes: Codes
    has_decimals: bool = False
    """Whether `finish` left an id such as 1.0 as it was, because others were not whole numbers."""

    @classmethod
    def of(cls, column: Column) -> Self:
        cells = column.cells
        if cells.dtype.is_nested():
            column.refuse(cells.is_not_null(), "is a list, not an id.")
            cells = pl.repeat(None, len(cells), dtype=pl.String, eager=True)
        if len(cells) < LONG_COLUMN:
            values, codes = _factorized(_as_text(column, cells).to_list())
        else:
            from driftrec.data.reading.id_codes import factorize

            firsts, codes = factorize(cells)
            distinct = _as_text(column, cells.gather(firsts)).fill_null("")
            if _are_plain(distinct):
                return cls(column, distinct, codes)
            values = distinct.to_list()
        texts = (
            [value or "" for value in values] if cells.null_count() or None in values else values
        )
        joined = "".join(texts)
        if not (joined.isascii() and joined.isprintable()) or " " in joined:
            texts = [unicodedata.normalize("NFC", text.strip(PADDING)) for text in texts]
            return cls(column, *_merged(texts, codes))
        return cls(column, *_merged(texts, codes)) if "" in texts else cls(column, texts, codes)

    def missing(self) -> Mask | None:
        if isinstance(self.texts, pl.Series):
            return None if (empty := self.texts.index_of("")) is None else self.codes == empty
        return self.codes == self.texts.index("") if "" in self.texts else None

    def finish(self, kept: Mask | None, keep_decimals: bool | None) -> tuple[Ids, Codes]:
        """The ids and codes of the kept rows, none of which is missing.

        Whether 1.0 stays as it is was settled by the first log. In that log, give None.
        """
        texts, codes = self.texts, self.codes
        if kept is not None:
            codes = codes[kept]
            used = np.zeros(len(texts), bool)
            used[codes] = True
            texts = texts.filter(used) if isinstance(texts, pl.Series) else [*compress(texts, used)]
            codes = (np.cumsum(used, dtype=np.int32) - 1)[codes]
        if isinstance(texts, pl.Series):
            return Ids(texts), codes
        joined = "".join(texts)
        if len(joined) > LONGEST_ID and len(longest := max(texts, key=len)) > LONGEST_ID:
            reason = f"is longer than the limit of {LONGEST_ID:,} characters for an id."
            raise self._fault(longest, reason, TooLargeError)
        if "#" in joined and (broken := next(filter(SHEET_ERROR.fullmatch, texts), None)):
            raise self._fault(broken, "is a spreadsheet's error, not an id.")
        if any(mark in joined for mark in ".,+"):
            texts, codes = _merged(self._whole_numbers(texts, keep_decimals), codes)
        return Ids(texts), codes

    def _whole_numbers(self, texts: list[str], keep_decimals: bool | None) -> list[str]:
        """Undo what a spreadsheet or pandas did to whole numbers: 17850.0, 1.785E+04."""
        texts = [self._expanded(text) if _EXPONENT.fullmatch(text) else text for text in texts]
        wholes = [_WHOLE.fullmatch(text) for text in texts]
        floats = [whole for whole in wholes if whole and whole[0] != whole[1]]
        others = [text for text, whole in zip(texts, wholes, strict=True) if not whole]
        # A "guest" among customers' numbers changes nothing, but "2.0" among titles is a title.
        numbered = 2 * len(others) <= len(texts) and not any(map(_FRACTION.fullmatch, others))
        if keep_decimals or (keep_decimals is None and not numbered):
            self.has_decimals = bool(floats)
            return texts
        if floats:
            self.column.table.choices.add(f"{self.column.cells.name} has whole numbers")
        for whole in floats:
            if abs(int(whole[1])) >= 2**53:
                raise self._fault(whole[0], _INEXACT)
        return [whole[1] if whole else text for text, whole in zip(texts, wholes, strict=True)]

    def _expanded(self, text: str) -> str:
        number = Decimal(text.replace(",", "."))
        # Trailing zeros may be left out of a small number. In a large one, they may be rounding.
        shortened = int(number.as_tuple().exponent) > 0 and abs(number) >= 10**11
        if shortened or abs(number) >= 2**53:
            raise self._fault(text, _INEXACT)
        return str(int(number)) if number == int(number) else text

    def _fault(self, text: str, reason: str, kind: type[InputError] = InputError) -> InputError:
        return self.column.fault(
            int(np.argmax(self.codes == [*self.texts].index(text))), reason, kind
        )


def joined_ids(parts: list[tuple[Ids, Codes]]) -> tuple[Ids, Codes]:
    """Several columns end to end, with their ids numbered anew in order of first appearance."""
    texts = pl.concat([ids.column for ids, _ in parts], rechunk=False)
    if len(texts) < LONG_COLUMN:
        distinct, places = _factorized(texts.to_list())
        joined = Ids(distinct)
    else:
        from driftrec.data.reading.id_codes import factorize

        firsts, places = factorize(texts)
        joined = Ids(texts.gather(firsts))
    every = np.empty(sum(len(codes) for _, codes in parts), np.int32)
    rest = every
    for ids, codes in parts:
        places.take(codes, out=rest[: len(codes)], mode="clip")  # "raise" would copy
        places, rest = places[len(ids) :], rest[len(codes) :]
    return joined, every


def _are_plain(texts: pl.Series) -> bool:
    lengths = texts.str.len_bytes().to_numpy()
    if lengths.max() > LONGEST_ID or np.count_nonzero(lengths == 0) > 1:
        return False
    return not texts.str.contains(_NEEDS_A_LOOK).any()


def _as_text(column: Column, cells: pl.Series) -> pl.Series:
    """`cells` are the column's own, or the distinct ones among them."""
    if cells.dtype == pl.String:
        return cells
    if cells.dtype.is_decimal():
        return cells.cast(pl.String).str.replace(r"\.0+$", "")
    if not cells.dtype.is_float():
        return cells.cast(pl.String)
    exact = 2**53 if cells.dtype == pl.Float64 else 2**24
    cells = cells.fill_nan(None)
    if (cells.abs() >= exact).any():
        column.refuse(column.cells.fill_nan(None).abs() >= exact, _INEXACT)
    return (
        cells.cast(pl.Int64).cast(pl.String).zip_with(cells == cells.floor(), cells.cast(pl.String))
    )


def _factorized(values: list[Any]) -> tuple[list[Any], Codes]:
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(places), np.fromiter(map(places.__getitem__, values), np.int32, len(values))


def _merged(texts: list[str], codes: Codes) -> tuple[list[str], Codes]:
    """The same ids after tidying has made some of them equal."""
    if len(set(texts)) == len(texts):
        return texts, codes
    distinct, places = _factorized(texts)
    return distinct, places[codes]
