"""From a table of users or items to `Attributes`."""

import re

import polars as pl

from driftrec.data.attributes import ID, SEVERAL, Attributes, tidy_lists
from driftrec.data.ids import Ids
from driftrec.data.reader_settings import ReaderSettings
from driftrec.data.reading.columns import find_column
from driftrec.data.reading.id_columns import SHEET_ERROR, IdColumn
from driftrec.data.reading.names import SURE, best_fitting, fit, is_code, key
from driftrec.data.reading.number_columns import parse_numbers
from driftrec.data.reading.set_aside import SetAside, add_last_lines
from driftrec.data.reading.table import Column, Table, listed, quoted, stripped
from driftrec.errors import InputError
from driftrec.kernels.arrays import Codes
from driftrec.progress import notice

ID_NAMES = frozenset({"id", "noid", "key", "code"})
_NO_NUMBER = r"(?i)^(n/?a|nan|null|none|nil|unknown|[-?.–—]+|\\N|[-+]?inf(inity)?)$"
_UNNAMED = re.compile(r"\(\d+\)|Unnamed: \d+|__index_level_\d+__")
_FREE_TEXT = re.compile("label|title|name|description")
_MOSTLY, _FEW = 0.9, 12  # a few numbers and a "5+" are categories as a matter of course


def table_attributes(
    table: Table, side: str, settings: ReaderSettings, earlier: Attributes | None = None
) -> Attributes:
    """A few later rows say little about a column, so one that is text in `earlier` stays text."""
    textual = {c.name for c in earlier.table if not c.dtype.is_numeric()} if earlier else set()
    if not table.headed:
        raise InputError(f"{table.name} needs a header that names the {side} and each attribute.")
    id_name = _id_name(table, side, settings)
    frame = table.load(table.head.columns)
    known, codes, aside = _ids(Column(frame[id_name], table), side, settings)
    columns = {ID: known.decode(codes)}
    for cells in frame:
        if cells.name not in (id_name, ID) and not _UNNAMED.fullmatch(cells.name):
            name, _, kind = cells.name.rpartition(":")
            if kind not in ("token", "token_seq", "float", "float_seq"):  # RecBole's types
                name, kind = cells.name, ""
            values = _typed(aside.blanked(Column(cells, table)), kind, name in textual)
            columns[name] = values if aside.kept is None else values.filter(aside.kept)
    rows = pl.DataFrame(columns)
    return Attributes(rows if len(known) == len(rows) else _one_row_each(rows, table, side))


def table_ids(table: Table, side: str, settings: ReaderSettings) -> list[str]:
    """The ids in a table, whatever else its rows say. The title of a lone column may be one too."""
    names = table.head.columns
    if len(names) > 1 and not table.headed:
        raise InputError(f"{table.name} has several columns, so it needs a header that names them.")
    name = _id_name(table, side, settings) if len(names) > 1 else names[0]
    known = _ids(Column(table.load([name])[name], table), side, settings)[0]
    return known.texts + names * (table.headed and len(names) == 1)


def _ids(column: Column, side: str, settings: ReaderSettings) -> tuple[Ids, Codes, SetAside]:
    ids, aside = IdColumn.of(column), SetAside(len(column.cells))
    aside.add(None, ids.missing())
    add_last_lines(aside, column.cells)
    return *ids.finish(aside.kept, side in settings.decimal_ids), aside


def _id_name(table: Table, side: str, settings: ReaderSettings) -> str:
    names = table.head.columns
    own = settings.column(side)
    if own and not own.isdigit() and (found := find_column(names, own)):
        return found
    usual = best_fitting(names, side)
    plain = [name for name in names if key(name) in ID_NAMES]
    plain = [name for name in plain if key(name) == "id"] or plain
    # Beside `id`, a column called `product` is a name.
    sure = [n for n in usual if fit(n, side) == SURE and (not plain or n == side or is_code(n))]
    fitting = sure or plain or usual
    if len(fitting) == 1:
        return fitting[0]
    problem = (
        f"each of {listed(fitting)} could be" if fitting else f"none of {listed(names)} is clearly"
    )
    raise InputError(
        f"{table.name}: {problem} the {side}'s id. Give that column the name that it has in the "
        f"log, or call it {side!r}."
    )


def _typed(column: Column, kind: str, textual: bool) -> pl.Series:
    """A column as numbers, categories or lists of categories."""
    cells, name = column.cells, column.cells.name
    if isinstance(cells.dtype, pl.List | pl.Array):
        lists = cells.arr.to_list() if isinstance(cells.dtype, pl.Array) else cells
        if getattr(lists.dtype, "inner").is_nested():  # noqa: B009
            return pl.repeat(None, len(cells), dtype=pl.String, eager=True)
        return tidy_lists(lists.cast(pl.List(pl.String)))
    if cells.dtype.is_numeric():
        written = cells.cast(pl.String) if cells.dtype == pl.Float32 else cells  # 0.1 stays 0.1
        numbers = _finite(written.cast(pl.Float64))
        if not is_code(name):
            return numbers
        return (
            (cells if cells.dtype.is_integer() else numbers).cast(pl.String).str.strip_suffix(".0")
        )
    if isinstance(cells.dtype, pl.Duration):
        return cells.dt.total_microseconds() / 1e6
    texts = cells.cast(pl.String)
    if texts.str.contains(r"[^ -~]|^[ #]| $|^$").any():
        texts = stripped(texts.str.normalize("NFC"))
        texts = _without(texts, texts.str.contains(f"^({SHEET_ERROR.pattern})$"))
    free = _FREE_TEXT.search(key(name))
    if kind.endswith("_seq") and not free:
        return tidy_lists(texts.str.split(" "))
    if cells.dtype != pl.String or kind.startswith("token"):
        return texts
    if is_code(name):
        return texts.str.replace(r"^(\d+)\.0$", "${1}")
    if textual:  # `Attributes.like` parts it into lists if need be
        return texts
    if not free and (amounts := _numbers(column.holding(texts))) is not None:
        return amounts
    if not free and texts.str.contains(SEVERAL).any():
        return tidy_lists(texts.str.split("|"))
    return texts


def _numbers(column: Column) -> pl.Series | None:
    """The column's numbers, if it holds nothing else but gaps. 00123 is a code, not a number."""
    texts = column.cells
    if not texts.str.contains(r"\d").any():
        return None
    texts = _without(texts, texts.str.contains(_NO_NUMBER))
    numeric = texts.str.contains(r"^[-+−]?[\d.,' ’\x{a0}\x{202f}]+([eE][-+]?\d+)?$")
    if not numeric.sum() >= _MOSTLY * texts.count() > 0 or texts.str.contains(r"^0\d").any():
        return None
    numbers = parse_numbers(column.holding(texts))
    unread = (numbers.is_null() & texts.is_not_null()).arg_true()
    if 0 < len(unread) <= (1 - _MOSTLY) * texts.count() and numbers.n_unique() > _FEW:
        notice(
            str(column.fault(unread[0], "is not a number, so the column is read as categories."))
        )
    return None if len(unread) else _finite(numbers)


def _finite(numbers: pl.Series) -> pl.Series:
    return _without(numbers, ~numbers.is_finite())


def _without(cells: pl.Series, gaps: pl.Series) -> pl.Series:
    return pl.select(pl.when(~gaps).then(cells)).to_series()


def _one_row_each(rows: pl.DataFrame, table: Table, side: str) -> pl.DataFrame:
    """Rows of one id are merged as long as they do not contradict each other."""
    by_id, others = rows.group_by(ID, maintain_order=True), pl.exclude(ID).drop_nulls()
    variety = by_id.agg(others.n_unique())
    for counts in variety.drop(ID):
        if len(torn := (counts > 1).arg_true()):
            text = variety[ID][torn[0]]
            values = rows.filter(pl.col(ID) == text)[counts.name].drop_nulls()
            raise InputError(
                f"{table.name} has several rows for the {side} {quoted(text)}, whose "
                f"{quoted(counts.name)} is {listed(values.unique(maintain_order=True).to_list())}. "
                f"Keep one row for each {side}; several values in one cell are written a|b."
            )
    return by_id.agg(others.first())
