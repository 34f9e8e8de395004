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
_AHEAD = 16


class Side(NamedTuple):
    """A tensor's known cells, as seen from one of its three factors."""

    starts: Longs
    left_rows: Codes
    right_rows: Codes
    weights: Floats
    """Row r's cells are `starts[r] : starts[r + 1]` of these three."""
    left: Floats
    right: Floats
    decay: Floats
    """A factor on the weights, for each user and period. Zero hides a cell."""
    own_stride: int
    left_stride: int
    right_stride: int
    """A cell's place in `decay` is the sum of its three rows times these."""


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
        """G is `grams[0]` plus each `grams[1 + j]` for which `applies[row, j]` is true.

        `pull` starts at the row `first`, or is empty.
        """
        products = aligned(np.empty(2 * MOST_CELLS * width + LANES, np.float32))
        weights = np.empty(2 * MOST_CELLS, np.float32)
        gram, lanes = (
            aligned(np.empty(width * width + LANES, np.float32)),
            np.empty(width, np.float32),
        )
        zero = splat(0, width)
        for row in range(first, stop):
            x = load(factors, row * width, width)
            residual = load(pull, (row - first) * width, width) if len(pull) else zero
            count = 0
            for side in sides:
                if row + 1 >= len(side.starts):
                    continue
                starts, left_rows, right_rows, known, left, right, decay = side[:7]
                stride = (starts[row + 1] - starts[row]) // MOST_CELLS + 1
                for position in range(starts[row], starts[row + 1], stride):
                    coming = np.uint64(min(position + _AHEAD * stride, len(known) - 1))
                    for lane in range(0, width, LANES):
                        prefetch(left, left_rows[coming] * width + lane)
                    prefetch(decay, left_rows[coming] * side.left_stride + right_rows[coming])
                    cell = np.uint64(position)
                    one, other = left_rows[cell], right_rows[cell]
                    at = row * side.own_stride + one * side.left_stride + other * side.right_stride
                    weight = known[cell] * decay[np.uint64(at)]
                    if weight > 0:
                        k = load(left, one * width, width) * load(right, other * width, width)
                        weight *= np.float32(stride)
                        residual += k * splat(weight - weight * total(k * x), width)
                        store(products, count * width, k)
                        weights[count] = weight
                        count += 1
            changed = row == first
            for extra in range(applies.shape[1]):
                changed |= applies[row, extra] != applies[row - 1, extra]
            if changed:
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
