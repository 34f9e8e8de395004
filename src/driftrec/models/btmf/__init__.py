"""Bayesian temporal matrix factorisation."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from driftrec.data.log import EventLog
from driftrec.kernels.executor import Executor
from driftrec.models.btmf.sampler import Sampler
from driftrec.models.paths import PathModel, Paths
from driftrec.models.targets import Targets, TargetSettings
from driftrec.progress import progress


class BTMFSettings(TargetSettings):
    search_space: ClassVar[dict[str, list[Any]]] = {"rank": [10, 20], "stiffness": [1, 10, 100]}

    rank: int = Field(20, ge=1, le=200, description="How many factors.")
    stiffness: float = Field(
        10.0, ge=1e-3, le=1e4, description="How closely a user's transition follows everyone's."
    )
    burn_in: int = Field(40, ge=0, le=100_000, description="Sweeps that are thrown away.")
    samples: int = Field(60, ge=1, le=100_000, description="Sweeps that are averaged.")
    transitions: bool = Field(
        True, description="Learn each user's transition. Without it, factors walk at random."
    )


class BTMF(PathModel[BTMFSettings]):
    """Each user's factors move from period to period by that user's own matrix.

    r(u, i, t) ~ N(xᵤₜ · vᵢ, σ²) and xᵤₜ ~ N(Bᵤ xᵤ,ₜ₋₁, Λ⁻¹), with Gaussian–Wishart priors, by Gibbs
    sampling. After Zhang, Wang, Yu, Sun and Lim, "Latent factor transition for dynamic
    collaborative filtering", 2014.

    >>> import polars as pl
    >>> rows = [(u, i, t, [5, 1][(u + i) % 2]) for u in range(6) for i in range(8) for t in (1, 2)]
    >>> events = pl.DataFrame(rows, ["user", "item", "time", "rating"], orient="row")
    >>> pairs = pl.DataFrame({"user": [0, 1], "item": 0})
    >>> (BTMF(rank=2).fit(events).predict(pairs)["rating"] > 3).to_list()
    [True, False]
    """

    name = "btmf"
    summary = "Bayesian factors that move by each user's own matrix (after Zhang et al. 2014)."
    settings_type = BTMFSettings

    def _fit(self, log: EventLog, executor: Executor) -> None:
        settings = self.settings
        targets = Targets.of(log, settings, self.name, np.random.default_rng(settings.seed))
        period, ends = targets.numbered_periods()
        sampler = Sampler(targets, period, settings, executor)
        sums: list[Any] = [0, 0, 0]
        with progress("Fitting btmf", settings.burn_in + settings.samples) as advance:
            for sweep in range(-settings.burn_in, settings.samples):
                loss = sampler.sweep()
                if sweep >= 0:
                    sums = [old + new for old, new in zip(sums, sampler.vectors(), strict=True)]
                advance(f"loss {loss:.4f}")
        along, ahead, items = (part / settings.samples for part in sums)
        users = Paths(sampler.steps.owner, sampler.steps.period, along, ahead)
        facts = {"period": str(targets.periods.length), "loss": round(loss, 5)}
        self._keep(users, Paths.still(items), ends, targets.units, facts)
