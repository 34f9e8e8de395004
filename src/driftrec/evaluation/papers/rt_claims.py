"""The claims of the RT paper, as far as its tables and the captions of its figures give them."""

from collections.abc import Iterator, Mapping

import polars as pl

from driftrec.evaluation.papers.plan import UNTESTED, Claim, judged
from driftrec.evaluation.result import Evaluation

_PLAIN = "rt-plain"
FORMS = ("rt", _PLAIN)
"""This project's default, and the paper's single chain on a wall clock."""
RIVALS = ("srec", "tcars", "gru4rec", "rrn")
COLUMNS = ("precision@5", "ndcg@10", "mrr")
"""Our reading of the paper's three tables, which have lost their names."""

unavailable = (
    Claim("all", "The figures in its tables", UNTESTED, "Their metrics and splits are not known."),
    Claim("extended Epinions", "Every claim on this data set", UNTESTED, "We have no copy of it."),
)
_DECIMALS = 3  # as in the paper's tables, so models that agree this far tie
_FEW, _MANY = 1, 20


def claims(parts: Mapping[str, Evaluation]) -> Iterator[Claim]:
    """The curves are judged for the paper's own form, and the tables for both."""
    streams = {name: part for name, part in parts.items() if part.protocol == "stream"}
    splits = [part["metrics"] for name, part in parts.items() if name not in streams]
    yield from (_mostly_best(splits, form) for form in reversed(FORMS))
    yield _never_best(splits)
    for name, stream in streams.items():
        if _PLAIN in stream["summary"]["model"]:
            data = name.partition(",")[0]
            yield from (judge(data, stream) for judge in (_learns_online, _cold_start, _converges))


def _wins(splits: list[pl.DataFrame], form: str) -> dict[str, int]:
    """In how many columns each model is best or tied. A column is a metric on a split of a log."""
    field, value = [form, *RIVALS], pl.col("value").round(_DECIMALS)
    if not set(field) <= set(splits[0]["model"]):
        return {}
    winners = pl.concat(
        split.filter(pl.col("model").is_in(field)).filter(value == value.max().over("metric"))
        for split in splits
    )["model"].to_list()
    return {name: winners.count(name) for name in field}


def _mostly_best(splits: list[pl.DataFrame], form: str) -> Claim:
    words, columns = f"{form} is best or tied in most columns", len(splits) * len(COLUMNS)
    if not (wins := _wins(splits, form)):
        return Claim("all", words, UNTESTED, f"It needs {form}, {', '.join(RIVALS)}.")
    counts = ", ".join(f"{name} {count}" for name, count in wins.items())
    return judged("all", words, wins[form] > columns / 2, f"Of {columns} columns: {counts}.")


def _never_best(splits: list[pl.DataFrame]) -> Claim:
    words = "gru4rec and rrn are never best"
    if not (wins := _wins(splits, _PLAIN)):
        return Claim("all", words, UNTESTED, f"It needs {_PLAIN}, {', '.join(RIVALS)}.")
    evidence = (
        f"Beside {_PLAIN}, gru4rec is best or tied in {wins['gru4rec']}, and rrn in {wins['rrn']}."
    )
    return judged("all", words, not wins["gru4rec"] + wins["rrn"], evidence)


def _learns_online(data: str, stream: Evaluation) -> Claim:
    rows = stream["online"].filter(model=_PLAIN)
    frozen, learning = _rmse(rows, "frozen"), _rmse(rows, "learning")
    evidence = f"RMSE after the cut is {learning:.4f} learning on, and {frozen:.4f} frozen."
    return judged(data, "Learning online lowers the error", learning < frozen, evidence)


def _cold_start(data: str, stream: Evaluation) -> Claim:
    words, rows = "The error falls as a new user rates", stream["user_history"].filter(model=_PLAIN)
    few, many = rows.filter(pl.col("most") <= _FEW), rows.filter(pl.col("least") >= _MANY)
    if not len(few) or not len(many):
        return Claim(data, words, UNTESTED, "The test lacks either new or seasoned users.")
    evidence = (
        f"RMSE is {_rmse(few):.4f} on a user's first {_FEW + 1} ratings, "
        f"and {_rmse(many):.4f} after {_MANY}."
    )
    return judged(data, words, _rmse(many) < _rmse(few), evidence)


def _converges(data: str, stream: Evaluation) -> Claim:
    rows = stream["along"].filter(model=_PLAIN)
    quarter = max(1, len(rows) // 4)
    first, last = _rmse(rows.head(quarter)), _rmse(rows.tail(quarter))
    evidence = f"RMSE is {first:.4f} on the stream's first quarter, and {last:.4f} on its last."
    return judged(data, "The error falls through time", last < first, evidence)


def _rmse(rows: pl.DataFrame, column: str = "rmse") -> float:
    """Over the ratings of all these rows."""
    squares = (rows[column] ** 2 * rows["ratings"]).sum()
    return float((float(squares) / float(rows["ratings"].sum())) ** 0.5)
