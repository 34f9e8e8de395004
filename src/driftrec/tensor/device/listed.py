"""The error of a CP model on a list of cells, on a device.

Each fibre is cut into bags. No temporary has a row for each cell, only one number.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from driftrec.kernels.arrays import offsets
from driftrec.kernels.executor import balanced_spans
from driftrec.tensor.device.parts import Part, Stack, part_size
from driftrec.tensor.device.sums import BAG, Scatter, bag_sums, bagged, sent
from driftrec.tensor.pieces import Modes
from driftrec.tensor.sparse import Fibres


def listed_parts(
    blocks: Iterable[Fibres], modes: Modes, rank: int, device: torch.device
) -> list[Part]:
    """The parts for these cells of [[left, right, period]]."""
    return [_Listed(fibres, modes, device) for fibres in _recut(blocks, rank, part_size(device))]


def _recut(blocks: Iterable[Fibres], rank: int, size: int) -> Iterator[Fibres]:
    """The same fibres in blocks of about `size` numbers: one for a cell, two rows for a bag."""
    waiting: list[Fibres] = []
    held = 0
    for block in blocks:
        cells = offsets(block.sizes)
        numbers = cells + 2 * rank * offsets(-(-block.sizes // BAG))
        for first, stop in balanced_spans(numbers, numbers[-1] // size + 1):
            more, span = numbers[stop] - numbers[first], slice(cells[first], cells[stop])
            if waiting and held + more > size:
                yield Fibres.joined(waiting)
                waiting, held = [], 0
            if more:
                heads = (block.left[first:stop], block.period[first:stop], block.sizes[first:stop])
                waiting.append(Fibres(*heads, block.right[span], block.values[span]))
                held += more
    if waiting:
        yield Fibres.joined(waiting)


class _Listed(Part):
    def __init__(self, fibres: Fibres, modes: Modes, device: torch.device) -> None:
        counts, starts = bagged(fibres.sizes)
        heads = np.stack([fibres.left + modes.left, fibres.period + modes.period])
        heads, right = np.repeat(heads, counts, axis=1), fibres.right + modes.right
        bag = np.repeat(np.arange(len(starts), dtype=np.int32), np.diff(starts, append=len(right)))
        self._heads, self._values = sent(heads.ravel(), device), sent(fibres.values, device)
        self._bags = (sent(right, device), sent(starts, device))
        # What a bag pulls, times its left row, belongs to its period, and the other way round.
        self._to_heads = Scatter(heads[::-1].ravel(), device)
        self._to_right = Scatter(right, device, bag)

    def squares(self, stack: Stack, gradient: Tensor | None, scale: float) -> Tensor:
        heads = torch.unflatten(stack.narrow.index_select(0, self._heads), 0, (2, -1))
        scaled = heads[0] * heads[1]
        errors = self._predictions(stack.narrow, scaled).sub_(self._values)
        if gradient is not None:
            shares = heads.mul_(bag_sums(stack.narrow, *self._bags, errors)).flatten(0, 1)
            self._to_heads.add(gradient, self._to_heads.sums(shares), scale)
            self._to_right.add(gradient, self._to_right.sums(scaled, errors), scale)
        errors = errors.double()
        return errors @ errors

    def _predictions(self, table: Tensor, scaled: Tensor) -> Tensor:
        """Each cell's right row times its bag's row of `scaled`.

        That is the derivative of Σ scaled · bag_sums by the cell's weight, whatever the weights
        are, and PyTorch makes it in one kernel. Gathering both rows would move 6 × rank numbers.
        """
        with torch.enable_grad():
            weights = self._values.detach().requires_grad_()
            return torch.autograd.grad(bag_sums(table, *self._bags, weights), weights, scaled)[0]
