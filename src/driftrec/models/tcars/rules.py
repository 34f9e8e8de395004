"""Time-weighted association rules within communities. A *premise* is an item in a community."""

import numpy as np
from scipy.sparse import csr_array

from driftrec.kernels.arrays import offsets
from driftrec.kernels.executor import Executor
from driftrec.kernels.memory import require_memory
from driftrec.models.tcars.matrices import scaled_rows, strongest_of_product

_FEWEST_USERS = 2  # what one user did alone is no rule
_BYTES_IN_A_RULE = 24


def premises(weights: csr_array, members: csr_array) -> csr_array:
    """Users × premises: the user's share in the community times their weight on the item."""
    owners, community = members.nonzero()
    rows = weights[owners]
    sizes = np.diff(rows.indptr)
    keys = np.repeat(community.astype(np.int64) * weights.shape[1], sizes) + rows.indices
    _, premise, users = np.unique(keys, return_inverse=True, return_counts=True)
    values = rows.data * np.repeat(members.data, sizes)
    starts = offsets(sizes)[members.indptr]
    held = csr_array((values, premise, starts), (weights.shape[0], len(users)))
    return held[:, np.flatnonzero(users >= _FEWEST_USERS)]


def mine(
    held: csr_array, weights: csr_array, count: int, shrink: float, executor: Executor
) -> csr_array:
    """Premises × items: the `count` most confident rules of each premise.

    confidence(i → j in c) = Σᵤ m[u, c] w[u, i] w[u, j] / (Σᵤ m[u, c] w[u, i] + shrink).
    """
    needed = held.shape[1] * min(count, weights.shape[1]) * _BYTES_IN_A_RULE
    require_memory(needed, "Mining the rules of tcars", "Lower rules, history or overlap.")
    holders = held.T.tocsr()
    support = strongest_of_product(holders, weights, count, executor, "Mining rules")
    return scaled_rows(support, holders.sum(axis=1) + shrink)
