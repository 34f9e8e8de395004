"""Sparse matrices cut down to the strongest entries of each row."""

import numpy as np
from scipy.sparse import csr_array, get_index_dtype

from driftrec.kernels.arrays import Array, Codes, Floats, offsets
from driftrec.kernels.executor import Executor, balanced_spans
from driftrec.kernels.jit import exact_kernel, inlined, typed_int
from driftrec.kernels.tiles import prefetch
from driftrec.kernels.vectors import LANES
from driftrec.models.contract import Candidates
from driftrec.models.listing import Filters
from driftrec.progress import progress

_PRODUCTS_IN_A_BLOCK = 1 << 21
_AHEAD = 4  # rows between fetching one and using it


def strongest(matrix: csr_array, k: int) -> csr_array:
    """The k largest entries of each row, largest first. Ties go to the earlier column."""
    return _matrix([_strongest(entries(matrix), k)], matrix.shape)


def strongest_of_product(
    left: csr_array, right: csr_array, k: int, executor: Executor, title: str
) -> csr_array:
    """`strongest(left @ right, k)`, without ever holding the whole product."""
    products = offsets(np.diff(right.indptr)[left.indices])[left.indptr]
    costs = products + k * np.arange(len(products))
    blocks = balanced_spans(costs, 1 + costs[-1] // max(_PRODUCTS_IN_A_BLOCK, right.shape[1]))
    factors, width = (entries(left), entries(right)), right.shape[1]
    with progress(title, len(blocks)) as advance:

        def work(rows: tuple[int, int]) -> Candidates:
            room = products[rows[1]] - products[rows[0]] + 1
            starts = np.zeros(rows[1] - rows[0] + 1, np.int64)
            part = Candidates(starts, np.empty(room, np.int32), np.empty(room, np.float32))
            _multiply(*factors, rows[0], np.zeros(width, np.float32), part)
            advance(f"row {rows[1]:,}")
            return _strongest(part, k)

        parts = executor.map(work, blocks)
    return _matrix(parts, (left.shape[0], width)) if parts else left @ right


def entries(matrix: csr_array) -> Candidates:
    """A matrix as kernels take it."""
    starts, keys = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    return Candidates(starts, keys, matrix.data.astype(np.float32, copy=False))


def _strongest(rows: Candidates, k: int) -> Candidates:
    sizes = np.diff(rows.starts)
    k = max(1, min(k, int(sizes.max(initial=0))))
    keys, values = Filters(np.empty(0, bool)).best(np.empty(len(sizes), np.int32), rows, k)
    kept = keys >= 0
    return Candidates(offsets(kept.sum(axis=1)), keys[kept], values[kept])


def _matrix(parts: list[Candidates], shape: tuple[int, int]) -> csr_array:
    """Blocks of rows, one below another."""
    starts = offsets(np.concatenate([np.diff(part.starts) for part in parts]))
    keys, values = (np.concatenate([part[field] for part in parts]) for field in (1, 2))
    # SciPy would widen the keys to the type of the starts.
    return csr_array((values, keys, starts.astype(get_index_dtype(maxval=len(keys)))), shape)


@exact_kernel
def _multiply(
    left: Candidates, right: Candidates, first: int, sums: Floats, out: Candidates
) -> None:
    """The rows of `left @ right` from `first` on, in one pass. `sums` is a row of zeros."""
    size = 0
    for row in range(len(out.starts) - 1):
        for at in _row(left, first + row):
            middle, weight = left.items[at], left.scores[at]
            for other in _row(right, middle):
                key, product = np.uint32(right.items[other]), weight * right.scores[other]
                out.items[np.uint64(size)] = key
                size += (sums[key] == 0) & (product != 0)  # no value is negative
                sums[key] += product
        for at in range(out.starts[row], size):
            out.scores[at], sums[out.items[at]] = sums[out.items[at]], 0
        out.starts[row + 1] = size


@exact_kernel
def add_products(left: Candidates, right: Candidates, rows: Codes, out: Floats) -> None:
    """Add these rows of `left @ right` to the rows of a dense matrix."""
    for place in range(len(rows)):
        for at in _row(left, rows[place]):
            soon = left.items[min(typed_int(at) + _AHEAD, len(left.items) - 1)]
            for line in range(right.starts[soon], right.starts[soon + 1], LANES):
                prefetch(right.items, line)
                prefetch(right.scores, line)
            middle, weight = left.items[at], left.scores[at]
            for other in _row(right, middle):
                out[place, np.uint32(right.items[other])] += weight * right.scores[other]


@inlined
def _row(matrix: Candidates, row: int) -> range:
    """Unsigned places, which Numba need not check for counting from the end."""
    return range(np.uint64(matrix.starts[row]), np.uint64(matrix.starts[row + 1]))


def scaled_rows(matrix: csr_array, by: Array) -> csr_array:
    """Each row divided by its own number."""
    values = matrix.data / np.repeat(by, np.diff(matrix.indptr))
    return csr_array((values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def shares(matrix: csr_array) -> csr_array:
    """Each row divided by its sum."""
    return scaled_rows(matrix, matrix.sum(axis=1))
