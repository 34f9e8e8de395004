"""The neural models. Only a fit needs PyTorch: it ends in plain vectors, which a saved model holds.

Each model's network is in `networks`, which nothing imports before a fit.
"""

import math
from typing import TYPE_CHECKING

from pydantic import Field

from driftrec.models.stopping import EpochSettings
from driftrec.tensor.device import choose_device

if TYPE_CHECKING:
    import torch


class NeuralSettings(EpochSettings):
    """What every neural model accepts."""

    rate: float = Field(0.01, gt=0, le=1, description="Adam's learning rate.")
    batches: int = Field(256, ge=1, le=1_000_000, description="The most steps in an epoch.")
    gpu: bool = Field(True, description="Train on a GPU if there is one.")

    def batch_count(self, examples: int) -> int:
        """A step touches every weight, so a larger log gets larger batches as well as more."""
        return max(1, min(self.batches, math.isqrt(examples) // 8))

    def device(self, model: str, asked: str | None) -> "torch.device":
        """Where to train. A device that the fit names counts for more than `gpu`."""
        return choose_device("cpu" if asked is None and not self.gpu else asked, model)
