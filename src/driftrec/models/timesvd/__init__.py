"""Matrix factorisation whose biases and user factors move with time."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from driftrec.data.log import EventLog
from driftrec.kernels.arrays import Array, Codes, Floats, State, Ticks
from driftrec.kernels.executor import Executor
from driftrec.kernels.products import ItemVectors
from driftrec.models.base import Model
from driftrec.models.stopping import EpochSettings, best_epoch, held_out, run_epochs
from driftrec.models.targets import Targets, TargetSettings, Units
from driftrec.models.timesvd.calendar import Calendar
from driftrec.models.timesvd.learner import Learner, Terms

_TITLE = "Fitting timesvd++"


class TimeSVDppSettings(TargetSettings, EpochSettings):
    search_space: ClassVar[dict[str, list[Any]]] = {
        "penalty": [0.02, 0.05, 0.1],
        "day_penalty": [0.1, 1.0],
    }

    rank: int = Field(20, ge=1, le=1000, description="How many factors.")
    rate: float = Field(0.03, gt=0, le=1, description="The learning rate of factors at the start.")
    penalty: float = Field(0.05, ge=0, le=10, description="On the square of each factor.")
    day_penalty: float = Field(
        0.5, ge=0, le=10, description="On the square of each factor for a user's day."
    )
    bins: int = Field(30, ge=1, le=10_000, description="How many spans an item has a bias for.")
    temporal: bool = Field(True, description="Use time. Without it, the model is SVD++.")


class TimeSVDpp(Model[TimeSVDppSettings]):
    """SVD++ with item biases by span of time, and user terms that drift and vary by day.

    r(u, i, t) = μ + bᵢ + bᵢ,bin(t) + bᵤ(t) + qᵢ · (pᵤ(t) + |N(u)|^−½ Σ_{j ∈ N(u)} yⱼ), where bᵤ(t)
    and pᵤ(t) are each a constant, plus a slope times sign(t − tᵤ) |t − tᵤ|^0.4, plus a term for
    that user's day. From Koren, "Collaborative filtering with temporal dynamics", 2009.

    >>> import polars as pl
    >>> ratings = [1] * 20 + [5] * 20
    >>> events = pl.DataFrame({"user": "ann", "item": "tea", "time": range(40), "rating": ratings})
    >>> model = TimeSVDpp().fit(events)
    >>> model.predict(pl.DataFrame({"user": "ann", "item": "tea"}))["rating"].item() > 4
    True
    """

    name = "timesvd++"
    summary = "SVD++ with drifting biases and user factors (Koren 2009)."
    settings_type = TimeSVDppSettings

    def _fit(self, log: EventLog, executor: Executor) -> None:
        random = np.random.default_rng(self.settings.seed)
        targets = Targets.of(log, self.settings, self.name, random)
        held = held_out(targets.starts(), self.settings, random)
        facts = self._trial(targets, held) if held.any() else {"epochs": self.settings.epochs}
        learner = Learner(targets, self.settings)
        run_epochs(_TITLE, facts["epochs"], learner.epoch)
        self._keep(learner.terms(), targets.units, facts)

    def _trial(self, targets: Targets, held: Array) -> dict[str, Any]:
        """Find how many epochs suit this log."""
        learner, test = Learner(targets.take(~held), self.settings), targets.take(held)

        def epoch() -> float:
            learner.epoch()
            errors = learner.terms().values(test.user, test.item, test.time) - test.value
            return float(np.mean(errors**2))

        return best_epoch(f"{_TITLE} on trial", self.settings, epoch)

    def _keep(self, terms: Terms, units: Units, facts: dict[str, Any]) -> None:
        self._terms, self._units, self._found = terms, units, facts
        ones, latest = np.ones(len(terms.items)), terms.calendar.bin(np.array([self.ledger.now]))
        self._items = ItemVectors(
            np.column_stack([terms.items, ones, terms.item_biases[:, latest]])
        )

    def _scores(self, users: Codes, at: int) -> Floats:
        tastes = self._terms.tastes(users, np.full(len(users), at))
        return self._units.scores(
            self._items.scores(np.column_stack([tastes, np.ones(len(users))]))
        )

    def _predict(self, users: Codes, items: Codes, times: Ticks) -> dict[str, Array]:
        return self._units.predicted(self._terms.values(users, items, times), self.name)

    def _facts(self) -> dict[str, Any]:
        return {"fitted to": self._units.kind, **self._found}

    def _state(self) -> State:
        terms = {**vars(self._terms), "calendar": vars(self._terms.calendar)}
        return {"terms": terms, "units": self._units._asdict(), "facts": self._found}

    def _restore(self, state: State) -> None:
        terms = {**state["terms"], "calendar": Calendar(**state["terms"]["calendar"])}
        self._keep(Terms(**terms), Units(**state["units"]), state["facts"])
