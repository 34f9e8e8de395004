"""A recurrent network that predicts each user's next item."""

from typing import Any, ClassVar

from pydantic import Field

from driftrec.data.log import EventLog
from driftrec.kernels.executor import Executor
from driftrec.models.factors import FactorModel
from driftrec.models.neural import NeuralSettings
from driftrec.tensor.device import require_room


class GRU4RecSettings(NeuralSettings):
    search_space: ClassVar[dict[str, list[Any]]] = {"sampling": [0.0, 0.5], "penalty": [0.1, 1.0]}

    epochs: int = Field(16, ge=1, le=10_000, description="The most passes over the data.")
    hidden: int = Field(48, ge=1, le=4096, description="The width of the GRU and of an item.")
    window: int = Field(32, ge=1, le=10_000, description="How many events the GRU reads in a row.")
    negatives: int = Field(128, ge=1, le=100_000, description="Items drawn for each batch.")
    sampling: float = Field(
        0.0, ge=0, le=1, description="They are drawn by their popularity to this power."
    )
    penalty: float = Field(0.5, ge=0, le=100, description="On the squares of their scores.")
    dropout: float = Field(0.2, ge=0, lt=1, description="Of the GRU's output, in training.")
    sequences: bool = Field(True, description="Keep each user's events in order, or shuffle them.")


class GRU4Rec(FactorModel[GRU4RecSettings]):
    """A GRU reads a user's items in order, and its state scores the next one.

    loss = −ln Σⱼ sⱼ σ(rᵢ − rⱼ) + penalty · Σⱼ sⱼ rⱼ² (BPR-max), where i is the next item, j runs
    over drawn items, and s is the softmax of their scores. From Hidasi and Karatzoglou, "Recurrent
    neural networks with top-k gains for session-based recommendations", 2018.

    >>> import polars as pl
    >>> rows = [(u, "abcd"[(u + t) % 4], t) for u in range(8) for t in range(6)]
    >>> events = pl.DataFrame(rows, ["user", "item", "time"], orient="row")
    >>> GRU4Rec(epochs=30).fit(events).recommend(0, k=1, seen="allow")["item"].item()
    'c'
    """

    name = "gru4rec"
    summary = "A GRU over each user's items, with the BPR-max loss (Hidasi and Karatzoglou 2018)."
    settings_type = GRU4RecSettings
    takes_device = True

    def _fit(self, log: EventLog, executor: Executor) -> None:
        device = self.settings.device(self.name, self._device)
        from driftrec.models.neural.networks.gru4rec import GRU4RecNetwork
        from driftrec.models.neural.networks.training import seeded

        settings = self.settings
        batch = len(log) // settings.batch_count(len(log))
        numbers = (8 * len(log.items) + 3 * len(log.users) + 50 * settings.hidden) * settings.hidden
        numbers += batch * (30 * settings.hidden + 10 * settings.negatives)
        require_room(device, 4 * numbers, "This gru4rec fit", "Lower hidden or raise batches.")
        with seeded(settings, device):
            network = GRU4RecNetwork(log, settings, device)
            facts = network.learn(self.name)
            self._keep(*network.factors(), facts)
