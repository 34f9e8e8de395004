"""Sums over all the rows of a factor, whoever holds them.

They run in float64, so that once rounded to float32 they do not depend on how rows are split.
"""

from collections.abc import Callable

import numpy as np

from driftrec.kernels.arrays import Array, Doubles, Floats
from driftrec.kernels.executor import Executor, spans

_ROWS_IN_A_BLOCK = 8192
_BLOCKS_AT_ONCE = 32


def gram(rows: Floats, executor: Executor) -> Doubles:
    """`rows.T @ rows`."""

    def of(span: slice) -> Doubles:
        block = rows[span].astype(np.float64)
        return block.T @ block

    return summed(of, len(rows), executor)


def summed(of: Callable[[slice], Array], rows: int, executor: Executor) -> Doubles:
    """The sum of a function over blocks of this member's rows, and over the team."""
    total, stretch = of(slice(0)), _BLOCKS_AT_ONCE * _ROWS_IN_A_BLOCK
    for first, stop in spans(rows, stretch):
        blocks = [slice(first + a, first + b) for a, b in spans(stop - first, _ROWS_IN_A_BLOCK)]
        total = sum(executor.map(of, blocks), total)
    return executor.team.sum(total)
