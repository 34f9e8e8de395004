"""What the protocols for lists share: from a backtest to an `Evaluation`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import polars as pl

from driftrec.evaluation import studies
from driftrec.evaluation.backtest import Backtest, Part
from driftrec.evaluation.entrants import Entrants, copy_of, own_settings
from driftrec.evaluation.result import Evaluation
from driftrec.evaluation.runs import Conductor, Round, Run
from driftrec.evaluation.scoreboard import Scoreboard
from driftrec.evaluation.search import Candidates, search_best
from driftrec.evaluation.trial import Outcome
from driftrec.kernels.arrays import State
from driftrec.models.base import Model


@dataclass(frozen=True)
class Judge:
    """Scores the runs of a round, which come trial by trial, and in each in the order of labels."""

    protocol: str
    schedule: Callable[[Backtest], str]
    """Gives a sentence on the cuts."""
    metric: str
    board: type[Scoreboard] = Scoreboard
    labels: Sequence[str] = ("",)

    def evaluation(self, test: Backtest, *states: State) -> tuple[Evaluation, pl.DataFrame]:
        board = self.board(test.trials, self._outcomes(states), test.ks, self.metric)
        design = f"{self.schedule(test)} {test.rules()}"
        result = Evaluation(self.protocol, board.verdict(), design, board.tables())
        return result, board.headline()

    def headline(self, test: Backtest, *states: State) -> pl.DataFrame:
        return self.board(test.trials, self._outcomes(states), test.ks, self.metric).headline()

    def earlier_score(self, test: Backtest, *states: State) -> float:
        board = self.board(test.earlier, self._outcomes(states), test.ks[:1], self.metric)
        return float(board.deciding(board.everyone)[""].mean())

    def _outcomes(self, states: Sequence[State]) -> dict[str, list[Outcome]]:
        return {
            label: [Outcome(**state) for state in states[place :: len(self.labels)]]
            for place, label in enumerate(self.labels)
        }


@dataclass(frozen=True)
class Contest:
    conductor: Conductor[Backtest]
    judge: Judge

    def evaluation(self, models: Entrants, variants: Candidates, shares: list[float]) -> Evaluation:
        """Search, test, and then test again on each smaller share of the past."""
        extra = {}
        if variants:
            models, extra["search"] = search_best(models, variants, self._earlier_scores)
        judge, cuts = replace(self.judge, labels=list(models)), self.conductor.ask(Backtest.cuts)
        rounds = [Round(self._runs(models, cuts), judge.evaluation)]
        rounds += [Round(self._runs(models, cuts, share=s), judge.headline) for s in shares[1:]]
        (result, whole), *thinner = self.conductor.judged("Backtest", rounds, described=True)
        if shares:
            levels = dict(zip(shares, [whole, *thinner], strict=True))
            extra["sparsity"] = studies.sparsity_table(levels)
        result = replace(result, tables=result.tables | extra, shown=("summary", "slices", *extra))
        return self.conductor.signed(result)

    def _earlier_scores(self, title: str, field: Entrants) -> list[float]:
        """Each model's deciding metric on windows that end before the first cut."""
        cuts = self.conductor.ask(partial(Backtest.cuts, earlier=True))
        runs = (self._runs({name: model}, cuts, earlier=True) for name, model in field.items())
        return self.conductor.judged(title, [Round(own, self.judge.earlier_score) for own in runs])

    def _runs(
        self, models: Entrants, cuts: list[str], earlier: bool = False, share: float = 1.0
    ) -> list[Run]:
        settled = {label: self._settled(model) for label, model in models.items()}
        past = f", with {share:.0%} of the past" if share < 1 else ""
        return [
            Run(Part(number, earlier, share), model, f"{label} at {cut}{past}")
            for number, cut in enumerate(cuts)
            for label, model in settled.items()
        ]

    def _settled(self, model: Model[Any]) -> Model[Any]:
        fields = model.settings_type.model_fields
        shared = {key: v for key, v in self._shared.items() if key in fields and v is not None}
        return copy_of(model, **shared | own_settings(model))

    @cached_property
    def _shared(self) -> Mapping[str, Any]:
        return self.conductor.ask(lambda test: {"horizon": str(test.horizon)} | test.shared)
