"""Charts as SVG. The page draws their legends, so no text of a user's goes into one."""

import io
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from driftrec.kernels.arrays import Doubles

_COLOURS = (
    *("#1f63d6", "#e2711d", "#1b9e77", "#c2307a", "#7a55c7", "#b59a00"),
    *("#17a2c2", "#8c564b", "#d62728", "#5d6b7a", "#6aa316"),
)
_MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼"}
_SIZE, _MOST_TICKS, _MOST_DATES, _MOST_BANDS, _BINS = (5.2, 3.2), 8, 4, 4, 30
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "driftrec",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 9,
    "text.usetex": False,
    "date.converter": "concise",
    "timezone": "UTC",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "axes.spines.left"), False),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size", "xtick.minor.size"), 0),
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), "#4b5665"),
    "axes.edgecolor": "#b8c0cc",
    "grid.color": "#e8ebf0",
}


class Look(NamedTuple):
    """A colour and a shape, so that a chart also reads without colour."""

    colour: str
    marker: str

    @property
    def sign(self) -> str:
        return _MARKERS[self.marker]


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    svg: str
    legend: Mapping[str, Look]

    @property
    def address(self) -> str:
        return f"data:image/svg+xml;base64,{b64encode(self.svg.encode()).decode()}"


def looks_of(labels: Iterable[str]) -> dict[str, Look]:
    return dict(zip(labels, map(Look, cycle(_COLOURS), cycle(_MARKERS)), strict=False))


def drawn(draw: Callable[[Figure], object], size: tuple[float, float] = _SIZE) -> str:
    """A figure as SVG, the same bytes every time. Without pyplot, it needs no display."""
    with rc_context(_STYLE):
        figure, svg = Figure(size, layout="constrained"), io.StringIO()
        draw(figure)
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(svg, format="svg", metadata=blank)
    return svg.getvalue()


@dataclass(frozen=True)
class Plot:
    """Two columns of a table that has a column `model`, and the names of their axes."""

    x: str
    y: str
    across: str
    up: str
    scale: str = "linear"
    """Of x: linear, log, percent, or steps for values that are evenly spaced labels."""

    def chart(self, title: str, note: str, table: pl.DataFrame, looks: Mapping[str, Look]) -> Chart:
        """A line for each model, with its interval if the table has one and lines are few."""
        table = table.drop_nulls([self.x, self.y])
        legend = {label: look for label, look in looks.items() if label in table["model"]}
        svg = drawn(lambda figure: self._draw(figure.subplots(), table, legend))
        return Chart(title, note, svg, {label: look for label, look in legend.items() if label})

    def _draw(self, axes: Axes, table: pl.DataFrame, legend: Mapping[str, Look]) -> None:
        steps = table[self.x].unique(maintain_order=True)
        for label, (colour, marker) in reversed(list(legend.items())):  # the best goes on top
            rows = table.filter(model=label)
            x = rows[self.x].to_numpy()
            if self.scale == "steps":
                x = np.array([steps.index_of(value) for value in rows[self.x]])
            alone = len(rows) == 1
            size = 8 if alone else 4 if len(rows) <= 2 * _MOST_TICKS else 2.5
            axes.plot(x, rows[self.y], color=colour, marker=marker, markersize=size, linewidth=1.5)
            if "low" in rows and (alone or len(legend) <= _MOST_BANDS):
                low, high = (rows[end].cast(pl.Float64).to_numpy() for end in ("low", "high"))
                if alone:
                    axes.vlines(x, low, high, colour, alpha=0.45)
                else:
                    axes.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
        axes.set(xlabel=self.across, ylabel=self.up)
        self._ticks(axes, steps)

    def _ticks(self, axes: Axes, steps: pl.Series) -> None:
        if self.scale == "log":
            _logarithmic(axes)
        elif self.scale == "percent":
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            axes.set_xticks(steps.to_list()[:: -(-len(steps) // _MOST_TICKS)])
        elif self.scale == "steps":
            axes.set_xticks(range(len(steps)), list(map(str, steps)))
        elif steps.dtype.is_temporal() and steps.dt.date().n_unique() == len(steps) <= _MOST_DATES:
            axes.set_xticks(steps.to_numpy(), steps.dt.strftime("%Y-%m-%d").to_list())
        elif steps.dtype.is_integer():
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
            axes.xaxis.set_major_formatter("{x:,.0f}")


def histogram(title: str, note: str, values: Doubles, across: str, up: str) -> Chart:
    """Of positive values, on a logarithmic axis, with their median."""

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        bins: Sequence[float] = np.geomspace(values.min() / 1.2, values.max() * 1.2, _BINS).tolist()
        axes.hist(values, bins, color=_COLOURS[0], alpha=0.85, rwidth=0.9)
        axes.axvline(float(np.median(values)), color=_COLOURS[1], linestyle="--")
        axes.set(xlabel=across, ylabel=up)
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        _logarithmic(axes)

    return Chart(title, note, drawn(draw), {})


def _logarithmic(axes: Axes) -> None:
    axes.set_xscale("log")
    least, most = axes.get_xlim()
    axes.set_xlim(least / 1.3, most * 1.3)
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if most > 300 * least else (1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:,.6g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
