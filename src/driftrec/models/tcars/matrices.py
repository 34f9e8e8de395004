"""Sparse matrices cut down to the strongest entries of each row."""

import numpy as np
from scipy.sparse import csr_array, vstack

from driftrec.kernels.arrays import Array, offsets
from driftrec.kernels.executor import Executor, balanced_spans
from driftrec.models.contract import Candidates
from driftrec.models.listing import Filters
from driftrec.progress import progress

_PRODUCTS_IN_A_BLOCK = 1 << 21


def strongest(matrix: csr_array, k: int) -> csr_array:
    """The k largest entries of each row, largest first. Ties go to the earlier column."""
    sizes = np.diff(matrix.indptr)
    k = max(1, min(k, int(sizes.max(initial=0))))
    starts, keys = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    entries = Candidates(starts, keys, matrix.data.astype(np.float32, copy=False))
    keys, values = Filters(np.empty(0, bool)).best(np.empty(len(sizes), np.int32), entries, k)
    kept = keys >= 0
    return csr_array((values[kept], keys[kept], offsets(kept.sum(axis=1))), matrix.shape)


def strongest_of_product(
    left: csr_array, right: csr_array, k: int, executor: Executor, title: str
) -> csr_array:
    """`strongest(left @ right, k)`, without ever holding the whole product."""
    products = offsets(np.diff(right.indptr)[left.indices])[left.indptr]
    costs = products + k * np.arange(len(products))
    blocks = balanced_spans(costs, 1 + costs[-1] // max(_PRODUCTS_IN_A_BLOCK, right.shape[1]))
    with progress(title, len(blocks)) as advance:

        def work(rows: tuple[int, int]) -> csr_array:
            part = strongest(left[slice(*rows)] @ right, k)
            advance(f"row {rows[1]:,}")
            return part

        parts = executor.map(work, blocks)
    return vstack(parts, "csr") if parts else left @ right


def scaled_rows(matrix: csr_array, by: Array) -> csr_array:
    """Each row divided by its own number."""
    values = matrix.data / np.repeat(by, np.diff(matrix.indptr))
    return csr_array((values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def shares(matrix: csr_array) -> csr_array:
    """Each row divided by its sum."""
    return scaled_rows(matrix, matrix.sum(axis=1))
