"""The options that write a report and results, the studies, and `reproduce`."""

import json
from pathlib import Path

import polars as pl
import pytest

import driftrec as dr
from driftrec.evaluation import demo, report
from tests.conformance import logs


@pytest.fixture(autouse=True)
def plain_page(monkeypatch):
    """Drawing is slow, and has tests of its own."""
    monkeypatch.setattr(report, "page", lambda result: " ".join(result.tables))


def names(folder):
    return {path.name for path in Path(folder).iterdir()}


def test_a_report_brings_the_sparsity_study_unless_told_not_to(run):
    assert len(run("evaluate log.csv --model toy --report r.html").table) == 1
    assert "sparsity" in Path("r.html").read_text()
    assert run("evaluate log.csv --model toy --report r.html --no-sparsity").code == 0
    assert "sparsity" not in Path("r.html").read_text()
    assert run("evaluate log.csv --model item-mean --protocol random --report r.html").code == 0
    assert "calibration" in Path("r.html").read_text()


def test_periods_with_both_studies(run):
    line = "evaluate log.csv --model toy --protocol periods --period 2w --horizon 1w --cold 3"
    done = run(f"{line} --shares 0.5,0.75 --keep kept --table sparsity")
    assert set(done.table["share"]) == {"1.0", "0.75", "0.5"}
    assert "at most 3 items" in done.err
    assert len(names("kept")) == 3 * 4
    assert "Sparsity" in run(f"{line} --sparsity", terminal=True).out


def test_results_are_csv_and_json_and_replace_only_earlier_results(run):
    logs.shop().with_columns(user="=" + pl.col("user")).write_csv("odd.csv")
    assert run("evaluate odd.csv --model toy --sparsity --results out").code == 0
    tables = json.loads(Path("out/results.json").read_text())["tables"]
    assert names("out") == {"results.json", *(f"{name}.csv" for name in tables)}
    assert tables["users"][0]["user"].startswith("=u")
    assert pl.read_csv("out/users.csv")["user"][0].startswith("'=u")
    Path("out/notes.txt").write_text("mine")
    assert run("evaluate odd.csv --model toy --results out").code == 0
    assert not Path("out/sparsity.csv").exists()
    assert Path("out/notes.txt").read_text() == "mine"
    assert "also an input" in run("evaluate log.csv --users out/users.csv --results out").err


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("evaluate log.csv --report log.csv", "end its name with .html"),
        ("evaluate log.csv --report missing/r.html", "missing or read-only"),
        ("evaluate log.csv --results .", "holds other tables"),
        ("evaluate log.csv --results log.csv", "is a file"),
        ("evaluate log.csv --results missing/out", "missing or read-only"),
        ("evaluate log.csv --table sparsity", "no table 'sparsity'"),
        ("evaluate log.csv --shares 80", "shares above 0 and up to 1"),
        ("evaluate log.csv --shares 0.5 --no-sparsity", "either --shares or --no-sparsity"),
        ("evaluate log.csv --period 1w", "has no option 'period'"),
        ("evaluate log.csv --protocol stream --sparsity", "has no option 'sparsity'"),
        ("demo --report demo.pdf", "end its name with .html"),
        ("reproduce rt --data . --table slices", "no table 'slices'"),
        ("reproduce rt --data .", "does not hold ml-100k or ml-1m or epinions"),
    ],
)
def test_refusals_come_first_and_write_nothing(run, line, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = run(line)
    assert (done.code, done.out) == (2, "")
    assert words in done.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_demo_writes_a_report(run, monkeypatch):
    monkeypatch.setattr(demo, "find_spec", lambda name: None)
    monkeypatch.setattr(demo, "simulate", lambda **options: dr.simulate(2000, **options))
    assert "Wrote the report to demo.html" in run("demo --report demo.html").err
    assert "sparsity" in Path("demo.html").read_text()


def test_reproduce_keeps_its_fits_in_the_cache(run, monkeypatch):
    monkeypatch.setenv("DRIFTREC_CACHE", "cache")
    Path("ml-100k").mkdir()
    numbered = logs.rated(logs.shop()).select(
        pl.col("user", "item").str.slice(1),
        pl.col("rating").cast(int),
        pl.col("time").dt.epoch("s"),
    )
    numbered.write_csv("ml-100k/u.data", separator="\t", include_header=False)
    line = "reproduce rt --data . --model item-mean --set smoothing=2"
    assert set(run(line).table["outcome"]) == {"not testable here"}
    assert len(names("cache/results")) == 3
    assert run(f"{line} --table settings").table["settings"].item() == "smoothing=2.0"
    assert "Claims" in run(line, terminal=True).out
