"""`ctf-als`: the taste signal as a model of its own."""

from typing import Any, ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from driftrec.data.log import EventLog
from driftrec.kernels.arrays import Codes, Floats, State
from driftrec.kernels.executor import Executor
from driftrec.models.factors import FactorModel
from driftrec.models.ledger import Ledger
from driftrec.models.settings import Settings
from driftrec.progress import progress
from driftrec.signals.events import Scale
from driftrec.signals.memory import Memory
from driftrec.signals.taste import Placement
from driftrec.signals.taste_fit import TasteFit, TasteOptions
from driftrec.tensor.features import Features

_ROUGH_SWEEPS = 2  # after these, rows start so near their answers that one step each will do


class TasteSettings(Settings):
    rank: int = Field(64, ge=1, le=512, description="The number of factors.")
    confidence: float = Field(
        4.0, gt=0, le=1e4, description="The weight of an event against an unknown cell."
    )
    ridge: float = Field(
        18.0, ge=1e-3, le=1e6, description="The penalty on the size of the factors."
    )
    attributes: float = Field(
        1.0, ge=0, le=1000, description="The weight of Y, the users' attributes. 0 leaves it out."
    )
    similarity: float = Field(
        0.1, ge=0, le=1000, description="The weight of Z, the users' neighbours. 0 leaves it out."
    )
    per_user_rate: bool = Field(True, description="Let each user's past fade at their own pace.")

    def options(self) -> TasteOptions:
        return TasteOptions(
            self.rank, self.confidence, self.ridge, self.attributes, self.similarity, self.seed
        )


class CTFALSSettings(TasteSettings):
    search_space: ClassVar[dict[str, list[Any]]] = {
        "rank": [32, 64, 128],
        "ridge": [9.0, 18.0, 36.0],
    }

    iterations: int = Field(10, ge=1, le=10_000, description="Sweeps over all the factors.")


class CTFALS(FactorModel[CTFALSSettings]):
    """The coupled tensor model made to rank, fitted by alternating least squares.

        X ≈ [[A, B, C]],  Y ≈ A Vᵀ,  Z ≈ [[A, U1, U2]],  score = Σ A[user] ∘ B[item] ∘ C[now]

    After Tahmasbi, Jalali and Shakeri (2021), with unknown cells as weak zeros and decayed counts
    as confidence, as in Hu, Koren and Volinsky (2008).

    >>> from driftrec import simulate
    >>> CTFALS(rank=16).fit(simulate(5000)).similar(user="u01", k=2).columns
    ['user', 'rank', 'score']
    """

    name = "ctf-als"
    summary = "The coupled tensor model made to rank, by alternating least squares."
    settings_type = CTFALSSettings
    per_user = ("users",)

    def _fit(self, log: EventLog, executor: Executor) -> None:
        settings, shape = self.settings, (len(log.users), len(log.items))
        scale, events = Scale.of(log, self.ledger.horizon)
        with progress("Fitting ctf-als", settings.iterations) as advance:
            fit = TasteFit(events, shape, attribute_rows(self.ledger), settings.options(), executor)
            # Only repeats show a pace, so without any there is nothing to remember.
            repeated = events if self.ledger.repeat_share else events.take(slice(0))
            memory = Memory.of(repeated, shape[0], scale.visit, executor)
            fit.look_back(0, memory.paces(settings.per_user_rate, executor)[1])
            del memory
            for sweep in range(settings.iterations):
                fit.sweep(steps=2 if sweep < _ROUGH_SWEEPS else 1)
                advance("sweeping")
        taste = fit.taste()
        self._placement = taste.placement
        self._keep(taste.users[: shape[0], : taste.rank], taste.items[:, : taste.rank], {})

    def _place(self, users: Codes, attributes: pl.DataFrame) -> Floats | None:
        return self._placement.of_table(attributes) if self._placement else None

    def _fold_in(self, users: Codes, attributes: pl.DataFrame, at: int) -> Floats:
        if (vectors := self._place(users, attributes)) is None:
            return np.tile(self._cold_scores(at), (len(users), 1))
        return self._items.scores(vectors)

    def _user_features(self) -> Features | None:
        return self._placement.features if self._placement else None

    def _state(self) -> State:
        return super()._state() | {"placement": self._placement and self._placement.state()}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self._placement = state["placement"] and Placement.restore(state["placement"])


def attribute_rows(ledger: Ledger) -> pl.DataFrame | None:
    """Every user's attributes, in order of code."""
    return ledger.user_attributes.rows(ledger.users.column) if ledger.user_attributes else None
