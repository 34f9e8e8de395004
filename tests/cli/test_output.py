"""Tables out. Users' text stays text."""

import csv
import sys

import fastexcel
import polars as pl
import pytest

from driftrec.cli import output
from driftrec.cli.output import check_output, plain, show_table, write_table
from driftrec.errors import InputError, TooLargeError

FORMULAS = ["=1+1", "@SUM(A1)", "+1+1", "-2-3", " =A1", "\t=A1", "-cmd|' /C x'!A0", "＝1"]
ORDINARY = ["-12", "@ann", "+4412345", "-1.5e+20", "-a_b-c", "@ann.lee", "a=b", "007"]
MARKUP = ["{=1+1}", "<r>x</r>", "https://example.org", "[red]x[/red] :smile:"]
TEXTS = pl.DataFrame({"=id": FORMULAS + ORDINARY + MARKUP})


def test_csv_escapes_only_what_a_spreadsheet_would_run(tmp_path, capsys, caplog):
    write_table(TEXTS, tmp_path / "t.csv")
    write_table(TEXTS)
    for content in ((tmp_path / "t.csv").read_text("utf-8"), capsys.readouterr().out):
        cells = [cell for (cell,) in csv.reader(content.splitlines())]
        assert cells == [f"'{cell}" for cell in ["=id", *FORMULAS]] + ORDINARY + MARKUP
    assert "before 9 cells" in caplog.text


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("t.PARQUET", pl.read_parquet),
        ("t.json", pl.read_json),
        ("t.jsonl", pl.read_ndjson),
        ("t.xlsx", lambda path: fastexcel.read_excel(path).load_sheet(0).to_polars()),
    ],
)
def test_other_formats_are_verbatim(name, read, tmp_path, caplog):
    write_table(TEXTS, tmp_path / name)
    assert read(tmp_path / name).equals(TEXTS)
    assert not caplog.text


def test_lists_and_long_tables_in_csv(monkeypatch, capsys):
    monkeypatch.setattr(output, "_ROWS_PER_WRITE", 2)
    write_table(pl.DataFrame({"n": [1, 2, 3], "tags": [["a", "b"], None, ["=1"]]}))
    write_table(pl.DataFrame({"n": []}), "-")
    assert capsys.readouterr().out == "n,tags\n1,a|b\n2,\n3,'=1\nn\n"


def test_a_terminal_gets_no_control_codes_or_markup(monkeypatch, capsys):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "dumb")
    write_table(pl.DataFrame({"[b]": [MARKUP[-1], "\x1b[2J\x9b\u202e"]}), title="[i]\a")
    shown = capsys.readouterr().out
    for text in ("[b]", MARKUP[-1], r"\x1b[2J\x9b\u202e", r"[i]\x07"):
        assert text in shown
    assert plain("坂本 é") == "坂本 é"


def test_floats_of_a_column_share_their_decimals(capsys):
    show_table(pl.DataFrame({"a": [0.5, 0.12345], "b": [4.0, 1200.0], "c": [4.5, None]}))
    assert capsys.readouterr().out.split()[4:] == ["0.500", "4", "4.5", "0.123", "1,200"]


def test_a_bad_path_is_refused_before_any_work(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    check_output(None)
    check_output(tmp_path / "t.csv.gz")
    for name, message in [("t.doc", "format"), ("no/t.csv", "missing"), ("folder.csv", "folder")]:
        with pytest.raises(InputError, match=message):
            check_output(tmp_path / name)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "t.xlsx").write_text("old")
    for frame in (pl.DataFrame({"a": ["x" * 40_000]}), pl.select(pl.int_range(2**20))):
        with pytest.raises(TooLargeError):
            write_table(frame, tmp_path / "t.xlsx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
