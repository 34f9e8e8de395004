"""The error of A1·Vᵀ on Y, on a device."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from driftrec.tensor.device.parts import Part, Stack
from driftrec.tensor.device.sums import Scatter, sent


class Attributes(Part):
    """All of Y. Gram matrices stand in for its zeros, which takes float64."""

    def __init__(self, y: csr_array, a1: int, v: int, device: torch.device) -> None:
        """`a1` and `v` are the rows of the stack at which those factors start."""
        self._users, self._columns = slice(a1, a1 + y.shape[0]), slice(v, v + y.shape[1])
        cells = y.astype(np.float64).tocoo()
        users, columns = cells.row + a1, cells.col + v
        # A cell pulls on its user and on its column, so one product makes Y·V and Yᵀ·A1.
        self._scatter = Scatter(np.r_[users, columns], device, np.r_[columns, users])
        self._values = sent(np.tile(cells.data, 2), device)
        self._norm = float(cells.data @ cells.data)

    def squares(self, stack: Stack, gradient: Tensor | None, scale: float) -> Tensor:
        a, v = stack.wide[self._users], stack.wide[self._columns]
        of_a, of_v = a.mT @ a, v.mT @ v
        pulled = self._scatter.sums(stack.wide, self._values)
        if gradient is not None:
            gradient[self._users].addmm_(a, of_v, alpha=scale)
            gradient[self._columns].addmm_(v, of_a, alpha=scale)
            self._scatter.add(gradient, pulled, -scale)
        pulled_rows = stack.wide.index_select(0, self._scatter.rows)
        return (of_a * of_v).sum() - pulled_rows.flatten() @ pulled.flatten() + self._norm
