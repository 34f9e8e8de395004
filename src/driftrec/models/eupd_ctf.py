"""Coupled tensor factorization with per-user decay, as published, and its two simpler forms.

Tahmasbi, Jalali and Shakeri (2021), "Modeling user preference dynamics with coupled tensor
factorization for social media recommendation".
"""

from functools import partial
from typing import Any, ClassVar, TypeVar

import numpy as np
import polars as pl
from pydantic import Field

from driftrec.data.log import EventLog
from driftrec.errors import TooLargeError
from driftrec.kernels.arrays import Array, Codes, Floats, State
from driftrec.kernels.executor import Executor
from driftrec.kernels.memory import require_memory
from driftrec.kernels.team import ALONE, Team
from driftrec.models.factors import FactorModel
from driftrec.models.targets import PeriodSettings
from driftrec.progress import is_inner, notice, progress
from driftrec.tensor.cells import Cells
from driftrec.tensor.device import choose_device
from driftrec.tensor.dynamics import exponential_decay, flat_decay, preference_dynamics
from driftrec.tensor.features import Features
from driftrec.tensor.layout import Factors
from driftrec.tensor.ncg import INTERRUPTED, Convergence, Limits, minimize
from driftrec.tensor.objective import CoupledObjective
from driftrec.tensor.points import Space, descent_bytes
from driftrec.tensor.similarity import Similarities, similarities

_LARGEST_COUNT = 1e15  # beyond it, gradients overflow float32
_WEAKEST_DIRECTION = 1e-3  # of V, as a share of its strongest; the rest is left to the typical user


class CTFSettings(PeriodSettings):
    """The settings of all three models."""

    search_space: ClassVar[dict[str, list[Any]]] = {"rank": [5, 10, 20], "iterations": [50, 500]}

    rank: int = Field(20, ge=1, description="The number of components, R.")
    iterations: int = Field(Limits.iterations, ge=1, description="The most iterations.")
    evaluations: int = Field(
        Limits.evaluations, ge=2, description="The most evaluations of the objective."
    )
    tolerance: float = Field(
        Limits.tolerance, ge=0, description="Stop when an iteration gains this share or less."
    )
    gradient_tolerance: float = Field(
        Limits.gradient_tolerance,
        ge=0,
        description="Stop when the gradient has shrunk to this share of its starting length.",
    )

    @property
    def limits(self) -> Limits:
        return Limits(self.iterations, self.evaluations, self.tolerance, self.gradient_tolerance)


class EUPDCTFSettings(CTFSettings):
    """Those, and the settings of the similarity tensor."""

    omega: float = Field(
        3, ge=1, le=1e9, description="Users who share fewer items than this count as less similar."
    )
    neighbours: int | None = Field(
        None,
        ge=1,
        lt=2**31,
        description="Keep this many similar users for each user and period. By default all.",
    )


C = TypeVar("C", bound=CTFSettings)


class _CoupledModel(FactorModel[C]):
    """A user's scores are their cells in the last period of [[A1, A2, A3]]."""

    factors: Factors
    convergence: Convergence
    per_user = ("factors/A1", "factors/U1")
    takes_device = True
    _decay = staticmethod(exponential_decay)

    @classmethod
    def _check_device(cls, device: str) -> None:
        choose_device(device, cls.name, float64=True)

    def __getattr__(self, name: str) -> Any:
        """Asking for `factors` or `convergence` brings a model home from a cluster."""
        if name in ("factors", "convergence") and self._remote:
            self._fitted()
        return self.__getattribute__(name)

    def _similarities(
        self, counts: Cells, executor: Executor, **options: Any
    ) -> Similarities | None:
        return None

    def _fit(self, log: EventLog, executor: Executor) -> None:
        settings, team = self.settings, executor.team
        periods = settings.periods(log)
        counts = Cells.of(log, periods)
        if (largest := max(team.gather(counts.value.max()))) > _LARGEST_COUNT:
            raise TooLargeError(
                f"One user's counts of one item add up to {largest:.3g} in a period, and "
                f"{self.name} takes at most {_LARGEST_COUNT:.0e}. Scale the counts down."
            )
        known = self.ledger.user_attributes
        table = known.rows(log.users.column) if known else pl.DataFrame()
        self._features = Features.fit(table, team)
        self._period = str(periods.length)
        x, y = self._decay(counts, preference_dynamics(counts)), self._features.encode(table)
        with_z = isinstance(settings, EUPDCTFSettings)
        needed = descent_bytes(x, 1 + bool(y.shape[1]) + with_z, with_z, settings.rank, team)
        job = f"A fit of rank {settings.rank:,}"
        require_memory(needed, job, "Lower the setting rank.")
        if self._device is None:
            z = self._similarities(counts, executor)
            del counts
            if z is not None:  # each may fit where the two do not
                require_memory(needed, job, "Lower the setting rank or neighbours.")
            objective = Space(CoupledObjective(x, y, z, settings.rank, executor))
            del x, z  # the objective has its own copies
            self._descend(objective)
        else:
            from driftrec.tensor.device.residence import objective_on

            device = choose_device(self._device, self.name)
            build_z = partial(self._similarities, counts, executor)
            with objective_on(device, x, y, build_z, settings.rank, executor) as resident:
                self._descend(resident)

    def _descend(self, objective: Any) -> None:
        """Minimise a `Space` or a `DeviceObjective`, each of which has vectors of its own."""
        settings = self.settings
        with progress(f"Fitting {self.name}") as advance:
            point, self.convergence = minimize(
                objective,
                objective.start(settings.seed),
                settings.limits,
                lambda record: advance(f"objective {record.values[-1]:.6g}"),
            )
        if self.convergence.stopped == INTERRUPTED:
            if is_inner():  # a backtest must not go on, and score a model that is half fitted
                raise KeyboardInterrupt
            done = self.convergence.iterations
            notice(f"Interrupted. The model keeps the factors of iteration {done:,}.")
        self._cells = objective.cells
        self._adopt(objective.fitted(point))

    def _adopt(self, factors: Factors) -> None:
        self.factors = factors
        self._placing = np.linalg.pinv(factors.V.astype(np.float64), _WEAKEST_DIRECTION).T.copy()
        self._meet(ALONE)

    def _meet(self, team: Team) -> None:
        factors = self.factors
        users, items = factors.A1.astype(np.float64), factors.A2 * factors.A3[-1].astype(np.float64)
        sums, squares = team.sum(np.stack([users.sum(axis=0), np.square(users).sum(axis=0)]))
        self._typical = sums / team.sum(len(users))
        # A component's factors can trade scale. Sharing it evenly gives cosines a meaning.
        user_norms, item_norms = np.sqrt(squares) + 1e-30, np.linalg.norm(items, axis=0) + 1e-30
        self._balance = np.sqrt(item_norms / user_norms)
        self._keep(users * self._balance, items / self._balance, {})

    def _place(self, users: Codes, attributes: pl.DataFrame) -> Array:
        """A user's row of A1 or, for new attributes, the typical row moved to fit them."""
        y = self._features.encode(attributes)
        expected = (self.factors.V * self._typical).sum(axis=1)
        vectors = y @ self._placing + (self._typical - expected @ self._placing)
        rows = np.flatnonzero(users >= 0)
        if known := self.ledger.user_attributes:
            fitted = self._features.encode(known.rows(self.ledger.users.decode(users[rows])))
            same = rows[(y[rows] != fitted).sum(axis=1) == 0]
            vectors[same] = self.factors.A1[users[same]]
        vectors[y.sum(axis=1) == 0] = np.nan
        return np.asarray(vectors * self._balance)

    def _fold_in(self, users: Codes, attributes: pl.DataFrame, at: int) -> Floats:
        vectors = self._place(users, attributes)
        scores = self._items.scores(vectors)
        scores[np.isnan(vectors[:, 0])] = self._cold_scores(at)
        return scores

    def _user_features(self) -> Features:
        return self._features

    def _facts(self) -> dict[str, Any]:
        return {
            "period": self._period,
            "periods with events": len(self.factors.A3),
            "attribute columns": len(self.factors.V),
            **{f"cells of {term.upper()}": size for term, size in self._cells.items()},
            "iterations": self.convergence.iterations,
            "evaluations": self.convergence.evaluations,
            "starting objective": self.convergence.values[0],
            "objective": self.convergence.values[-1],
            "stopped by": self.convergence.stopped,
        }

    def _state(self) -> State:
        return {
            "factors": self.factors._asdict(),
            "features": self._features.state(),
            "convergence": self.convergence.state(),
            "period": self._period,
            "cells": self._cells,
        }

    def _restore(self, state: State) -> None:
        self._features = Features.restore(state["features"])
        self.convergence = Convergence.restore(state["convergence"])
        self._period, self._cells = state["period"], state["cells"]
        self._adopt(Factors(**state["factors"]))


class EUPDCTF(_CoupledModel[EUPDCTFSettings]):
    """EUPD-CTF2: decayed counts X, attributes Y and similarities Z share the users' factor.

    It minimises ‖X − [[A1, A2, A3]]‖² / 2|X| + ‖Y − A1·Vᵀ‖² / 2|Y| + ‖Z − [[A1, U1, U2]]‖² / 2|Z|.

    >>> log = pl.DataFrame({"user": list("aaabb"), "item": list("xxyxy"), "time": [1, 1, 1, 1, 1]})
    >>> model = EUPDCTF(rank=2).fit(log)
    >>> model.convergence.converged
    True
    >>> best = model.recommend("a", seen="allow")
    >>> best["item"].to_list(), best["score"].round(2).to_list()
    (['x', 'y'], [2.0, 1.0])
    """

    name = "eupd-ctf2"
    summary = "Coupled tensor factorization with per-user decay and similar users, as published."
    settings_type = EUPDCTFSettings

    def _similarities(self, counts: Cells, executor: Executor, **options: Any) -> Similarities:
        omega, neighbours = self.settings.omega, self.settings.neighbours
        return similarities(counts, omega, executor, neighbours, rank=self.settings.rank, **options)


class EUPDCTF1(_CoupledModel[CTFSettings]):
    """EUPD-CTF1: `EUPDCTF` without the similarity tensor."""

    name = "eupd-ctf1"
    summary = "eupd-ctf2 without the similarities between users."
    settings_type = CTFSettings


class UPDCTF(_CoupledModel[CTFSettings]):
    """UPD-CTF: `EUPDCTF1` with every earlier period of a user weighted by 1 − UPD."""

    name = "upd-ctf"
    summary = "eupd-ctf1 with one weight for all of a user's earlier periods."
    settings_type = CTFSettings
    _decay = staticmethod(flat_decay)
