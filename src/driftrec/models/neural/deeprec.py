"""A feed-forward network on pooled item embeddings."""

from typing import Any, ClassVar

from pydantic import Field

from driftrec.data.log import EventLog
from driftrec.kernels.executor import Executor
from driftrec.models.factors import FactorModel
from driftrec.models.neural import NeuralSettings
from driftrec.tensor.device import require_room


class DeepRecSettings(NeuralSettings):
    search_space: ClassVar[dict[str, list[Any]]] = {
        "novelty": [0.0, 0.1, 0.3],
        "hidden": [16, 32, 64],
    }

    embedding: int = Field(150, ge=1, le=4096, description="The width of an item's embedding.")
    hidden: int = Field(32, ge=1, le=4096, description="The width of the network's two layers.")
    novelty: float = Field(
        0.1, ge=0, le=2, description="An item's loss is weighted by its popularity to minus this."
    )
    draws: int = Field(
        32, ge=1, le=100_000, description="The most items of a user that an epoch leaves out."
    )
    negatives: int = Field(256, ge=1, le=100_000, description="Items drawn for each batch.")
    pooling: bool = Field(True, description="Read the user's items. Without it, all lists agree.")


class DeepRec(FactorModel[DeepRecSettings]):
    """Leave one of a user's items out, and predict it from the mean embedding of the others.

    loss = −Σ popularity(i)^−novelty · ln softmax(net(mean of eⱼ over the user's j ≠ i))ᵢ. It makes
    no use of time. After Zhang, Du, Yoshida and Yang, "DeepRec: a deep neural network approach to
    recommendation with item embedding and weighted loss function", 2019.

    >>> import polars as pl
    >>> rows = [(u, f"{'ab'[u % 2]}{i}", 1) for u in range(10) for i in range(3) if u or i]
    >>> events = pl.DataFrame(rows, ["user", "item", "time"], orient="row")
    >>> DeepRec(epochs=20).fit(events).recommend(0, k=1)["item"].item()
    'a0'
    """

    name = "deeprec"
    summary = "A feed-forward net on a user's pooled items, without time (after Zhang et al. 2019)."
    settings_type = DeepRecSettings
    takes_device = True

    def _fit(self, log: EventLog, executor: Executor) -> None:
        device = self.settings.device(self.name, self._device)
        from driftrec.models.neural.networks.deeprec import DeepRecNetwork
        from driftrec.models.neural.networks.training import seeded

        settings, width = self.settings, self.settings.embedding + self.settings.hidden
        examples = min(len(log), len(log.users) * settings.draws)
        batch = examples // settings.batch_count(examples)
        numbers = (8 * len(log.items) + 3 * len(log.users)) * width
        numbers += 6 * batch * (width + settings.negatives)
        require_room(device, 4 * numbers, "This deeprec fit", "Lower embedding or raise batches.")
        with seeded(settings, device):
            network = DeepRecNetwork(log, settings, device)
            facts = network.learn(self.name)
            self._keep(*network.factors(), facts)
