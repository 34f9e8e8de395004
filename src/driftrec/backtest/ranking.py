"""Ranking metrics with binary relevance, for every list at once."""

import numpy as np

from driftrec.kernels.arrays import Codes, Doubles, Longs, Mask

METRICS = {"ndcg": "nDCG", "recall": "recall", "precision": "precision", "f1": "F1", "mrr": "MRR"}
"""Each metric's key, and its name in a sentence."""


def ranking_metrics(hits: Mask, relevant: Longs, k: int) -> dict[str, Doubles]:
    """Each list's metrics at k.

    `hits` marks the right places of each list, and `relevant`, at least 1, counts the items that
    would have been right. A list shorter than k counts as padded with wrong items.

    >>> scores = ranking_metrics(np.array([[False, True, False]]), np.array([2]), k=3)
    >>> {name: round(value.item(), 3) for name, value in scores.items()}
    {'ndcg': 0.387, 'recall': 0.5, 'precision': 0.333, 'f1': 0.4, 'mrr': 0.5}
    """
    hits, ideal = hits[:, :k], np.minimum(relevant, k)
    width, found = hits.shape[1], hits.sum(axis=1)
    ranks = np.arange(1, max(width, ideal.max(initial=1)) + 1)
    gains = 1 / np.log2(ranks + 1)
    return {
        "ndcg": (hits * gains[:width]).sum(axis=1) / np.cumsum(gains)[ideal - 1],
        "recall": found / relevant,
        "precision": found / k,
        "f1": 2 * found / (relevant + k),
        "mrr": (hits / ranks[:width]).max(axis=1, initial=0),
    }


def coverage(lists: Codes, catalogue: int, k: int) -> float:
    """The share of the catalogue that is in the first k places of some list. -1 is padding."""
    return np.count_nonzero(np.bincount(lists[:, :k].ravel() + 1)[1:]) / catalogue
