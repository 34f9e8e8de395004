"""The README's chart: every model in the EUPD-CTF paper's experiment, on two logs.

python -m benchmarks.papers_chart docs/images/papers.svg

It reads the results that `driftrec reproduce eupd-ctf` has kept, and fits whatever is missing.
"""

import sys
from pathlib import Path

import driftrec as dr
from benchmarks.common import data_path
from driftrec.evaluation.papers.eupd_ctf_claims import COUPLED
from driftrec.evaluation.report.charts import drawn

TITLES = {"ml-1m": "MovieLens-1M genres", "lastfm-2k": "Last.fm taggings, artists"}
COLOURS = {"drift": "#1f63d6"} | dict.fromkeys(COUPLED, "#e2711d")


def draw(figure, parts: dict[str, dr.Evaluation]) -> None:
    for axes, (name, result) in zip(figure.subplots(1, len(parts)), parts.items(), strict=True):
        rows = result["summary"].reverse()
        column, models = rows.columns[1], rows["model"].to_list()
        colours = [COLOURS.get(model, "#b4bcc8") for model in models]
        axes.barh(models, rows[column], 0.7, color=colours)
        axes.hlines(models, rows["low"], rows["high"], "#17202c", linewidth=1)
        splits = result["cuts"]["cut"].n_unique()
        axes.set_xlabel(f"{column.upper()}, mean of {splits} splits with its 95 % interval")
        axes.set_title(TITLES[name], loc="left", fontweight="bold")
        axes.grid(visible=False, axis="y")
        axes.locator_params("x", nbins=6)


def main() -> None:
    folder = data_path("ml-1m.zip").parent
    parts = dr.reproduce("eupd-ctf", folder, datasets=list(TITLES), sparsity=False).parts
    Path(sys.argv[1]).write_text(drawn(lambda figure: draw(figure, parts), (9, 3.3)), "utf-8")


if __name__ == "__main__":
    main()
