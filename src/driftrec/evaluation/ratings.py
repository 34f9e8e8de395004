"""The protocols that test predicted ratings: `stream`, `random` and `ordered`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from numbers import Integral, Real
from typing import Any, NamedTuple, cast

import numpy as np

from driftrec.backtest.ratings import earlier_counts
from driftrec.data.log import EventLog
from driftrec.errors import DriftrecError, InputError, UnsupportedError
from driftrec.evaluation.entrants import Entrants, copy_of, own_settings, timed, timed_fit
from driftrec.evaluation.kept import digest
from driftrec.evaluation.ratings_board import Answers, Exam, RatingBoard
from driftrec.evaluation.result import Evaluation
from driftrec.evaluation.rolling import list_lengths, without_strays
from driftrec.evaluation.runs import Conductor, Round, Run, Test, Venue
from driftrec.evaluation.search import Candidates, search_best
from driftrec.kernels.arrays import Mask, State
from driftrec.kernels.executor import Executor
from driftrec.models.base import Model
from driftrec.models.online import OnlineModel
from driftrec.models.ratings import least_liked, rated


@dataclass(frozen=True)
class RatingProtocol:
    """Calling one runs it. They differ in what they hold out, and in whether models learn on."""

    name: str
    held_out: Callable[[EventLog, float, int], Mask]
    design: str
    learns_on: bool = False

    def __call__(
        self,
        venue: Venue,
        models: Entrants,
        variants: Candidates,
        *,
        test_share: float = 0.2,
        k: int | Iterable[int] = (5, 10),
        liked: float | None = None,
        seed: int | None = None,
        threads: int | None = None,
    ) -> Evaluation:
        """Test on `test_share` of the ratings. A search repeats the protocol within the rest."""
        ks = list_lengths(k)
        self._check(models, test_share, seed)
        shared = {} if seed is None else {"seed": seed}

        def plan(log: EventLog) -> Exams:
            log, ratings = rated(without_strays(log), f"The protocol {self.name}")
            return Exams(log, test_share, seed or 0, least_liked(ratings, liked))

        def runs(sitting: Sitting, field: Entrants) -> list[Run]:
            return [
                Run(sitting, copy_of(m, **shared | own_settings(m)), label)
                for label, m in field.items()
            ]

        def rmses(title: str, field: Entrants) -> list[float]:
            rounds = [Round([run], self._earlier_rmse) for run in runs(Sitting(self, True), field)]
            return conductor.judged(title, rounds)

        conductor, searched = Conductor(venue, plan, threads), {}
        if variants:
            models, searched["search"] = search_best(models, variants, rmses, lower_wins=True)
        final = Round(runs(Sitting(self), models), partial(self._evaluation, list(models), ks))
        (result,) = conductor.judged("Predicting ratings", [final], described=True)
        shown = ("summary", "order", *searched)
        return conductor.signed(replace(result, tables=result.tables | searched, shown=shown))

    def _earlier_rmse(self, test: "Exams", state: State) -> float:
        exam = test.exam(Sitting(self, earlier=True))
        return Answers(exam, **state).errors(exam.tested)["rmse"] or 0.0

    def _evaluation(
        self, labels: list[str], ks: list[int], test: "Exams", *states: State
    ) -> Evaluation:
        board = test.board(self, dict(zip(labels, states, strict=True)), ks)
        design = f"{self.described(board.exam)} A rating is a liking from {test.liked:g} up."
        return Evaluation(self.name, board.verdict(), design, board.tables())

    def described(self, exam: Exam) -> str:
        tested = exam.asked.time[exam.tested]
        cut = exam.asked.clock.show(tested[0])
        return self.design.format(past=f"{len(exam.past):,}", test=f"{len(tested):,}", cut=cut)

    def _check(self, models: Entrants, share: object, seed: object) -> None:
        if not (isinstance(share, Real) and 0 < float(share) < 1):
            raise InputError(f"test_share must lie between 0 and 1, not {share!r}.")
        if seed is not None and not (isinstance(seed, Integral) and 0 <= int(seed) < 2**32):
            raise InputError(f"seed must be a whole number from 0 to {2**32 - 1}, not {seed!r}.")
        for model in models.values():
            if "predict" not in model.abilities():
                raise UnsupportedError(
                    f"{model.name} cannot predict ratings, which the protocol {self.name} tests. "
                    "The protocol rolling tests its lists."
                )
            if self.learns_on and not isinstance(model, OnlineModel):
                raise UnsupportedError(
                    f"{model.name} cannot learn event by event, which the protocol {self.name} "
                    "needs. Use the protocol ordered or random."
                )

    def exam(self, log: EventLog, share: float, seed: int, liked: float) -> Exam:
        """Split an ordered log in which every event has a rating."""
        test = self.held_out(log, share, seed)
        if test.all() or not test.any():
            raise InputError(
                f"The protocol {self.name} cannot split the ratings ({len(log):,}, from "
                f"{log.clock.show(log.time[0])} to {log.clock.show(log.time[-1])}) into a part to "
                f"learn from and a share of {share:g} to test."
            )
        past = log.take(~test)
        if self.learns_on:
            return Exam(past, log, test, earlier_counts(log.user), earlier_counts(log.item), liked)
        asked = log.take(test)
        by_user = np.bincount(past.user, minlength=len(log.users))[asked.user]
        by_item = np.bincount(past.item, minlength=len(log.items))[asked.item]
        return Exam(past, asked, np.ones(len(asked), bool), by_user, by_item, liked)

    def answer(self, exam: Exam, model: Model[Any], executor: Executor) -> Answers:
        """Let an unfitted model learn and predict. A split fits the very model that is given."""
        if self.learns_on:
            scale = model.settings.scale_for(exam.ratings)
            empty = cast(OnlineModel[Any], copy_of(model, scale=str(scale)))
            seconds, predicted = timed(lambda: empty.predict_then_learn(exam.asked))
        else:
            seconds = timed_fit(model, exam.past, executor)
            predicted = model.predict(exam.asked)
        return Answers.of(exam, predicted, seconds)


class Sitting(NamedTuple):
    """A protocol's exam or, for a search, the `earlier` one within that exam's past."""

    protocol: RatingProtocol
    earlier: bool = False


@dataclass(frozen=True)
class Exams(Test):
    """The exams that can be set on an ordered log in which every event has a rating."""

    share: float
    seed: int
    liked: float

    def exam(self, sitting: Sitting) -> Exam:
        if sitting not in self._set:
            log = self.exam(Sitting(sitting.protocol)).past if sitting.earlier else self.log
            self._set[sitting] = sitting.protocol.exam(log, self.share, self.seed, self.liked)
        return self._set[sitting]

    def answers(self, sitting: Sitting, model: Model[Any], executor: Executor) -> Answers:
        return sitting.protocol.answer(self.exam(sitting), model, executor)

    def run(self, part: Sitting, model: Model[Any], executor: Executor) -> State:
        self.exam(part)  # a log that cannot be split is no fault of the model's
        try:
            answers = self.answers(part, model, executor)
        except DriftrecError as error:
            raise type(error)(f"{model.name}: {error}") from error
        return {key: value for key, value in vars(answers).items() if key != "exam"}

    def digest(self, part: Sitting) -> str:
        exam = self.exam(part)
        return digest(part.protocol.name, exam.past, exam.asked, self.liked)

    def board(
        self, protocol: RatingProtocol, states: dict[str, State], ks: list[int]
    ) -> RatingBoard:
        exam = self.exam(Sitting(protocol))
        return RatingBoard(exam, {label: Answers(exam, **s) for label, s in states.items()}, ks)

    @cached_property
    def _set(self) -> dict[Sitting, Exam]:
        return {}


def _last(log: EventLog, share: float, seed: int) -> Mask:
    return np.arange(len(log)) >= len(log) - round(share * len(log))


def _from_cut(log: EventLog, share: float, seed: int) -> Mask:
    """Ratings at the very time of the cut are tested, unless that would leave no past."""
    cut = log.time[_last(log, share, seed)].min(initial=log.time[-1] + 1)
    later: Mask = log.time >= max(cut, log.time[0] + 1)
    return later


def _anywhere(log: EventLog, share: float, seed: int) -> Mask:
    return np.random.default_rng(seed).permutation(_last(log, share, seed))


stream = RatingProtocol(
    "stream",
    _last,
    "Each model starts empty, and predicts each rating in time order before it learns from it. "
    "The last {test} ratings are tested, from {cut} on.",
    learns_on=True,
)
ordered = RatingProtocol(
    "ordered",
    _from_cut,
    "Models learn from the {past} ratings before {cut}, and predict the {test} from then on.",
)
random = RatingProtocol(
    "random",
    _anywhere,
    "Models learn from {past} ratings, and predict {test} others, drawn at random from all times.",
)
