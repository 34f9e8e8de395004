"""The experiments of the RT paper: two splits of each log, and the curves of a stream."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from driftrec.cluster.tasks import Tasks
from driftrec.data.datasets import load_dataset
from driftrec.data.log import EventLog
from driftrec.evaluation import ratings
from driftrec.evaluation.entrants import Entrants, timed_fit
from driftrec.evaluation.papers.plan import Caps, Plan
from driftrec.evaluation.papers.rt_claims import COLUMNS, FORMS, RIVALS, claims, unavailable
from driftrec.evaluation.ratings_board import Answers, Exam, RatingBoard
from driftrec.evaluation.result import Evaluation
from driftrec.evaluation.rolling import without_strays
from driftrec.evaluation.runs import Conductor, Round, Run, Venue
from driftrec.evaluation.significance import estimate, paired_tests, ranked, verdict
from driftrec.kernels.arrays import Doubles, State
from driftrec.kernels.executor import Executor
from driftrec.models.base import Model
from driftrec.models.listing import is_cold
from driftrec.models.online import OnlineModel

__all__ = ["DATASETS", "MODELS", "TABLES", "claims", "entrants", "experiments", "unavailable"]

DATASETS = ("ml-100k", "ml-1m", "epinions")
MODELS = (*FORMS, *RIVALS, "item-mean")
TABLES = (
    *("order", "metrics", "summary", "user_history", "item_history"),
    *("along", "calibration", "tests", "online"),
)

_CORE = 20  # gives 2,901 users, 2,640 items and 123,510 ratings, close to the paper's smaller set
_TEST_SHARE, _LIKED, _KS, _STRETCHES = 0.2, 4.0, [5, 10], 10
_PUBLISHED: Caps = {"rt-plain": {"chains": 1, "event_clock": False}}
_QUICK_CAPS: Caps = {"rrn": {"epochs": 1}, "gru4rec": {"epochs": 1}}


def entrants(plan: Plan, name: str) -> Entrants:
    return plan.entrants(_PUBLISHED, _QUICK_CAPS if plan.quick else {})


class _Exams(ratings.Exams):
    """They are also set to models that only rank."""

    def answers(self, sitting: ratings.Sitting, model: Model[Any], executor: Executor) -> Answers:
        if _rates(model):
            return super().answers(sitting, model, executor)
        return _scored(self.exam(sitting), model, executor)


def experiments(tasks: Tasks, plan: Plan, name: str) -> Iterator[tuple[str, Evaluation]]:
    def exams(log: EventLog) -> _Exams:
        log = without_strays(plan.sampled(dense_core(log, _CORE) if name == "epinions" else log))
        return _Exams(log, _TEST_SHARE, plan.seed, _LIKED)

    venue, models = Venue(tasks, lambda _: load_dataset(name, plan.data)), entrants(plan, name)
    entries = [
        (protocol, label)
        for protocol in (ratings.random, ratings.ordered, ratings.stream)
        for label, model in models.items()
        if isinstance(model, OnlineModel) or not protocol.learns_on
    ]
    runs = [Run(ratings.Sitting(p), models[label], f"{label}, {p.name}") for p, label in entries]
    judge = partial(_parts, entries, [label for label, model in models.items() if _rates(model)])
    (parts,) = Conductor(venue, exams, plan.threads, plan.keep).judged(name, [Round(runs, judge)])
    return ((f"{name}, {part.protocol}", part) for part in parts)


def dense_core(log: EventLog, least: int) -> EventLog:
    """The largest part of a log in which every user and every item has this many events."""
    while True:
        by_user, by_item = (np.bincount(codes)[codes] for codes in (log.user, log.item))
        if (dense := np.minimum(by_user, by_item) >= least).all():
            return log
        log = log.take(dense)


def _rates(model: Model[Any]) -> bool:
    return "predict" in model.abilities()


def _parts(
    entries: list[tuple[ratings.RatingProtocol, str]],
    raters: list[str],
    test: _Exams,
    *states: State,
) -> list[Evaluation]:
    found: dict[ratings.RatingProtocol, dict[str, State]] = {}
    for (protocol, label), state in zip(entries, states, strict=True):
        found.setdefault(protocol, {})[label] = state
    boards = {protocol: test.board(protocol, own, _KS) for protocol, own in found.items()}
    stream = boards.pop(ratings.stream, None)
    parts = [
        _split(protocol, board, {label: board.answers[label] for label in raters})
        for protocol, board in boards.items()
    ]
    if stream:
        tables = stream.tables() | {"online": _online(boards[ratings.ordered], stream)}
        tables["order"] = tables["order"].select("model", *COLUMNS)
        design = ratings.stream.described(stream.exam)
        parts.append(Evaluation("stream", stream.verdict(), design, tables))
    return parts


def _scored(exam: Exam, model: Model[Any], executor: Executor) -> Answers:
    """A model that only ranks gives its scores in place of ratings. An unknown item comes last."""
    seconds = timed_fit(model, exam.past, executor)
    ledger, asked = model.ledger, exam.asked
    users = ledger.users.find(asked.users.texts)[asked.user]
    items = ledger.items.find(asked.items.texts)[asked.item]
    scores: Doubles = np.empty(len(asked))
    rows = pl.DataFrame({"user": users}).with_row_index().group_by("user").agg("index")
    for user, places in rows.iter_rows():
        code = np.array([user], np.int32)
        cold = is_cold(ledger, code)[0]
        row = model._cold_scores(ledger.now) if cold else model._scores(code, ledger.now)[0]
        scores[places] = row[items[places]]
    listed = (items >= 0) & np.isfinite(scores)
    scores[~listed] = scores[listed].min(initial=0) - 1
    return Answers(exam, scores, None, None, seconds)


def _split(
    protocol: ratings.RatingProtocol, board: RatingBoard, raters: dict[str, Answers]
) -> Evaluation:
    """How all models order each user's own test items, and the errors of those that rate."""
    people = next(iter(board.orderings.values()))[0]
    scores = {
        metric: {label: own[metric] for label, (_, own) in board.orderings.items()}
        for metric in COLUMNS
    }
    rows = [
        (metric, label, *estimate(values[label], people)[:3])
        for metric, values in scores.items()
        for label in ranked(scores["ndcg@10"])
    ]
    metrics = pl.DataFrame(rows, ["metric", "model", "value", "low", "high"], orient="row")
    order = metrics.pivot("metric", index="model", values="value")
    seconds = pl.Series("fit_s", [board.answers[label].seconds for label in order["model"]])
    tests = [
        paired_tests(values, people).select(pl.lit(metric).alias("metric"), pl.all())
        for metric, values in scores.items()
    ]
    errors = replace(board, answers=raters).tables() if raters else {}
    if errors:
        tests.append(errors["tests"].filter(~pl.col("metric").str.contains("@|mrr")))
    own = {"order": order.with_columns(seconds), "metrics": metrics, "tests": pl.concat(tests)}
    sentence = verdict("nDCG@10", scores["ndcg@10"], people)
    return Evaluation(
        protocol.name, sentence, protocol.described(board.exam), errors | own, ("order",)
    )


def _online(ordered: RatingBoard, stream: RatingBoard) -> pl.DataFrame:
    """RMSE along the time-ordered test, of each model frozen at the cut and learning on."""
    rows, count = [], len(ordered.exam.asked)  # they are the stream's last ratings
    for label, learning in stream.answers.items():
        for places in np.array_split(np.arange(count), min(count, _STRETCHES)):
            errors = ordered.answers[label].errors(places), learning.errors(places - count)
            rows.append((int(places[-1]) + 1, label, len(places), *(e["rmse"] for e in errors)))
    return pl.DataFrame(rows, ["until", "model", "ratings", "frozen", "learning"], orient="row")
