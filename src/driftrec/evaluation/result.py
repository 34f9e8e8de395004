"""What every protocol returns."""

import json
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from driftrec import __version__
from driftrec.data.atomic import replacing
from driftrec.data.log import EventLog
from driftrec.errors import InputError

if TYPE_CHECKING:
    from driftrec.evaluation.inspection import Inspection


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A verdict, and the tables behind it. `result["summary"]` is one table."""

    protocol: str
    verdict: str
    """Which model wins, and whether that is significant."""
    design: str
    """What was learned from and what was tested, with every choice that the protocol made."""
    tables: dict[str, pl.DataFrame]
    """By name. `summary` has a row for each model, best first."""
    shown: tuple[str, ...] = ("summary",)
    """The tables that are short enough to print."""
    parts: dict[str, "Evaluation"] = field(default_factory=dict)
    """The experiments of a paper's rerun."""
    log: EventLog | None = None
    """What was evaluated on, from which a report tells how fast users drift."""
    inspection: "Inspection | None" = None
    """What a report tells of a log that stayed on a cluster."""

    def __getitem__(self, name: str) -> pl.DataFrame:
        if name not in self.tables:
            raise InputError(
                f"There is no table {name!r}. The tables are {', '.join(self.tables)}."
            )
        return self.tables[name]

    def brief(self, name: str) -> pl.DataFrame:
        """A table as it is printed. Of sparsity, that is the deciding metric at each share."""
        if name != "sparsity":
            return self[name]
        rows = self[name].filter(metric=self["summary"].columns[1].partition("@")[0])
        return rows.with_columns(pl.col("share").cast(str)).pivot(
            "share", index="model", values="value"
        )

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML page with the verdict, the tables and charts. It needs no other file."""
        from driftrec.evaluation.report import page  # slow to import

        with replacing(path) as scratch:
            scratch.write_text(page(self), "utf-8", errors="replace")

    def to_json(self) -> str:
        """The verdict, the design, and every table as a list of rows."""
        head = {"driftrec": __version__, "protocol": self.protocol, "verdict": self.verdict}
        # Polars writes the rows: a table can have millions.
        tables = (
            f"{json.dumps(name)}: {table.write_json()}" for name, table in self.tables.items()
        )
        opening = json.dumps(head | {"design": self.design}).removesuffix("}")
        return opening + ', "tables": {' + ", ".join(tables) + "}}"

    def __repr__(self) -> str:
        tables = [f"{name}\n{printed(self.brief(name))}" for name in self.shown]
        return "\n\n".join([self.verdict, self.design, *tables])


def printed(table: pl.DataFrame) -> str:
    """A table with all its rows and columns."""
    with pl.Config(
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=160,
        fmt_str_lengths=80,
        float_precision=4,
        tbl_hide_dataframe_shape=True,
        tbl_hide_column_data_types=True,
    ):
        return str(table)
