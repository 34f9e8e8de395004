"""Tensor factorisation without side information."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from driftrec.data.log import EventLog
from driftrec.kernels.executor import Executor
from driftrec.kernels.memory import require_memory
from driftrec.models.factors import FactorModel
from driftrec.models.targets import PeriodSettings, damped
from driftrec.models.tf.cp_als import cp_als
from driftrec.tensor.cells import Cells


class TFSettings(PeriodSettings):
    search_space: ClassVar[dict[str, list[Any]]] = {"rank": [5, 10, 20, 40], "recent": [1, 3]}

    rank: int = Field(20, ge=1, le=1000, description="How many components.")
    recent: int = Field(
        3, ge=0, description="How many of the last periods a score averages. 0 is all of them."
    )
    iterations: int = Field(50, ge=1, le=100_000, description="The most rounds of least squares.")
    tolerance: float = Field(
        1e-5, ge=0, description="Stop once a round moves the fit by less than this."
    )


class TF(FactorModel[TFSettings]):
    """A CP model of the users × items × periods tensor, with unknown cells as zeros.

    1 + ln(count[u, i, t]) ≈ Σᵣ U[u, r] V[i, r] W[t, r], and a score puts the mean of the last
    three rows of W in the place of W[t]. From Dunlavy, Kolda and Acar, "Temporal link prediction
    using matrix and tensor factorizations", 2011. `recent=0` turns off the use of time.

    >>> import polars as pl
    >>> items = ["tea"] * 6 + ["mate"] * 3
    >>> events = pl.DataFrame({"user": "ann", "item": items, "time": range(1, 10)})
    >>> TF(rank=2).fit(events).recommend("ann", k=1, seen="allow")["item"].item()
    'mate'
    """

    name = "tf"
    summary = "CP factorisation of counts by user, item and period (Dunlavy et al. 2011)."
    settings_type = TFSettings

    def _fit(self, log: EventLog, executor: Executor) -> None:
        settings = self.settings
        periods = settings.periods(log)
        cells = Cells.of(log, periods)
        cells = cells.scaled(damped(cells.value) / cells.value)
        rows = sum(cells.shape) + len(cells.fibres())
        require_memory(rows * (settings.rank + 32) * 24, "This tf fit", "Lower rank.")
        start = np.random.default_rng(settings.seed)
        found = cp_als(
            cells,
            start.random((cells.shape[1], settings.rank)),
            start.random((cells.shape[2], settings.rank)),
            settings.iterations,
            settings.tolerance,
            executor,
        )
        lately = found.periods[-settings.recent :].mean(axis=0)
        facts = {"period": str(periods.length), "periods": cells.shape[2]}
        facts |= {"iterations": found.iterations, "fit": round(found.fit, 5)}
        self._keep(found.users * lately, found.items, facts)
