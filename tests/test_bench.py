"""`make bench` at the tiny size: it runs, and leaves no feature out. No time is asserted."""

import re
from unittest.mock import MagicMock

import pytest

pytest.importorskip("fastapi")
pytest.importorskip("torch")

import driftrec as dr
from benchmarks.common import peak_memory
from benchmarks.suite import __main__ as suite
from benchmarks.suite import commands, models, report
from benchmarks.suite.timing import Figure
from driftrec.cli import app, main
from driftrec.models.registry import model_names
from driftrec.serving.web.app import application
from tests.conformance.quick import SETTINGS


def run_here(process):
    """Stands in for a command's own process, whose start would take most of this test's time."""
    if process.words[:2] == ["-m", "driftrec"] and process.words[2] != "demo":
        with pytest.raises(SystemExit, match=r"^0$"):
            main(process.words[2:])


def test_every_feature_is_timed(monkeypatch):
    tables = {}

    def keep(rows, title):
        tables[title.strip("\n# ")] = {re.split(r"[,:?]| \(", row["job"])[0] for row in rows}

    monkeypatch.setattr(suite, "print_table", keep)
    monkeypatch.setattr(suite, "apart", lambda job, *given: (job(*given), peak_memory()))
    monkeypatch.setattr(commands.Process, "__call__", run_here)
    monkeypatch.setattr(models, "CAPS", SETTINGS)
    suite.main(["--size", "tiny", "--once", "--no-peers"])
    timed = {part: tables[title] for part, title in suite.PARTS.items()}

    assert timed["models"] == set(model_names())
    assert timed["races"] == set(models.RACES)
    methods = {name for name, value in vars(dr.Model).items() if callable(value) and name[0] != "_"}
    assert timed["python"] >= methods | {"load", "read_events", "inspect", "evaluate"}
    offered = {command.callback.__name__ for command in app.registered_commands}
    assert offered - timed["start"] - timed["command"] - timed["http"] == {"reproduce"}
    for path, verbs in application(MagicMock(), MagicMock()).openapi()["paths"].items():
        assert timed["http"] >= {f"{verb.upper()} {re.sub('{.*}', 'ID', path)}" for verb in verbs}


def test_a_command_reports_its_peak_or_its_failure():
    process = commands.Process("-c", "import driftrec")
    process()
    assert process.peak > 1e6
    with pytest.raises(RuntimeError, match="No module named"):
        commands.Process("-c", "import driftrec.nothing")()


def test_gaps_come_worst_first_and_leave_out_goals_that_are_met():
    def figures(job, usual, large, peak=0):
        sizes = ("usual", 1000, usual, 0), ("ten-times", 10_000, large, peak)
        return [Figure(job, size, events, True, *rest) for size, events, *rest in sizes]

    ours = figures("met", 1, 10) + figures("grows", 1, 24) + figures("loses", 1, 10)
    ours += figures("hungry", 1, 10, peak=9000 * 900) + figures("refused", 1, None)
    theirs = figures("met", 2, 30) + figures("loses", 0.5, 20)
    gaps = report.worst_gaps({"part": report.lines(ours, {"implicit": theirs})})
    expected = {"refused": float("inf"), "loses": 4, "hungry": 3, "grows": 2}
    assert [(gap.job.removeprefix("part: "), gap.times) for gap in gaps] == list(expected.items())
