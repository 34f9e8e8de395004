"""The neural models. Only a fit needs PyTorch: it ends in plain vectors, which a saved model holds.

Each model's network is in `networks`, which nothing imports before a fit.
"""

import math
from importlib import import_module

from pydantic import Field

from driftrec.errors import UnsupportedError
from driftrec.models.stopping import EpochSettings


class NeuralSettings(EpochSettings):
    """What every neural model accepts."""

    rate: float = Field(0.01, gt=0, le=1, description="Adam's learning rate.")
    batches: int = Field(256, ge=1, le=1_000_000, description="The most steps in an epoch.")
    gpu: bool = Field(True, description="Train on a GPU if there is one.")

    def batch_count(self, examples: int) -> int:
        """A step touches every weight, so a larger log gets larger batches as well as more."""
        return max(1, min(self.batches, math.isqrt(examples) // 8))


def require_torch(model: str) -> None:
    try:
        import_module("torch")
    except ImportError as error:
        raise UnsupportedError(
            f"Fitting {model} needs PyTorch, which could not be imported ({error}). In a checkout "
            'of driftrec, install the extra with: pip install ".[torch]"'
        ) from error
