"""The experiments of the RT paper: two splits of each log, and the curves of a stream."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl

from driftrec.data.datasets import load_dataset
from driftrec.data.log import EventLog
from driftrec.evaluation import ratings
from driftrec.evaluation.entrants import Entrants, copy_of, timed_fit
from driftrec.evaluation.kept import Kept, digest
from driftrec.evaluation.papers.plan import Caps, Plan
from driftrec.evaluation.papers.rt_claims import COLUMNS, FORMS, RIVALS, claims, unavailable
from driftrec.evaluation.ratings_board import Answers, Exam, RatingBoard
from driftrec.evaluation.result import Evaluation
from driftrec.evaluation.rolling import without_strays
from driftrec.evaluation.significance import estimate, paired_tests, ranked, verdict
from driftrec.kernels.arrays import Doubles, State
from driftrec.models.base import Model
from driftrec.models.listing import is_cold
from driftrec.models.online import OnlineModel
from driftrec.progress import progress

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


def experiments(plan: Plan, name: str) -> Iterator[tuple[str, Evaluation]]:
    log, models = load_dataset(name, plan.data), entrants(plan, name)
    log = without_strays(plan.sampled(dense_core(log, _CORE) if name == "epinions" else log))
    boards = {}
    for protocol in (ratings.random, ratings.ordered):
        title = f"{name}, {protocol.name}"
        board = boards[protocol.name] = _board(plan, title, protocol, log, models)
        raters = {label: a for label, a in board.answers.items() if _rates(models[label])}
        yield title, _split(protocol, board, raters)
    if online := {label: m for label, m in models.items() if isinstance(m, OnlineModel)}:
        board = _board(plan, f"{name}, stream", ratings.stream, log, dict(online))
        tables = board.tables() | {"online": _online(boards["ordered"], board)}
        tables["order"] = tables["order"].select("model", *COLUMNS)
        design = _design(ratings.stream, board.exam)
        yield f"{name}, stream", Evaluation("stream", board.verdict(), design, tables)


def dense_core(log: EventLog, least: int) -> EventLog:
    """The largest part of a log in which every user and every item has this many events."""
    while True:
        by_user, by_item = (np.bincount(codes)[codes] for codes in (log.user, log.item))
        if (dense := np.minimum(by_user, by_item) >= least).all():
            return log
        log = log.take(dense)


def _rates(model: Model[Any]) -> bool:
    return "predict" in model.abilities()


def _board(
    plan: Plan, title: str, protocol: ratings.RatingProtocol, log: EventLog, models: Entrants
) -> RatingBoard:
    exam, kept = protocol.exam(log, _TEST_SHARE, plan.seed, _LIKED), Kept(plan.keep)
    task = cache(partial(digest, protocol.name, exam.past, exam.asked, _LIKED))

    def fit(model: Model[Any]) -> State:
        answer = protocol.answer if _rates(model) else _scored
        found = vars(answer(exam, copy_of(model), plan.threads))
        return {key: value for key, value in found.items() if key != "exam"}

    answers = {}
    with progress(title, len(models)) as advance:
        for label, model in models.items():
            answers[label] = Answers(exam, **kept.result(model, task, partial(fit, model)))
            advance(label)
    return RatingBoard(exam, answers, _KS)


def _scored(exam: Exam, model: Model[Any], threads: int | None) -> Answers:
    """A model that only ranks gives its scores in place of ratings. An unknown item comes last."""
    seconds = timed_fit(model, exam.past, threads)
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
        protocol.name, sentence, _design(protocol, board.exam), errors | own, ("order",)
    )


def _design(protocol: ratings.RatingProtocol, exam: Exam) -> str:
    tested = exam.asked.time[exam.tested]
    cut = exam.asked.clock.show(tested[0])
    return protocol.design.format(past=f"{len(exam.past):,}", test=f"{len(tested):,}", cut=cut)


def _online(ordered: RatingBoard, stream: RatingBoard) -> pl.DataFrame:
    """RMSE along the time-ordered test, of each model frozen at the cut and learning on."""
    rows, count = [], len(ordered.exam.asked)  # they are the stream's last ratings
    for label, learning in stream.answers.items():
        for places in np.array_split(np.arange(count), min(count, _STRETCHES)):
            errors = ordered.answers[label].errors(places), learning.errors(places - count)
            rows.append((int(places[-1]) + 1, label, len(places), *(e["rmse"] for e in errors)))
    return pl.DataFrame(rows, ["until", "model", "ratings", "frozen", "learning"], orient="row")
