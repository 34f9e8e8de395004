"""Where an evaluation goes: to the terminal or one table, to a page, and to a folder of results."""

from __future__ import annotations

import json
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from driftrec.cli import arguments as given
from driftrec.cli import display
from driftrec.cli.output import write_table
from driftrec.data.atomic import replacing
from driftrec.errors import InputError
from driftrec.progress import notice

if TYPE_CHECKING:
    from driftrec.evaluation.result import Evaluation

Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Write a page with the verdict and charts.")
]
Results = Annotated[
    Path | None, Option(metavar="DIR", help="Write each table here as CSV, and all as JSON.")
]

_INDEX = "results.json"


@dataclass(frozen=True)
class Outputs:
    table: str | None = None
    output: Path | None = None
    report: Path | None = None
    results: Path | None = None

    def check(self, tables: Collection[str], *inputs: str | Path | None) -> None:
        """Find out before the work starts whether everything can be written."""
        given.check_table_output(self.output, *inputs)
        display.table_name(tables, self.table)
        if self.report:
            if self.report.suffix.lower() not in (".html", ".htm"):
                raise InputError(f"A report is a page, so end its name with .html: {self.report}.")
            given.refuse_overwriting(self.report, *inputs)
            _check_writable(self.report)
        if self.results:
            for file in _earlier_results(self.results):
                given.refuse_overwriting(file, *inputs)
            _check_writable(self.results / _INDEX if self.results.is_dir() else self.results)

    def deliver(self, result: Evaluation) -> None:
        """Files come first, so that a pipe that closes early loses none."""
        self.write_files(result)
        if display.for_people(self.table, self.output):
            display.show_evaluation(result)
        else:
            notice(result.verdict)
            notice(result.design)
            write_table(display.chosen(result.tables, self.table), self.output)

    def write_files(self, result: Evaluation) -> None:
        if self.results:
            _write_results(result, self.results)
            notice(f"Wrote {len(result.tables)} tables and {_INDEX} to {self.results}.")
        if self.report:
            result.write_report(self.report)
            notice(f"Wrote the report to {self.report}.")


def _check_writable(path: Path) -> None:
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(
            f"Cannot write {path}: it is a folder, or its own is missing or read-only."
        )


def _write_results(result: Evaluation, folder: Path) -> None:
    """The index is written first, so that a folder that is left half written can be used again."""
    files = {folder / f"{name}.csv": table for name, table in result.tables.items()}
    for stale in set(_earlier_results(folder)) - {folder / _INDEX}:
        stale.unlink()
    folder.mkdir(exist_ok=True)
    with replacing(folder / _INDEX) as scratch:
        scratch.write_text(result.to_json(), "utf-8")
    for file, table in files.items():
        write_table(table, file)


def _earlier_results(folder: Path) -> list[Path]:
    """The files that a run may replace. A table such as users.csv must not land on the user's."""
    if not os.path.lexists(folder):
        return []
    if not folder.is_dir():
        raise InputError(f"--results takes a folder, and {folder} is a file.")
    files = list(folder.iterdir())
    try:
        index = json.loads((folder / _INDEX).read_bytes())
        ours = {_INDEX, *(f"{name}.csv" for name in index["tables"] if index["driftrec"])}
    except (OSError, ValueError, LookupError, TypeError):
        ours = set()
    others = (f.name for f in files if f.suffix.lower() == ".csv" or f.name.lower() == _INDEX)
    if in_the_way := sorted(set(others) - ours):
        raise InputError(
            f"{folder} holds other tables, such as {in_the_way[0]}. "
            "Give --results a new folder, or one that only it has written tables to."
        )
    return [file for file in files if file.name in ours]
