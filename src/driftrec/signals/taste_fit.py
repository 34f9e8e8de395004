"""Fits taste: turns events into the tensors of the coupled model, and sweeps it forward in time."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from driftrec.kernels.arrays import Floats, Mask, drawn
from driftrec.kernels.executor import Executor, spans
from driftrec.kernels.memory import require_memory
from driftrec.kernels.team import Team
from driftrec.kernels.vectors import LANES, zeros
from driftrec.signals.events import Events
from driftrec.signals.pace import REMEMBERED
from driftrec.signals.taste import Placement, Taste
from driftrec.tensor.als import CoupledALS, Penalties
from driftrec.tensor.cells import Cells
from driftrec.tensor.features import Features
from driftrec.tensor.similarity import nearest_similarities

_PERIODS = 24  # older events join the oldest period
_NEVER_FORGOTTEN = 0.03
_STEADINESS = 0.5
_USUAL_MASS = 50
_USERS_IN_A_BLOCK = 8192
_USERS_OF_A_CELL, _NEIGHBOURS, _OMEGA = 8, 10, 3


@dataclass(frozen=True)
class TasteOptions:
    rank: int
    confidence: float
    ridge: float
    attributes: float
    similarity: float
    seed: int

    def ridge_for(self, events: int) -> float:
        """Small logs have few cells to set against the ridge, which would flatten every factor."""
        return self.ridge * min(1.0, math.sqrt(events / 30_000))


class TasteFit:
    """A period is one unit of the crowd's clock, so that every cut falls between two periods."""

    def __init__(
        self,
        events: Events,
        shape: tuple[int, int],
        attributes: pl.DataFrame | None,
        options: TasteOptions,
        executor: Executor,
    ) -> None:
        rank, team = options.rank, executor.team
        self._options, self._executor = options, executor
        needed = 24 * sum(shape) * rank + 4 * shape[0] * 5 * _PERIODS + 100 * len(events.user)
        require_memory(needed, f"Fitting factors of rank {rank}", "Lower the setting rank.")
        self._ridge = options.ridge_for(team.sum(len(events.user)))
        x = _counts(events, shape, team)
        periods = x.shape[2]
        mass = np.bincount(x.user * np.int64(periods) + x.period, x.value, shape[0] * periods)
        self._mass = mass = mass.reshape(-1, periods).astype(np.float32)
        self._features = self._y = z = None
        if attributes is not None and options.attributes:
            features = Features.fit(attributes, team)
            if features.attributes:
                self._features, self._y = features, features.indicators(attributes)
        if options.similarity:
            z = nearest_similarities(_thinned(x, options.seed, team), _OMEGA, _NEIGHBOURS, executor)
            z = _confident(z, options.confidence)
        x = _confident(x, options.confidence)
        penalties = Penalties(self._ridge, _STEADINESS, options.attributes, options.similarity)
        self._als = CoupledALS(x, self._y, z, rank, penalties, options.seed, executor)
        self._decay = zeros(self._als.guests.size, periods)
        self._users = zeros(shape[0] + 1, -(-rank // LANES) * LANES)  # with Taste's spare row

    def look_back(self, back: int, half_lives: Floats) -> None:
        """Hide the last `back` periods, and fade the others at each user's pace."""
        self._seen = self._mass.shape[1] - back
        ages = np.arange(self._seen - 1, -back - 1, -1, dtype=np.float32)

        def fill(span: tuple[int, int]) -> None:
            rows = slice(*span)
            fade = np.exp2(-ages.clip(0) / (half_lives[rows, None] * np.float32(REMEMBERED)))
            decay = (_NEVER_FORGOTTEN + (1 - _NEVER_FORGOTTEN) * fade) * (ages >= 0)
            # The more a user has had, the less each item says. This also keeps a fast pace from
            # costing a user their weight in the fit.
            mass = (decay * self._mass[rows]).sum(axis=1, keepdims=True)
            self._decay[rows] = decay / np.sqrt(mass / _USUAL_MASS + 0.7)

        self._executor.map(fill, spans(len(self._mass), _USERS_IN_A_BLOCK))
        self._als.guests.refresh(self._decay)

    def sweep(self, steps: int) -> None:
        self._als.sweep(self._decay, self._seen, steps)

    def taste(self) -> Taste:
        """The factors as they stand. The next call writes over their users."""
        users, rank, placement, executor = self._users, self._options.rank, None, self._executor
        active: Mask = self._mass[:, : self._seen].sum(axis=1) > 0
        np.multiply(self._als.users, active[:, None], out=users[: len(active), :rank])
        if self._features is not None and self._y is not None:
            matrix, idle = self._y.matrix, np.flatnonzero(~active)
            placement = Placement.fit(self._features, matrix, self._als.users, active, executor)
            users[idle, :rank] = placement.of(matrix[idle])
        items, confidence = self._als.items, self._options.confidence
        return Taste.of(users, items, confidence, self._ridge, placement, executor)


def _counts(events: Events, shape: tuple[int, int], team: Team) -> Cells:
    """The root of each user's summed liking of each item in each period."""
    age = np.minimum(-events.crowd_time, _PERIODS - 1).astype(np.int32)
    periods = max(team.gather(int(age.max()))) + 1
    liking = None if events.liking.min() == 1 else events.liking
    x = Cells.summed(events.user, events.item, periods - 1 - age, liking, (*shape, periods))
    np.sqrt(x.value, out=x.value)
    return x


def _confident(cells: Cells, confidence: float) -> Cells:
    return replace(cells, value=np.multiply(cells.value, confidence, dtype=np.float32))


def _thinned(x: Cells, seed: int, team: Team) -> Cells:
    """About so many users of each item in each period, so that finding pairs takes linear time."""
    cell = x.item * np.int64(x.shape[2]) + x.period
    crowd = team.sum(np.bincount(cell, minlength=x.shape[1] * x.shape[2]).astype(np.int32))
    chance = drawn(np.random.default_rng(seed).random, team.borders(len(x))[team.member], len(x))
    kept = np.flatnonzero((chance * crowd[cell] < _USERS_OF_A_CELL) & (x.value > 0))
    return replace(
        x, user=x.user[kept], item=x.item[kept], period=x.period[kept], value=x.value[kept]
    )
