"""What a report says of one evaluation: which tables and charts, and how to read each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from driftrec.evaluation.inspection import Inspection, inspect
from driftrec.evaluation.report.charts import Chart, Look, Plot, histogram, looks_of
from driftrec.evaluation.report.tables import Table, named, spread, table_of
from driftrec.evaluation.result import Evaluation
from driftrec.evaluation.significance import LEVEL
from driftrec.progress import quiet

_SHORTEST_FIT, _EXTREME_USERS = 1e-3, 5
_INTERVALS = "Under each figure is its 95 % interval."
_HOLM = "Holm's p allows for the number of pairs, and is significant below 0.05."

Blocks = Iterator[Table | Chart]
Looks = Mapping[str, Look]


@dataclass(frozen=True)
class Section:
    title: str
    result: Evaluation
    facts: Mapping[str, object]
    tables: list[Table]
    charts: list[Chart]


def sections_of(parts: Mapping[str, Evaluation]) -> list[Section]:
    """A model looks the same in every part."""
    models = pl.concat(part[part.shown[0]]["model"] for part in parts.values())
    looks = looks_of(models.unique(maintain_order=True))
    return [_section(title, part, looks) for title, part in parts.items()]


def _section(title: str, result: Evaluation, everyone: Looks) -> Section:
    leading, facts = result[result.shown[0]], dict[str, object]()
    looks = {label: everyone[label] for label in leading["model"]}  # best first
    blocks = list((_of_lists if "cuts" in result.tables else _of_ratings)(result, looks))
    blocks.append(_by_fit_time(leading, looks))
    with quiet():
        found = result.inspection if result.log is None else inspect(result.log)
    if found:
        blocks += _of_drift(found, facts)
    if "search" in result.tables:
        note = "Each was scored on data before the test."
        blocks.append(table_of("Settings searched", note, result["search"], looks, folded=True))
    tables = [block for block in blocks if isinstance(block, Table) and block.rows]
    return Section(title, result, facts, tables, [b for b in blocks if isinstance(b, Chart)])


def claims_of(rerun: Evaluation) -> list[Table]:
    changes = "Where a setting is not the model's default, it is the paper's or a cap."
    return [
        table_of("The paper's claims", "", rerun["claims"], {}),
        table_of("Settings and caps", changes, rerun["settings"], {}, folded=True),
    ]


def _of_lists(result: Evaluation, looks: Looks) -> Blocks:
    column = result["summary"].columns[1]
    (metric, k), up = column.split("@"), named(column)
    metrics = result["metrics"].filter(slice="all")
    yield table_of("Ranking", f"Best first. {_INTERVALS}", result["summary"], looks, bars=True)
    tests = (
        result["tests"].filter(slice="all", metric=metric, k=int(k)).drop("slice", "metric", "k")
    )
    yield _leads(tests, up, looks)
    if len(slices := result["slices"]):
        sized = [f"{name} (n = {users:,})" for name, users in slices["slice", "users"].rows()]
        slices = slices.with_columns(slice=pl.Series(sized))
        note = f"{up} for each kind of user and item. n counts the users."
        yield table_of("Where each model is strong", note, spread(slices, "slice", column), looks)
    for name in dict.fromkeys([metric, "recall", "precision"]):
        plot = Plot("k", "value", "length of the list, K", named(name), "steps")
        yield plot.chart(f"{named(name)} by K", "", metrics.filter(metric=name).sort("k"), looks)
    note = "A lead that lasts shows at every cut."
    yield Plot("cut", column, "cut", up).chart("Through time", note, result["cuts"], looks)
    if "sparsity" in result.tables:
        levels = result["sparsity"].filter(metric=metric)
        plot = Plot("share", "value", "share of the past events learned from", up, "percent")
        yield plot.chart("By sparsity", "A flat line needs little data.", levels, looks)
        levels = levels.with_columns(pl.format("{} %", (pl.col("share") * 100).round().cast(int)))
        note = f"{up} after learning from a random share of the past."
        yield table_of("Sparsity", note, spread(levels, "share"), looks, folded=True)
    for (name, users), rows in result["metrics"].group_by("metric", "slice", maintain_order=True):
        if users == "all" or (users == "cold users" and name == metric):
            rows = rows.with_columns(k=pl.format("K = {}", "k"))
            title = f"{named(name)} at each K" + ("" if users == "all" else f", {users}")
            yield table_of(title, "", spread(rows, "k"), looks, folded=True)


def _of_ratings(result: Evaluation, looks: Looks) -> Blocks:
    """A rerun's splits lead with the order of ratings, since some of its models only rank."""
    order = "How well each model orders a user's own test ratings."
    if result.shown[0] == "order":
        yield table_of("Order", f"{order} {_INTERVALS}", spread(result["metrics"], "metric"), looks)
        yield _leads(result["tests"].filter(metric="ndcg@10").drop("metric"), "nDCG@10", looks)
    if "summary" not in result.tables:
        return
    yield table_of("Error", f"Lowest first. {_INTERVALS}", result["summary"], looks, bars=True)
    if result.shown[0] != "order":
        yield _leads(result["tests"].filter(metric="mse").drop("metric"), "squared error", looks)
        yield table_of("Order", order, result["order"], looks)
        gains = result["order"].unpivot(pl.selectors.starts_with("ndcg@"), index="model")
        gains = gains.with_columns(k=pl.col("variable").str.extract(r"(\d+)").cast(int)).sort("k")
        plot = Plot("k", "value", "length of the list, K", "nDCG", "steps")
        if gains["k"].n_unique() > 1:
            yield plot.chart("nDCG by K", "", gains, looks)
    plot = Plot("until", "rmse", "ratings predicted, in time order", "RMSE")
    yield plot.chart("Through time", "Each point is the next twentieth.", result["along"], looks)
    for side in ("user", "item"):
        rows = result[f"{side}_history"].with_columns(pl.format("{}+", "least"))
        plot = Plot("least", "rmse", f"the {side}'s ratings learned from", "RMSE", "steps")
        yield plot.chart(f"By sparsity of the {side}", "The left end is a cold start.", rows, looks)
    if "online" in result.tables:
        saved = result["online"].with_columns(saved=pl.col("frozen") - pl.col("learning"))
        plot = Plot("until", "saved", "ratings after the cut", "RMSE saved")
        yield plot.chart("Online learning", "Against the model frozen at the cut.", saved, looks)
    if len(result["calibration"]):
        plot = Plot("predicted", "observed", "predicted chance of a liking", "observed share")
        yield plot.chart("Calibration", "Ideally the two are equal.", result["calibration"], looks)


def _leads(tests: pl.DataFrame, figure: str, looks: Looks) -> Table:
    """Of the best model over each rival."""
    leads = tests.filter(model=next(iter(looks))).drop("model")
    if "over" in leads:
        leads = leads.filter(over="splits").drop("over")
    leads = leads.with_columns(significant=pl.col("p_holm") < LEVEL)
    note = f"The first model's difference from each rival in {figure}, by a paired t-test. {_HOLM}"
    return table_of("Is the lead real?", note, leads, looks)


def _by_fit_time(leading: pl.DataFrame, looks: Looks) -> Chart:
    column = "ndcg@10" if "ndcg@10" in leading else leading.columns[1]
    corner = "Bottom" if column == "rmse" else "Top"
    rows = leading.with_columns(pl.col("fit_s").clip(_SHORTEST_FIT))
    plot = Plot("fit_s", column, "seconds to fit", named(column), "log")
    return plot.chart("Quality against fit time", f"{corner} left is best.", rows, looks)


def _of_drift(found: Inspection, facts: dict[str, object]) -> Blocks:
    """It also fills in the facts of the log."""
    facts.update({name: f"{found.facts[name]:,}" for name in ("events", "users", "items")})
    facts.update({name: found.facts[name] for name in ("start", "end")})
    pace, column = f"Taste drift: {found.facts['taste drift']}.", found.half_lives.columns[1]
    paces = found.half_lives.filter(pl.col(column).is_finite(), pl.col(column) > 0).sort(column)
    if len(paces):
        across = f"half-life of taste, in {'days' if 'days' in column else 'periods'}"
        values = paces[column].to_numpy().astype(np.float64)
        yield histogram("How fast users drift", pace, values, across, "users")
        ends = pl.concat([paces.head(_EXTREME_USERS), paces[_EXTREME_USERS:].tail(_EXTREME_USERS)])
        note = "The command driftrec explain tells the story of any of them."
        yield table_of("The quickest and the slowest to drift", note, ends, {}, folded=True)
    # A stub of a period, such as the log's last few hours, would show as a false peak.
    periods = found.activity.filter(pl.col("events") >= pl.col("events").median() / 4)
    if periods["turnover"].count() and (periods["turnover"].max() or not len(paces)):
        note = "The share of a period's 20 most popular items that are new to that list."
        plot = Plot("start", "turnover", f"periods of {found.facts['period']}", "turnover")
        rows = periods.with_columns(model=pl.lit(""))
        note = note if len(paces) else f"{note} {pace}"
        yield plot.chart("How fast the crowd drifts", note, rows, looks_of([""]))
