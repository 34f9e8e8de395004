"""xlsx workbooks. Every cell is read as text, so that a sheet means what its CSV would."""

import io
import re
import zipfile

import fastexcel
import polars as pl

from driftrec.data.reading.files import Document, check_unpacked, read_member
from driftrec.data.reading.header import Wanted, table_of_cells
from driftrec.data.reading.table import Table, check_width, listed
from driftrec.errors import InputError, TooLargeError

_MOST_CELLS = 50_000_000
_WIDE_CELL, _CELL_ROW = rb"""r\s*=\s*["']([A-Za-z]{2,})\d""", rb"""r\s*=\s*["'][A-Za-z]*(\d{5,})"""
_TIME_OF_DAY = "1899-12-31 "
_BEYOND_A_CELL = r"^-?\d{16,}$"  # a spreadsheet keeps 15 digits of a number


def open_workbook(document: Document, wanted: Wanted) -> Table:
    """The sheet that the path names, or else the one that has the wanted columns."""
    _check_extent(document)
    try:
        book = fastexcel.read_excel(document.data)
        names = [name for name in book.sheet_names if document.part in ("", name)]
        if not names:
            raise InputError(f"{document.name} has only the sheets {listed(book.sheet_names)}.")
        grids = {name: _cells(book, name) for name in names}
    except fastexcel.FastExcelError as error:
        raise InputError(f"{document.name} is not a readable workbook ({error}).") from error
    sheets = {
        name: table_of_cells(f"{document.name}/{name}" if names[1:] else document.name, g, wanted)
        for name, g in grids.items()
        if not g.is_empty()
    }
    if not sheets:
        raise InputError(f"{document.name} is empty.")
    most = max(header.named for _, header in sheets.values())
    fitting = [name for name, (_, header) in sheets.items() if header.named == most]
    if len(fitting) > 1:
        raise InputError(
            f"{document.name} has the sheets {listed(fitting)}. Name the ones to read, as in "
            f"{document.name}/{fitting[0]}."
        )
    return sheets[fitting[0]][0]


def _cells(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if not sheet.width or not sheet.height:
        return pl.DataFrame()
    batch, faults = sheet.to_arrow_with_errors()
    cells = pl.DataFrame(batch).select(pl.all().cast(pl.String).str.strip_prefix(_TIME_OF_DAY))
    columns = cells.get_columns()
    broken: dict[int, list[int]] = {}
    for fault in faults.errors if faults else ():
        broken.setdefault(fault.offset_position[1], []).append(fault.offset_position[0])
    for place, rows in broken.items():
        columns[place] = columns[place].scatter(rows, "#VALUE!")
    long = [column.str.contains(_BEYOND_A_CELL) for column in columns]
    if any(marks.any() for marks in long):
        # Only a number can be read as true or false, which tells it from a text of digits.
        numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="boolean").to_polars()
        for place, marks in enumerate(long):
            if len(rounded := (marks & numbers[:, place].is_not_null()).arg_true()):
                texts = [f"{float(text):.14e}" for text in columns[place].gather(rounded)]
                columns[place] = columns[place].scatter(rounded, texts)
    return pl.DataFrame(columns)


def _check_extent(document: Document) -> None:
    """The parser lays a sheet out in full, so one cell in a far corner could exhaust memory."""
    archive = zipfile.ZipFile(io.BytesIO(document.data))
    check_unpacked(document.name, sum(m.file_size for m in archive.infolist()), document.size)
    for member in archive.infolist():
        text = read_member(archive, member, document)
        if b"sheetData" not in text:
            continue
        letters = max(set(re.findall(_WIDE_CELL, text)), key=lambda c: (len(c), c), default=b"Z")
        width = sum((c - 64) * 26**power for power, c in enumerate(letters.upper()[:8][::-1]))
        check_width(document.name, width)
        far = re.findall(_CELL_ROW, text) if width > 26 else re.findall(rb'[A-Z](\d{8,})"', text)
        if width * max((int(row[:12]) for row in far), default=1) > _MOST_CELLS:
            raise TooLargeError(
                f"A sheet of {document.name} spans more than the limit of {_MOST_CELLS:,} cells. "
                "Delete any stray cell far from the table, or save it as CSV."
            )
