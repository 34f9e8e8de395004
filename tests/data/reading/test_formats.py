"""The same log, saved in many ways, reads the same."""

import csv
import gzip
import io
import json
import tarfile
import unicodedata
import zipfile
from datetime import date, datetime, time

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

from driftrec.data.reading import read_events
from driftrec.errors import InputError
from tests.data.reading.samples import HEADER, ROWS, cells, read, rows, stream, text

CLEAN = text()
LINES = CLEAN.splitlines(keepends=True)
RECORDS = [dict(zip(HEADER, (u, i, t.isoformat(), r), strict=True)) for u, i, t, r in ROWS]
FRAME = pl.DataFrame(ROWS, HEADER, orient="row")
OFFSET = FRAME.to_pandas().assign(time=lambda frame: frame["time"].dt.tz_convert("+05:30"))


def zipped(**members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(name, content):
    out, member = io.BytesIO(), tarfile.TarInfo(name)
    member.size = len(content)
    with tarfile.open(fileobj=out, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


def workbook(**sheets):
    out = io.BytesIO()
    options = {"default_date_format": "yyyy-mm-dd hh:mm:ss", "remove_timezone": True}
    with xlsxwriter.Workbook(out, options | {"nan_inf_to_errors": True}) as book:
        for name, table in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(table):
                sheet.write_row(number, 0, row)
    return out.getvalue()


def parquet(frame):
    out = io.BytesIO()
    frame.write_parquet(out)
    return out.getvalue()


def joined(separator):
    return "".join(separator.join(row) + "\n" for row in [HEADER, *cells()])


SAVED = {
    "clean": CLEAN,
    **{f"separated by {mark!r}": text(delimiter=mark) for mark in "\t;| "},
    "colons": joined("::"),
    "tabs never quoted": joined("\t"),
    "crlf": text(lineterminator="\r\n"),
    "cr": text(lineterminator="\r"),
    "mixed line ends": LINES[0].replace("\n", "\r\n") + "".join(LINES[1:]),
    "no last line end": CLEAN.rstrip(),
    "bom": "\ufeff" + CLEAN,
    "bom and quotes": "\ufeff" + text(quoting=csv.QUOTE_ALL),
    "space after separators": text(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "stray spaces": text([[f" {cell}\xa0" for cell in row] for row in cells()]),
    "stray quote": CLEAN.replace('"12"" pan"', '12" pan'),
    "title": "Orders of 2024\n\n" + CLEAN,
    "export details": "Customer:,ACME\nExported:,2024-12-31 10:00\n,,,\n" + CLEAN,
    "group names": "Customer,Product,,\n" + CLEAN,
    "sep line": "sep=;\n" + text(delimiter=";"),
    "empty rows": "\n" + LINES[0] + "\n" + LINES[1] + "   \n,,,\n" + "".join(LINES[2:]) + "\n\n",
    "units": LINES[0] + "id,id,(UTC),stars\n" + "".join(LINES[1:]),
    "totals": CLEAN + "Total,,,8.5\n",
    "header again": "".join([*LINES[:3], LINES[0], *LINES[3:]]),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "separator after the rows only": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "short rows": CLEAN.replace(",\n", "\n"),
    "decimal comma": text(delimiter=";").replace("4.5", "4,5"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "upper case": text(header=["USER_ID ", "Item ID", "TimeStamp", "RATING"]),
    "reversed": text([row[::-1] for row in cells()], HEADER[::-1]),
    "other column": text([[*row, "a\nb"] for row in cells()], [*HEADER, "^note.*$"]),
    "no header": text(header=None),
    "recbole": text(
        cells(lambda t: t.timestamp()),
        ["user_id:token", "item_id:token", "timestamp:float", "rating:float"],
        delimiter="\t",
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(**{"export/log.csv": CLEAN, "__MACOSX/._log.csv": "", "README.txt": "Hello"}),
    "tar": tarred("log.csv", CLEAN.encode()),
    "parquet": parquet(FRAME),
    "parquet of pandas": OFFSET.to_parquet(),
    "json": json.dumps(RECORDS, indent=1),
    "json envelope": json.dumps({"total": 4, "events": RECORDS}),
    "json columns": json.dumps({name: [r[name] for r in RECORDS] for name in HEADER}),
    "json of pandas": pd.DataFrame(RECORDS).to_json(),
    "json nested": json.dumps([{**r, "user": {"id": r["user"]}} for r in RECORDS]),
    "json lines": "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "json lines, gzip": gzip.compress("\n".join(map(json.dumps, RECORDS)).encode()),
    "xlsx": workbook(Log=[HEADER, *ROWS]),
    "xlsx with a title and notes": workbook(
        Notes=[["Made by", "the shop"]], Empty=[], Log=[["Orders"], [], HEADER, *ROWS, ["Total"]]
    ),
}
FRAMES = {
    "polars": FRAME,
    "lazy": FRAME.lazy(),
    "categories": FRAME.cast({"user": pl.Categorical, "item": pl.Categorical}),
    "other zone": FRAME.with_columns(pl.col("time").dt.convert_time_zone("Asia/Tokyo")),
    "arrow": FRAME.to_arrow(),
    "arrow with an offset": pa.table(OFFSET),
    "pandas with an offset": OFFSET,
    "pandas": FRAME.to_pandas(),
    "pandas objects": FRAME.to_pandas().astype(object),
    "pandas index": FRAME.to_pandas().set_index("time"),
    "pandas without names": pd.DataFrame(cells()),
    "columns": FRAME.to_dict(as_series=False),
    "arrays": {column.name: column.to_numpy() for column in FRAME[:, :3]} | {"rating": FRAME[:, 3]},
    "records": FRAME.to_dicts(),
    "several": [FRAME[:1], FRAME[1:3].to_pandas(), stream(text(cells()[3:]))],
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(way, tmp_path, either_length):
    path = tmp_path / "[my] log *.data"
    path.write_bytes(stream(SAVED[way]).getvalue())
    assert rows(read_events(path)) == ROWS


@pytest.mark.parametrize("way", FRAMES)
def test_a_table_in_memory_reads_the_same(way):
    assert rows(read_events(FRAMES[way])) == ROWS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_must_be_named(encoding):
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN.encode(encoding))
    assert rows(read(CLEAN.encode(encoding), encoding=encoding)) == ROWS


def test_other_bytes_far_down_a_file_are_noticed():
    with pytest.raises(InputError, match="--encoding"):
        read((LINES[0] + LINES[2] * 40_000 + LINES[1]).encode("cp1252"))


def test_a_row_with_too_many_cells_is_an_error_even_in_an_unused_column(either_length):
    content = "user,note,item,time,end\n" + "a,x,1,2,y\n" * 300 + "b,5,6,7,8,y\n"
    with pytest.raises(InputError, match="row 302: there are 6 cells for 5 columns"):
        read(content)


def test_an_open_quote_does_not_swallow_rows():
    with pytest.raises(InputError, match="row 3: a quote is left open"):
        read('user,item,time\na,x,1\nb,"y,2\nc,z,3\n')
    titles = 'user\titem\ttime\ttitle\na\tx\t1\t"Heroes\nb\ty\t2\tok\nc\tz\t3\t12"\n'
    assert len(read(titles)) == 3


def test_several_files_may_differ_in_their_columns():
    log = read_events([stream("user,item,time,qty\na,x,1,3\n"), stream("T;SKU;UID;stars\n2;y;a;5")])
    assert rows(log) == [("a", "x", 1, None, 3.0), ("a", "y", 2, 5.0, 1.0)]


@pytest.mark.parametrize(
    "content", [zipped(a=CLEAN, b=LINES[0] + LINES[1]), workbook(a=[HEADER], b=[HEADER, ROWS[0]])]
)
def test_a_path_goes_on_to_name_a_member_or_a_sheet(content, tmp_path):
    (tmp_path / "all").write_bytes(content)
    with pytest.raises(InputError, match=r"'a', 'b'\. Name the .*all/a"):
        read_events(tmp_path / "all")
    assert rows(read_events(tmp_path / "all" / "b")) == ROWS[:1]


def test_a_recbole_log_brings_its_attributes(tmp_path):
    (tmp_path / "s.inter").write_text("user_id:token\titem_id:token\ttimestamp:float\n1\t2\t3\n")
    (tmp_path / "s.user").write_text("user_id:token\tjob:token\tage:float\n1\t7\t30\n")
    (tmp_path / "s.item").write_text("item_id:token\ttitle:token_seq\tclass:token_seq\n2\tA B\tc d")
    log = read_events(tmp_path)
    assert log.user_attributes.rows(["1"]).to_dicts() == [{"job": "7", "age": 30.0}]
    assert log.item_attributes.rows(["2"]).to_dicts() == [{"title": "A B", "class": ["c", "d"]}]


def test_the_cells_of_a_sheet():
    header = ["user", "item", "date", "time"]
    log = read(workbook(s=[header, [17850, "007", date(2024, 1, 31), time(9, 30)]]))
    assert rows(log) == [("17850", "007", ROWS[0][2])]
    with pytest.raises(InputError, match=r"row 2, column 'user'.* float"):
        read(workbook(s=[HEADER, [1234567890123456789, "x", datetime(2024, 1, 1), 1]]))
    with pytest.raises(InputError, match=r"row 4, column 'rating': '#VALUE!'"):
        read(workbook(s=[[], [None, *HEADER], [None, *ROWS[0]], [None, *ROWS[0][:3], np.nan]]))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("no/such.csv", "no file at no/such.csv"),
        ("", "no file"),
        (stream(""), "is empty"),
        (stream(LINES[0]), "has no events"),
        (stream('[{"user": 1,]'), "not valid JSON"),
        (stream('{"user": 1}\n{"user"}'), "row 2, is not valid JSON"),
        (stream(gzip.compress(CLEAN.encode())[:-12]), "Cannot read"),
        (stream(parquet(FRAME)[:-12]), "Cannot read"),
        (stream(b"\xd0\xcf\x11\xe0 and so on"), "Excel workbook"),
        ({"user": [1], "item": [1, 2], "time": [1]}, "columns of 1 and of 2 rows"),
        (5, "Give a path"),
    ],
)
def test_a_bad_source_is_one_clear_error(source, message):
    with pytest.raises(InputError, match=message):
        read_events(source)
