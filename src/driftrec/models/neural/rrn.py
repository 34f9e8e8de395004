"""Recurrent recommender networks."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from driftrec.data.log import EventLog
from driftrec.kernels.executor import Executor
from driftrec.models.neural import NeuralSettings
from driftrec.models.paths import PathModel
from driftrec.models.targets import Targets, TargetSettings
from driftrec.tensor.device import require_room


class RRNSettings(TargetSettings, NeuralSettings):
    search_space: ClassVar[dict[str, list[Any]]] = {"penalty": [0.03, 0.1], "hidden": [16, 40]}

    rank: int = Field(20, ge=1, le=1000, description="How many static factors, and moving ones.")
    hidden: int = Field(32, ge=1, le=1000, description="The width of each LSTM.")
    penalty: float = Field(0.1, ge=0, le=10, description="On the square of each static factor.")
    recurrent: bool = Field(True, description="Use the LSTMs. Without them, factors are static.")


class RRN(PathModel[RRNSettings]):
    """One LSTM reads a user's ratings period by period, and another reads an item's.

    r(u, i, t) = hᵤₜ · gᵢₜ + pᵤ · qᵢ + bᵤ + bᵢ, where h and g are projections of the LSTMs' states
    after the periods before t. After Wu, Ahmed, Beutel, Smola and Jing, "Recurrent recommender
    networks", 2017.

    >>> import polars as pl
    >>> rows = [(u, i, t, [5, 1][i]) for u in range(4) for i in (0, 1) for t in (1, 2, 3)]
    >>> events = pl.DataFrame(rows, ["user", "item", "time", "rating"], orient="row")
    >>> pairs = pl.DataFrame({"user": 0, "item": [0, 1]})
    >>> (RRN(epochs=20).fit(events).predict(pairs)["rating"] > 3).to_list()
    [True, False]
    """

    name = "rrn"
    summary = "LSTMs over each user's and item's ratings by period (after Wu et al. 2017)."
    settings_type = RRNSettings
    takes_device = True

    def _fit(self, log: EventLog, executor: Executor) -> None:
        device = self.settings.device(self.name, self._device)
        from driftrec.models.neural.networks.rrn import RRNNetwork
        from driftrec.models.neural.networks.training import seeded

        settings = self.settings
        targets = Targets.of(log, settings, self.name, np.random.default_rng(settings.seed))
        period, ends = targets.numbered_periods()
        owners = targets.user_count + targets.item_count
        rows = 8 * owners + 6 * min(len(targets), owners * len(ends))
        rows += 16 * (len(targets) + owners * len(ends)) // settings.batch_count(len(targets))
        remedy = "Lower rank or hidden, raise batches, or lengthen period."
        require_room(device, 4 * rows * (settings.rank + settings.hidden), "This rrn fit", remedy)
        with seeded(settings, device):
            network = RRNNetwork(targets, period, settings, device)
            facts = {"period": str(targets.periods.length), **network.learn(self.name)}
            self._keep(network.users.paths(0), network.items.paths(1), ends, targets.units, facts)
