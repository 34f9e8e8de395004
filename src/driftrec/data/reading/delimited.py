"""Delimited text. What Polars refuses goes to Arrow, and then to `csv`, which can name the row."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import polars as pl

from driftrec.data.reading.files import Document
from driftrec.data.reading.header import Header, Wanted, find_header
from driftrec.data.reading.table import HEAD_ROWS, Guess, Table, quoted
from driftrec.errors import InputError, TooLargeError
from driftrec.kernels.memory import require_memory

_COLONS = "\x1f"  # stands in for "::", because both parsers want one character
_SEPARATORS = ("\t", _COLONS, ";", "|", ",", " ")
_LONGEST_LINE = 1 << 20
_BATCH_CELLS = 20_000
_CELL_BYTES = 16
_WORTH_A_GUESS = 1_000_000
_MOST_HELD = 2**31


def as_utf8(document: Document, wanted: Wanted) -> Document:
    """The same text in UTF-8, without a byte-order mark if it had to be converted."""
    encoding = wanted.encoding
    if not encoding and wanted.earlier_encoding and not _is_utf8(document.data, whole=True):
        encoding = wanted.earlier_encoding
    if encoding and codecs.lookup(encoding).name not in ("utf-8", "utf-8-sig"):
        try:
            return document.holding(document.data.decode(encoding).lstrip("\ufeff").encode())
        except UnicodeError as error:
            raise InputError(f"{document.name} is not {encoding}. Check --encoding.") from error
    if not _is_utf8(document.head, whole=False):
        raise not_utf8(document.name)
    return document


def not_utf8(name: str) -> InputError:
    return InputError(
        f"{name} is not UTF-8 text. If it is text, name its encoding with --encoding, such as "
        "cp1252 or utf-16."
    )


def open_delimited(document: Document, wanted: Wanted) -> Table:
    _check_lines(document)
    text = document.head.decode("utf-8-sig", "ignore")
    if len(document.head) < document.size:
        text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
    # A separator that does not occur gives one column, and the first stands for all of those.
    occurring = text.replace("::", _COLONS)
    marks = [_SEPARATORS[0], *(mark for mark in _SEPARATORS[1:] if mark in occurring)]
    layouts = (_Layout.of(document.name, text, mark, wanted) for mark in marks)
    layout = max(layouts, key=lambda layout: layout.merit)
    if layout.separator == _COLONS:
        document = document.holding(document.data.replace(b"::", _COLONS.encode()))
    header = layout.header
    body = _Body(document, layout)
    head = _frame(layout.rows[header.start :], header.names, header.names)
    table = Table(document.name, head, body.load, header.headed, header.start + 1)
    table.decimal_comma = layout.separator == ";"
    table.parse = body.parse if document.size > _WORTH_A_GUESS else None
    return table


def _check_lines(document: Document) -> None:
    """Look for a line end in every megabyte. The first few bytes of each nearly always hold one."""
    with document.open() as file:
        for start in range(0, document.size - _LONGEST_LINE, _LONGEST_LINE):
            file.seek(start)
            pieces = (file.read(size) for size in (512, _LONGEST_LINE - 512))
            if not any(b"\n" in piece or b"\r" in piece for piece in pieces):
                raise TooLargeError(f"{document.name} has a line longer than the limit of 1 MB.")


@dataclass
class _Layout:
    """The top of a file as it reads with one separator."""

    separator: str
    rows: list[list[str]]
    header: Header
    lines_above: int
    regular: bool
    """Whether Polars will split the text as `csv` does."""

    @classmethod
    def of(cls, name: str, text: str, separator: str, wanted: Wanted) -> "_Layout":
        text = text.replace("::", _COLONS) if separator == _COLONS else text
        reader = csv.reader(io.StringIO(text, ""), delimiter=separator, skipinitialspace=True)
        rows, ends = [], [0]
        with suppress(csv.Error):  # the body's parser will say where
            for row in islice(reader, HEAD_ROWS):
                rows.append(row)
                ends.append(reader.line_num)
        if not rows and text:
            rows = [[text[:100]]]
        try:
            header = find_header(name, rows, wanted)
        except TooLargeError:
            if separator != " ":  # a long text is no wide table
                raise
            header = Header(0, [], False)
        odd = separator == " " or f'{separator} "' in text or re.search("\r(?!\n)", text)
        return cls(separator, rows, header, ends[min(header.start, len(ends) - 1)], not odd)

    @property
    def merit(self) -> tuple[int, bool, bool, float]:
        """The right separator finds the wanted names, and gives the rows one width."""
        widths = Counter(len(row) for row in self.rows[self.header.start - self.header.headed :])
        del widths[0]
        width, rows = widths.most_common(1)[0] if widths else (0, 0)
        share = rows / widths.total() if width > 1 else 0
        return self.header.named, share > 0.5 and self.separator != " ", share > 0.5, share


@dataclass
class _Body:
    document: Document
    layout: _Layout

    def load(self, names: Sequence[str]) -> pl.DataFrame:
        frame = self.parse(dict.fromkeys(names, pl.String()))
        if frame is None and _WORTH_A_GUESS < self.document.size < _MOST_HELD:
            frame = self._by_arrow(names)
        return self._by_csv(names) if frame is None else frame

    def parse(self, guesses: Mapping[str, Guess]) -> pl.DataFrame | None:
        self._check_size(len(guesses))
        if self.layout.regular:
            with suppress(pl.exceptions.PolarsError, OSError, ValueError):
                return self._by_polars(guesses)
        return None

    @cached_property
    def _quote(self) -> str | None:
        """None for a file that is never quoted, where a stray quote would swallow rows.

        Such a file has a cell that is no well-formed quotation, and every line has the full width.
        """
        mark, header = self.layout.separator, self.layout.header
        with self.document.open() as file:
            blocks = iter(partial(file.read, 1 << 18), b"")
            if mark in ",; " or not any(b'"' in block for block in blocks):
                return '"'
        with self.document.open() as file:
            lines = pl.read_lines(file).to_series().slice(self.layout.lines_above)
        lines, sep = lines.filter(lines != ""), f"\\x{ord(mark):02x}"
        cell = f'("([^"]|"")*"|[^"{sep}][^{sep}]*|)'
        stray = not lines.str.contains(f"^{cell}({sep}{cell})*$").all()
        full = (lines.str.count_matches(sep) == len(header.names) - 1).all()
        few = 2 * lines.str.contains('"').sum() <= len(lines) + 1
        return None if stray and full and few else '"'

    def _check_size(self, columns: int) -> None:
        rows_per_byte = self.document.head.count(b"\n") / max(len(self.document.head), 1)
        cells = columns * rows_per_byte * self.document.size
        remedy = "Split it, or keep only the rows that you need."
        require_memory(2 * _CELL_BYTES * cells, f"Reading {self.document.name}", remedy)

    def _by_polars(self, guesses: Mapping[str, Guess]) -> pl.DataFrame:
        types = {name: guess for name, guess in guesses.items() if isinstance(guess, pl.DataType)}
        columns = [name if name in types else guess for name, guess in guesses.items()]
        with self.document.open() as file:
            rows = pl.scan_csv(
                file,
                has_header=False,
                separator=self.layout.separator,
                skip_lines=self.layout.lines_above,
                schema={name: types.get(name, pl.String()) for name in self.layout.header.names},
                quote_char=self._quote,
                raise_if_empty=False,
            )
            # Told to skip columns, Polars would not notice a row with too many cells.
            every_column = pl.QueryOptFlags(projection_pushdown=False)
            return rows.select(columns).collect(engine="streaming", optimizations=every_column)

    def _by_arrow(self, names: Sequence[str]) -> pl.DataFrame | None:
        from driftrec.data.reading.loose_text import loose_cells  # slow to import

        document, layout = self.document, self.layout
        above = document.head.splitlines(keepends=True)[: layout.lines_above]
        start = sum(map(len, above)) or len(codecs.BOM_UTF8) * document.head.startswith(
            codecs.BOM_UTF8
        )
        text = memoryview(document.data)[start:]
        return loose_cells(text, layout.separator, self._quote, layout.header.names, names)

    def _by_csv(self, names: Sequence[str]) -> pl.DataFrame:
        every = self.layout.header.names
        rows = self._checked_rows()
        batches = iter(lambda: list(islice(rows, _BATCH_CELLS // len(every))), [])
        return pl.concat([_frame([], every, names), *(_frame(b, every, names) for b in batches)])

    def _checked_rows(self) -> Iterator[list[str]]:
        name, header = self.document.name, self.layout.header
        width, number = len(header.names), header.start
        with io.TextIOWrapper(self.document.open(), "utf-8-sig", newline="") as text:
            lines = islice(text, self.layout.lines_above, None)
            mark, quote = self.layout.separator, self._quote
            rows = csv.reader(
                lines, delimiter=mark, quotechar=quote, skipinitialspace=True, strict=True
            )
            try:
                for row in rows:
                    number += 1
                    if len(row) > width and (extra := "".join(row[width:]).strip()):
                        raise InputError(
                            f"{name}, row {number}: there are {len(row)} cells for {width} "
                            f"columns, with {quoted(extra)} left over. Put quotes around any "
                            "cell that holds the separator."
                        )
                    yield row
            except UnicodeDecodeError as error:
                raise not_utf8(name) from error
            except csv.Error as error:
                raise InputError(
                    f"{name}, row {number + 1}: a quote is left open or is followed by more text, "
                    f"or a cell is too long ({error}). Write a quote inside quotes twice."
                ) from error


def _frame(rows: list[list[str]], every: list[str], names: Sequence[str]) -> pl.DataFrame:
    places = {name: place for place, name in enumerate(every)}

    def cells(place: int) -> list[str | None]:
        return [row[place] or None if place < len(row) else None for row in rows]

    return pl.DataFrame([pl.Series(name, cells(places[name]), pl.String) for name in names])


def _is_utf8(data: bytes, *, whole: bool) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(data, whole)
    except UnicodeDecodeError:
        return False
    return data[:8].count(0) < 2  # UTF-16 without a mark passes for UTF-8 full of NULs
