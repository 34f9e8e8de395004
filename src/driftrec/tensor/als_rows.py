"""One half-step of alternating least squares: every row of one factor, by conjugate gradients.

Row x minimises  Σ w (1 − k·x)² + xᵀ G x − 2 x·pull,  where the sum runs over the row's known cells
and k is the product of the cell's other two factors. G stands for all the weak zeros and the ridge,
so a row costs time in proportion to its known cells.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import Codes, Floats, Longs, Mask
from driftrec.kernels.jit import kernel
from driftrec.kernels.tiles import prefetch
from driftrec.kernels.vectors import LANES, aligned, load, splat, store, total

MOST_CELLS = 8192
"""A longer row is solved from an even sample of this many cells, which stays in the cache."""


class Side(NamedTuple):
    """A tensor's known cells, as seen from one of its three factors."""

    starts: Longs
    cells: Codes
    """Row r's are `cells[starts[r] : starts[r + 1]]`. A cell is its user, its column, its period
    and the bits of its float32 weight."""
    decay: Floats
    """Users × periods: a factor on the weights. Zero hides a cell."""
    left: Floats
    left_mode: np.uint64
    right: Floats
    right_mode: np.uint64


@cache
def row_solver(width: int) -> Callable[..., None]:
    """The kernel for factors of this padded width. Each row then lives in vector registers."""

    @kernel
    def solve(
        first: int,
        stop: int,
        sides: tuple[Side, Side],
        grams: Floats,
        applies: Mask,
        pull: Floats,
        steps: int,
        factors: Floats,
    ) -> None:
        """G is `grams[0]` plus each `grams[1 + j]` for which `applies[row, j]` is true."""
        products = aligned(np.empty(2 * MOST_CELLS * width + LANES, np.float32))
        weights = np.empty(2 * MOST_CELLS, np.float32)
        gram, lanes = (
            aligned(np.empty(width * width + LANES, np.float32)),
            np.empty(width, np.float32),
        )
        zero = splat(0, width)
        for row in range(first, stop):
            x = load(factors, row * width, width)
            residual = load(pull, row * width, width) if len(pull) else zero
            count = 0
            for side in sides:
                if row + 1 >= len(side.starts):
                    continue
                cells, decay, left, right = side.cells, side.decay, side.left, side.right
                values, left_mode, right_mode = (
                    cells.view(np.float32),
                    side.left_mode,
                    side.right_mode,
                )
                stride = (side.starts[row + 1] - side.starts[row]) // MOST_CELLS + 1
                for position in range(side.starts[row], side.starts[row + 1], stride):
                    coming = cells[np.uint64(min(position + 6 * stride, len(cells) - 1)), left_mode]
                    for lane in range(0, width, LANES):
                        prefetch(left, coming * width + lane)
                    cell = np.uint64(position)
                    weight = (
                        values[cell, 3]
                        * decay[np.uint32(cells[cell, 0]), np.uint32(cells[cell, 2])]
                    )
                    if weight > 0:
                        k = load(left, cells[cell, left_mode] * width, width)
                        k *= load(right, cells[cell, right_mode] * width, width)
                        weight *= np.float32(stride)
                        residual += k * splat(weight - weight * total(k * x), width)
                        store(products, count * width, k)
                        weights[count] = weight
                        count += 1
            if row == first or applies.shape[1]:
                for at in range(0, width * width, width):
                    summed = load(grams, at, width)
                    for extra in range(applies.shape[1]):
                        if applies[row, extra]:
                            summed += load(grams, (1 + extra) * width * width + at, width)
                    store(gram, at, summed)

            # Step −1 only takes G x from the residual.
            direction, size = x, np.float32(0)
            for step in range(-1, steps):
                store(lanes, 0, direction)
                even, odd = zero, zero
                for lane in range(0, width, 2):
                    even += load(gram, lane * width, width) * splat(lanes[lane], width)
                    odd += load(gram, (lane + 1) * width, width) * splat(lanes[lane + 1], width)
                image = even + odd
                if step < 0:
                    residual -= image
                    direction, size = residual, total(residual * residual)
                    continue
                curvature = total(direction * image)
                for at in range(count):
                    k = load(products, at * width, width)
                    along = total(k * direction)
                    curvature += weights[np.uint64(at)] * along * along
                    if step < steps - 1:  # the last step needs no new residual
                        image += k * splat(weights[np.uint64(at)] * along, width)
                if size < 1e-20 or not curvature > 0:
                    break
                length = splat(size / curvature, width)
                x += length * direction
                residual -= length * image
                before, size = size, total(residual * residual)
                direction = residual + splat(size / before, width) * direction
            store(factors, row * width, x)

    return solve
