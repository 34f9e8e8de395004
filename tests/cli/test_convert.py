"""`driftrec convert`, and the reading options that every command shares."""

import io
import sys

import pytest

from driftrec.cli import main
from tests.data.reading.samples import stream
from tests.data.reading.test_formats import SAVED

EXPECTED = """user,item,time,rating
NA,null,2023-09-01T00:00:00Z,
007,café,2024-01-31T09:30:00Z,4.5
7,"a, b",2024-02-03T22:05:07Z,3.0
9223372036854775809,"12"" pan",2024-12-13T12:00:01Z,1.0
"""


@pytest.fixture
def convert(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, given=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream(given)))
        with pytest.raises(SystemExit) as stop:
            main(["convert", *arguments])
        return stop.value.code, *capsys.readouterr()

    return run


def test_every_way_of_saving_a_log_gives_the_same_output(convert):
    for way, content in SAVED.items():
        assert convert("-", given=content)[:2] == (0, EXPECTED), way


@pytest.mark.parametrize("kind", ["csv", "tsv", "csv.gz", "parquet", "json", "jsonl", "xlsx"])
def test_what_it_writes_reads_back_the_same(kind, convert):
    assert convert("-", "-o", f"log.{kind}", given=SAVED["clean"]) == (0, "", "")
    assert convert(f"log.{kind}") == (0, EXPECTED, "")


def test_options_reach_the_reader_and_notices_go_to_standard_error(convert):
    content = "01/02/2024;é;x;4;2\n01/02/2024;;x;4;2".encode("cp1252")
    options = "--time-col 1 --item-col 2 --user-col 3 --count-col 4 --rating-col 5"
    options += " --time-format month-first --encoding cp1252"
    code, out, err = convert("-", *options.split(), given=content)
    assert (code, out) == (0, "user,item,time,rating,count\nx,é,2024-01-02T00:00:00Z,2.0,4.0\n")
    assert "time from column 1 (month-first)" in err
    assert "1 with no item" in err


def test_bad_input_exits_2_and_writes_nothing(convert, tmp_path):
    (tmp_path / "log.csv").write_text(content := "user,item,time\na,x,01/02/2024")
    for target, message in (("out.csv", "--time-format"), ("log.csv", "also an input")):
        code, out, err = convert("log.csv", "-o", target)
        assert (code, out, err.count("\n")) == (2, "", 1)
        assert message in err
    assert [path.read_text() for path in tmp_path.iterdir()] == [content]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("first", "name"), [(1, "time"), (40001, "period_number"), (202401, "period_number")]
)
def test_period_numbers_read_back_as_period_numbers(first, name, kind, convert):
    rows = "".join(f"a,x,{first + n}\n" for n in range(3))
    given = f"user,item,week\n{rows}".encode()
    assert convert("-", "-o", f"log.{kind}", "--time-format", "period", given=given)[0] == 0
    assert convert(f"log.{kind}")[:2] == (0, f"user,item,{name}\n{rows}")
