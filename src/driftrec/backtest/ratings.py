"""Metrics of predicted ratings, on arrays."""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import Array, Codes, Doubles, Longs, Mask, offsets
from driftrec.kernels.grouping import grouped

LEAST_CHANCE = 1e-9
"""A rating that a model ruled out counts as this likely, so that one of them decides nothing."""


class Reliability(NamedTuple):
    """For each tenth of the range of chances that has cases: what was promised, and what came."""

    lowest: Doubles
    cases: Longs
    predicted: Doubles
    observed: Doubles

    @property
    def error(self) -> float:
        """The mean distance between the two, which is the expected calibration error."""
        return float(np.average(abs(self.predicted - self.observed), weights=self.cases))


def reliability(chances: Doubles, happened: Mask) -> Reliability:
    """How often something happened, by its predicted chance.

    >>> round(reliability(np.full(4, 0.75), np.array([True, True, False, False])).error, 2)
    0.25
    """
    bins = np.clip(chances * 10, 0, 9).astype(np.int64)
    cases = np.bincount(bins)
    used = np.flatnonzero(cases)
    predicted, observed = (np.bincount(bins, v)[used] / cases[used] for v in (chances, happened))
    return Reliability(used / 10, cases[used], predicted, observed)


def log_likelihoods(chances: Doubles) -> Doubles:
    """The natural logarithm of the chance that each rating was given."""
    logarithms: Doubles = np.log(np.maximum(chances, LEAST_CHANCE))
    return logarithms


def order_metrics(
    users: Codes, predicted: Doubles, gains: Doubles, liked: Mask, ks: list[int]
) -> tuple[Codes, dict[str, Doubles]]:
    """Each user, and how well the predictions order that user's own ratings.

    Precision is the share liked of the first k, or of all if there are fewer. nDCG weighs by
    `gains`, which are at least zero. MRR is zero for a user who liked nothing. Equal predictions
    are put in a random order, the same every time.

    >>> one = np.zeros(3, np.int32)
    >>> rating = np.array([2.0, 5.0, 4.0])
    >>> _, scores = order_metrics(one, np.array([4.5, 4.0, 3.0]), rating, rating >= 4, [2])
    >>> {name: round(value.item(), 3) for name, value in scores.items()}
    {'precision@2': 0.5, 'ndcg@2': 0.685, 'mrr': 0.5}
    """
    people, rows, sizes = np.unique(users, return_inverse=True, return_counts=True)
    starts = offsets(sizes)[:-1]
    ranks = np.arange(len(users)) - np.repeat(starts, sizes) + 1
    shuffled = np.random.default_rng(0).permutation(len(users))

    def best_first(values: Doubles) -> Longs:
        order = shuffled[np.argsort(-values[shuffled], kind="stable")]
        return order[grouped(rows[order], len(people))[1]]

    def summed(values: Array) -> Doubles:
        return np.add.reduceat(values, starts, dtype=float)

    listed, ideal, scores = best_first(predicted), best_first(gains), {}
    for k in ks:
        discounts = (ranks <= k) / np.log2(ranks + 1)
        found, most = summed(gains[listed] * discounts), summed(gains[ideal] * discounts)
        scores[f"precision@{k}"] = summed(liked[listed] & (ranks <= k)) / np.minimum(sizes, k)
        scores[f"ndcg@{k}"] = np.divide(found, most, out=np.ones(len(most)), where=most > 0)
    return people, scores | {"mrr": np.maximum.reduceat(liked[listed] / ranks, starts)}


def earlier_counts(codes: Codes) -> Longs:
    """How many times each code has occurred before its own place.

    >>> earlier_counts(np.array([4, 1, 4, 4], np.int32)).tolist()
    [0, 0, 1, 2]
    """
    starts, order = grouped(codes, int(codes.max(initial=-1)) + 1)
    counts = np.empty(len(codes), np.int64)
    counts[order] = np.arange(len(codes)) - starts[codes[order]]
    return counts
