"""The error of a CP model on the well-filled periods of Z, on a device.

Bands are cut into squares of one size, so that one batched product serves many periods. A square
beside the diagonal is held once, and also serves as its mirror image.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from driftrec.kernels.arrays import Codes, Floats
from driftrec.kernels.executor import spans
from driftrec.tensor.dense import Band
from driftrec.tensor.device.parts import Part, Stack, part_size
from driftrec.tensor.device.sums import Scatter, sent
from driftrec.tensor.pieces import Modes

_SIDE = 128


class _Square(NamedTuple):
    """Zero means unknown, and stands in the rows and columns that only fill the square."""

    period: int
    left: Codes
    right: Codes
    known: Floats


def block_parts(bands: list[Band], modes: Modes, rank: int, device: torch.device) -> list[Part]:
    """The parts for these bands of [[left, right, period]] and for their mirror images."""
    parts: list[Part] = []
    for sides in ([modes], [modes, modes.swapped()]):
        squares = (square for band in bands for square in _squares(band, len(sides) > 1))
        count = max(part_size(device) // (len(sides) * _SIDE * (_SIDE + 2 * rank)), 1)
        while batch := list(islice(squares, count)):
            parts.append(_Blocks(batch, sides, device))
    return parts


def _squares(band: Band, mirrored: bool) -> Iterator[_Square]:
    """The squares of the band's diagonal block or, if `mirrored`, of what lies to its right."""
    height, wide = band.height, band.tiles.shape[3]
    start, end = (height, len(band.users)) if mirrored else (0, height)
    left, right = band.users[:height], band.users[start:end]
    tiles = band.tiles[:, start // wide : end // wide]
    matrix = tiles.transpose(0, 2, 1, 3).reshape(len(left), len(right))
    for top, bottom in spans(len(left), _SIDE):
        for first, stop in spans(len(right), _SIDE):
            known = np.zeros((_SIDE, _SIDE), np.float32)
            known[: bottom - top, : stop - first] = matrix[top:bottom, first:stop]
            rows, columns = np.resize(left[top:bottom], _SIDE), np.resize(right[first:stop], _SIDE)
            yield _Square(band.period, rows, columns, known)


class _Blocks(Part):
    """Tensors have an axis for the sides, one for the squares, and then a square's own two."""

    def __init__(self, squares: list[_Square], sides: list[Modes], device: torch.device) -> None:
        period, left, right, known = (np.array(field) for field in zip(*squares, strict=True))
        rows = [
            np.concatenate([left + m.left for m in sides], axis=None),
            np.concatenate([right + m.right for m in sides], axis=None),
            np.concatenate([period + m.period for m in sides], axis=None),
        ]
        self._sizes, self._shape = [len(some) for some in rows], (len(sides), len(squares), -1)
        self._rows, self._known = sent(np.concatenate(rows), device), sent(known, device)
        self._scatter = Scatter(np.concatenate(rows), device)

    def squares(self, stack: Stack, gradient: Tensor | None, scale: float) -> Tensor:
        table = stack.narrow if _products_are_exact() else stack.wide
        rows = table.index_select(0, self._rows).split_with_sizes(self._sizes)
        left, right, timing = (torch.unflatten(some, 0, self._shape) for some in rows)
        scaled = left * timing
        missed = scaled @ right.mT
        torch.addcmul(self._known, missed, self._known.sign(), value=-1, out=missed)
        if gradient is not None:
            pulled = missed @ right
            shares = (pulled * timing, missed.mT @ scaled, (pulled * left).sum(2))
            sums = self._scatter.sums(torch.cat([share.flatten(0, -2) for share in shares]))
            self._scatter.add(gradient, sums, -scale)
        lengths: Tensor = torch.linalg.vector_norm(missed, dim=-1).flatten().double()
        return lengths @ lengths


def _products_are_exact() -> bool:
    """Whether float32 products keep all their bits. The caller may have allowed TF32 or bfloat16.

    That setting belongs to the whole process, so it is left alone, and products go to float64.
    """
    try:
        return torch.get_float32_matmul_precision() == "highest"
    except RuntimeError:  # it has been set for one backend alone
        return False
