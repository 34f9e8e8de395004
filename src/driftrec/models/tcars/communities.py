"""The graph of similar users, and overlapping communities in it."""

import numpy as np
from scipy.sparse import csr_array

from driftrec.kernels.arrays import Array
from driftrec.kernels.executor import Executor
from driftrec.models.tcars.matrices import scaled_rows, shares, strongest, strongest_of_product
from driftrec.progress import progress

_USERS_OF_AN_ITEM = 300  # so that a popular item does not make every pair of users meet
_MOST_ROUNDS = 60
_SETTLED = 0.002  # the share of users who may still want to move
_LEAST_SHARE = 0.15


def similarity_graph(weights: csr_array, neighbours: int, executor: Executor) -> csr_array:
    """Each user's nearest by the cosine of time-weighted histories. An edge runs both ways."""
    relative = shares(weights)
    unit = scaled_rows(relative, np.sqrt(relative.power(2).sum(axis=1)))
    by_item = unit.T.tocsr()
    if np.diff(by_item.indptr).max() > _USERS_OF_AN_ITEM:
        by_item = strongest(by_item, _USERS_OF_AN_ITEM)
    graph = strongest_of_product(unit, by_item, neighbours + 1, executor, "Comparing users")
    graph.data[graph.indices == _rows(graph)] = 0
    return graph.maximum(graph.T).tocsr()


def memberships(graph: csr_array, overlap: int, random: np.random.Generator) -> csr_array:
    """Users × communities: a user is in those that hold a fair share of their edges' weight."""
    labels = np.unique(_labels(graph, random), return_inverse=True)[1]
    held = strongest(shares(graph @ _indicator(labels, labels.max() + 1)), overlap)
    held.data[held.data < _LEAST_SHARE] = 0
    held.eliminate_zeros()
    return shares(held)


def _labels(graph: csr_array, random: np.random.Generator) -> Array:
    """Label propagation that climbs modularity, which keeps one label from taking everyone.

    A random half moves in each round, because neighbours who all moved at once would only swap.
    """
    count = graph.shape[0]
    labels, degrees = np.arange(count), graph.sum(axis=1)
    linked = np.flatnonzero(degrees)
    with progress("Finding communities", _MOST_ROUNDS) as advance:
        for _ in range(_MOST_ROUNDS if len(linked) else 0):
            gains = graph @ _indicator(labels, count)
            voter = _rows(gains)
            others = np.bincount(labels, degrees, count)[gains.indices]
            others -= degrees[voter] * (labels[voter] == gains.indices)
            gains.data -= degrees[voter] * others / degrees.sum()
            wanted = strongest(gains, 1).indices
            restless = wanted != labels[linked]
            advance(f"{restless.sum():,} users would move")
            if restless.mean() <= _SETTLED:
                break
            moving = random.random(len(linked)) < 0.5
            labels[linked[moving]] = wanted[moving]
    return labels


def _indicator(labels: Array, count: int) -> csr_array:
    ones = np.ones(len(labels), np.float32)
    return csr_array((ones, labels, np.arange(len(labels) + 1)), (len(labels), count))


def _rows(matrix: csr_array) -> Array:
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
