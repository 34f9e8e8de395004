"""Numbers as people write them: with a decimal comma, or with their thousands grouped."""

import re

import polars as pl

from driftrec.data.reading.table import Column, DoubtError, stripped

_NUMBER = re.compile(r"\s*[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?\s*")
_SPACED = r"^[-+]?\d{1,3}([ '’]\d{3})+([.,]\d+)?$"


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def number_type(head: pl.Series) -> pl.DataType:
    """The type to parse a column of text as, if it starts with these cells."""
    if all(text.removeprefix("-").isdigit() for text in head):
        return pl.Int64()
    plain = all(map(is_number, head)) and head.str.contains(r"^0\.|\.(\d\d?|\d{4,})$").any()
    return pl.Float64() if plain else pl.String()


def as_numbers(column: Column, what: str = "a number") -> pl.Series:
    """A column as finite numbers, with null for an empty cell. Any other cell is an error."""
    cells = column.cells
    if cells.dtype == pl.String:
        numbers = parse_numbers(column)
        if numbers.null_count() > cells.null_count():
            column.refuse(numbers.is_null() & stripped(cells).is_not_null(), f"is not {what}.")
    elif cells.dtype == pl.Int64:
        return cells
    elif cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        numbers = cells.cast(pl.Float64)
    else:
        column.refuse(cells.is_not_null(), f"is not {what}.")
        numbers = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    # A sum is finite only if every term is, and costs far less than a test of each.
    if not abs(float(numbers.sum())) < float("inf"):
        column.refuse(~numbers.is_finite(), "is not a finite number.")
    return numbers


def parse_numbers(column: Column) -> pl.Series:
    """The numbers in a column of text, with null for each cell that holds none."""
    cells = column.cells
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count() and not cells.str.contains(r"\.\d{3}$").any():
        return numbers
    cells = stripped(cells.str.normalize("NFKC")).str.replace("−", "-")
    cells = cells.str.replace_all("[ '’]", "").zip_with(_matches(cells, _SPACED), cells)
    for mark, other in (",.", ".,"):
        grouped = _matches(cells, _grouped(mark, other))
        if not grouped.any():
            continue
        thousands = _groups_thousands(column, cells, grouped, mark, other)
        column.table.choices.add(f"{mark} groups the thousands of {column.cells.name}: {thousands}")
        if thousands:
            cells = cells.str.replace_all(mark, "", literal=True).zip_with(grouped, cells)
    return cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _matches(cells: pl.Series, pattern: str) -> pl.Series:
    return cells.str.contains(pattern).fill_null(False)


def _grouped(mark: str, other: str) -> str:
    return rf"^[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([{other}]\d+)?$"


def _groups_thousands(
    column: Column, cells: pl.Series, grouped: pl.Series, mark: str, other: str
) -> bool:
    """Whether 1,234 or 1.234 is a thousand and more, going by the column's other cells."""
    if (grouped & _matches(cells, f"[.,].*[{mark}{other}]")).any():
        return True
    if (_matches(cells, rf"^[-+]?\d*[{mark}]\d+$") & ~grouped).any():
        return False
    if (
        _matches(cells, rf"^[-+]?\d*[{other}]\d+$") & ~_matches(cells, _grouped(other, mark))
    ).any():
        return True
    # Nothing in the column tells. If every cell has the mark, they are decimals of a fixed width.
    if mark == "." and grouped.sum() == cells.count() > 1:
        return False
    # No program writes a decimal as 1.200 in a column where it writes 6.
    padded = grouped.sum() < cells.count() and (grouped & cells.str.ends_with("0")).any()
    if mark == ("," if column.table.decimal_comma else ".") and not padded:
        return False
    raise column.fault(
        grouped.arg_true()[0],
        "could have a decimal mark or a thousands separator. Write it without the separator.",
        DoubtError,
    )
