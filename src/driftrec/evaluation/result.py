"""What every protocol returns."""

from dataclasses import dataclass

import polars as pl

from driftrec.errors import InputError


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

    def __getitem__(self, name: str) -> pl.DataFrame:
        if name not in self.tables:
            raise InputError(
                f"There is no table {name!r}. The tables are {', '.join(self.tables)}."
            )
        return self.tables[name]

    def __repr__(self) -> str:
        tables = [f"{name}\n{printed(self[name])}" for name in self.shown]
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
