"""The coupled objective of `tensor/objective.py` in PyTorch, with its data resident on a device.

Points and gradients are float64 vectors on the device. An evaluation sends nothing there, and waits
for it once, for the value.
"""

import torch
from scipy.sparse import csr_array
from torch import Tensor

from driftrec.tensor.cells import Cells
from driftrec.tensor.device.attributes import Attributes
from driftrec.tensor.device.blocks import block_parts
from driftrec.tensor.device.listed import listed_parts
from driftrec.tensor.device.parts import Stack
from driftrec.tensor.device.sums import sent
from driftrec.tensor.layout import Factors, Layout
from driftrec.tensor.objective import extents
from driftrec.tensor.pieces import Modes
from driftrec.tensor.similarity import Similarities
from driftrec.tensor.sparse import Fibres


class DeviceObjective:
    """A function of one flat vector that holds all factors."""

    def __init__(
        self, x: Cells, y: csr_array | None, z: Similarities | None, rank: int, device: torch.device
    ) -> None:
        self._device = device
        self.cells, heights = extents(x, y, z)
        self.layout = Layout.whole(heights, rank)
        a1, a2, a3, v, u1, u2, _ = self.layout.starts.tolist()
        self._parts = {"x": listed_parts([Fibres.of(x)], Modes(a1, a2, a3), rank, device)}
        if y is not None and "y" in self.cells:
            self._parts["y"] = [Attributes(y, a1, v, device)]
        if z is not None and "z" in self.cells:
            place = (Modes(a1, u1, u2), rank, device)
            self._parts["z"] = block_parts(z.bands, *place) + listed_parts(z.listed, *place)

    def start(self, seed: int) -> Tensor:
        return sent(self.layout.start(seed), self._device)

    def fitted(self, point: Tensor) -> Factors:
        """The factors in a point, back on the host in float32."""
        return self.layout.factors(point.float().cpu().numpy())

    def value(self, point: Tensor) -> float:
        return self._value(point, None)

    def evaluate(self, point: Tensor) -> tuple[float, Tensor]:
        gradient = torch.zeros_like(point)
        return self._value(point, gradient.view(-1, self.layout.rank)), gradient

    def _value(self, point: Tensor, gradient: Tensor | None) -> float:
        wide = point.view(-1, self.layout.rank)
        stack = Stack(wide, wide.float())
        halves = [
            part.squares(stack, gradient, 1 / size) / (2 * size)
            for name, size in self.cells.items()
            for part in self._parts[name]
        ]
        return float(torch.stack(halves).sum())
