"""The unit of work on a device: as many cells as one round of calls takes, which stay there."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor

_NUMBERS_ON_A_CARD = 1 << 25  # a pass over them takes longer than launching it does
_NUMBERS_ON_A_PROCESSOR = 1 << 21  # they stay in its cache


class Stack(NamedTuple):
    """All factors, one below another, in both precisions."""

    wide: Tensor
    narrow: Tensor


class Part(ABC):
    @abstractmethod
    def squares(self, stack: Stack, gradient: Tensor | None, scale: float) -> Tensor:
        """The sum of squared errors, in float64 and still on the device.

        With a `gradient`, add to it `scale` times that of half the sum.
        """


def part_size(device: torch.device) -> int:
    """About how many numbers a part works on at once."""
    return _NUMBERS_ON_A_PROCESSOR if device.type == "cpu" else _NUMBERS_ON_A_CARD
