"""Tables as the page shows them: rounded, with each interval beside its figure."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from driftrec.evaluation.report.charts import Look

_NAMES = {
    "ndcg": "nDCG",
    "mrr": "MRR",
    "rmse": "RMSE",
    "mae": "MAE",
    "mse": "MSE",
    "fit_s": "Fit, s",
    "half_life": "Half-life, periods",
    "half_life_days": "Half-life, days",
    "p": "p",
    "p_holm": "p, Holm",
    "log_likelihood": "Log-likelihood",
}


class Bar(NamedTuple):
    """A figure and its interval, in percent of the way across their cell."""

    low: float
    at: float
    high: float


class Cell(NamedTuple):
    text: str
    kind: str
    """Its CSS classes."""
    aside: str = ""
    look: Look | None = None


class Row(NamedTuple):
    cells: list[Cell]
    bar: Bar | None
    look: Look | None


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    header: list[Cell]
    rows: list[Row]
    folded: bool

    @property
    def has_bars(self) -> bool:
        return any(row.bar for row in self.rows)


def named(column: str) -> str:
    """A column's name as people write it.

    >>> named("ndcg@10"), named("past_events")
    ('nDCG@10', 'Past events')
    """
    metric, at, k = column.partition("@")
    return _NAMES.get(metric, metric[:1].upper() + metric[1:].replace("_", " ")) + at + k


def table_of(
    title: str,
    note: str,
    frame: pl.DataFrame,
    looks: Mapping[str, Look],
    *,
    bars: bool = False,
    folded: bool = False,
) -> Table:
    """A column that `low` and `high` follow gets its interval, and with `bars` a picture of it."""
    if "low" in frame:
        figure = frame.columns[frame.columns.index("low") - 1]
        frame = frame.with_columns(_with_interval(figure).alias(figure)).drop("low", "high")
    frame = frame.select(column for column in frame if column.null_count() < len(column))
    pictures = _bars(frame[figure].struct.unnest()) if bars else [None] * len(frame)
    header = [Cell(named(c.name), "number" if _is_number(c.dtype) else "") for c in frame]
    rows = [
        Row([_cell(*pair, looks) for pair in row.items()], bar, looks.get(row.get("model", "")))
        for row, bar in zip(frame.iter_rows(named=True), pictures, strict=True)
    ]
    return Table(title, note, header, rows, folded)


def spread(frame: pl.DataFrame, over: str, figure: str = "value") -> pl.DataFrame:
    """A row for each model, with a figure and its interval for each value of the column `over`."""
    return frame.select("model", over, cell=_with_interval(figure)).pivot(over, index="model")


def _with_interval(figure: str) -> pl.Expr:
    ends = pl.col("low", "high").cast(pl.Float64)
    return pl.struct(pl.col(figure).alias("value"), ends)


def _is_number(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (pl.Struct, pl.Boolean)


def _bars(figures: pl.DataFrame) -> list[Bar | None]:
    figures = figures.select(pl.coalesce(end, "value") for end in ("low", "value", "high"))
    values = figures.to_numpy()
    places = 100 * (values - values.min()) / ((values.max() - values.min()) or 1)
    return [Bar(*row) for row in places.round(1).tolist()]


def _cell(column: str, value: Any, looks: Mapping[str, Look]) -> Cell:
    if isinstance(value, dict):
        interval = "" if value["low"] is None else "{low:.4f} to {high:.4f}".format_map(value)
        return _cell(column, value["value"], looks)._replace(aside=interval)
    if value is None:
        return Cell("", "")
    if isinstance(value, bool):
        return Cell("yes" if value else "no", "number")
    if isinstance(value, int):
        return Cell(f"{value:,}", "number")
    if isinstance(value, float):
        return Cell(_number(column, value), "number")
    if column == "outcome":
        return Cell(value, f"outcome {value.replace(' ', '-')}")
    return Cell(str(value), "", look=looks.get(value) if column in ("model", "against") else None)


def _number(column: str, value: float) -> str:
    if column in ("p", "p_holm"):
        return "< 0.001" if value < 0.001 else f"{value:.3f}"
    if column.startswith(("fit_s", "half")):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:.4f}"
