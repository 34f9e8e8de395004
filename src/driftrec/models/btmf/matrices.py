"""Small matrices inside kernels. They have R rows, each padded to whole vectors."""

import numpy as np

from driftrec.kernels.arrays import Floats
from driftrec.kernels.jit import inlined
from driftrec.kernels.vectors import LANES, load, splat, store

WIDTH = 2 * LANES
"""Rows are padded to a multiple of this."""

_LEAST_PIVOT = 1e-6  # rounding must not make a precision negative


@inlined
def assign(to: Floats, source: Floats, times: np.float32) -> None:
    for at in range(0, to.size, WIDTH):
        store(to, at, load(source, at, WIDTH) * splat(times, WIDTH))


@inlined
def add(to: Floats, source: Floats) -> None:
    for at in range(0, to.size, WIDTH):
        store(to, at, load(to, at, WIDTH) + load(source, at, WIDTH))


@inlined
def add_product(to: Floats, left: Floats, right: Floats, times: np.float32) -> None:
    """to += times · leftᵀ right, for as many columns of `left` as `to` has rows."""
    rank, width = to.shape
    for lane in range(0, width, WIDTH):
        # Four rows at once hide the latency of the sums. Spare ones read padding and are dropped.
        for row in range(0, rank, 4):
            a = b = c = d = splat(0.0, WIDTH)
            for k in range(len(left)):
                line, factors = load(right, k * width + lane, WIDTH), left[k, row:]
                a += splat(factors[0], WIDTH) * line
                b += splat(factors[1], WIDTH) * line
                c += splat(factors[2], WIDTH) * line
                d += splat(factors[3], WIDTH) * line
            for offset, sums in enumerate((a, b, c, d)):
                if row + offset < rank:
                    at = (row + offset) * width + lane
                    store(to, at, load(to, at, WIDTH) + sums * splat(times, WIDTH))


@inlined
def factorise(matrix: Floats) -> None:
    """Turn [P | h] into [Lᵀ | L⁻¹ h], where P = L Lᵀ. Junk is left below the diagonal."""
    rank, width = matrix.shape
    for k in range(rank):
        matrix[k, k] = pivot = max(matrix[k, k], np.float32(_LEAST_PIVOT))
        shrink = np.float32(1) / np.sqrt(pivot)
        for lane in range(0, width, WIDTH):
            at = k * width + lane
            store(matrix, at, load(matrix, at, WIDTH) * splat(shrink, WIDTH))
        _eliminate(matrix, matrix, k, k + 1, rank, False)


@inlined
def solve_lower(factor: Floats, matrix: Floats) -> None:
    """matrix ← L⁻¹ matrix."""
    for k in range(len(factor)):
        assign(matrix[k], matrix[k], np.float32(1) / factor[k, k])
        _eliminate(factor, matrix, k, k + 1, len(factor), False)


@inlined
def solve_upper(factor: Floats, matrix: Floats) -> None:
    """matrix ← L⁻ᵀ matrix."""
    for k in range(len(factor) - 1, -1, -1):
        assign(matrix[k], matrix[k], np.float32(1) / factor[k, k])
        _eliminate(factor, matrix, k, 0, k, True)


@inlined
def _eliminate(factor: Floats, matrix: Floats, k: int, first: int, stop: int, up: bool) -> None:
    width = matrix.shape[1]
    for lane in range(0, width, WIDTH):
        line = load(matrix, k * width + lane, WIDTH)
        for row in range(first, stop):
            at, times = row * width + lane, factor[row, k] if up else factor[k, row]
            store(matrix, at, load(matrix, at, WIDTH) - splat(times, WIDTH) * line)
