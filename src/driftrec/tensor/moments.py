"""Sums over all the rows of a factor, whoever holds them.

They run in float64, so that once rounded to float32 they do not depend on how rows are split.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from driftrec.kernels.arrays import Doubles, Floats
from driftrec.kernels.executor import Executor, spans

_ROWS_IN_A_BLOCK = 4096


def gram(rows: Floats, executor: Executor) -> Doubles:
    """`rows.T @ rows`."""
    return _summed(lambda _, block: block.T @ block, rows, executor)


def column_sums(marks: csr_array, rows: Floats, executor: Executor) -> Doubles:
    """`marks.T @ rows`."""
    return _summed(lambda span, block: marks[span].T @ block, rows, executor)


def _summed(of: Callable[[slice, Doubles], Doubles], rows: Floats, executor: Executor) -> Doubles:
    blocks = [slice(*span) for span in spans(len(rows), _ROWS_IN_A_BLOCK)] or [slice(0)]
    parts = executor.map(lambda span: of(span, rows[span].astype(np.float64)), blocks)
    return executor.team.sum(sum(parts[1:], parts[0]))
