"""Sparse products that add in a fixed order, so that a seed gives one model.

Scattering with atomic additions would add in the order in which a card's threads happen to arrive.
In `embedding_bag`, one thread adds up each column of each bag, from first to last.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from driftrec.kernels.arrays import Array, Longs, offsets, runs
from driftrec.kernels.grouping import grouped

BAG = 64
"""The most rows in a bag. A longer one would keep the card waiting for a few threads."""


def sent(array: Array, device: torch.device) -> Tensor:
    """An array on the device, with its integers in 32 bits."""
    kind = np.int32 if array.dtype.kind == "i" else array.dtype
    return torch.from_numpy(np.require(array, kind, ["C", "W"])).to(device)


def bagged(sizes: Array) -> tuple[Longs, Longs]:
    """Cut consecutive runs of these sizes into bags: each run's number of bags, and their starts.

    >>> [part.tolist() for part in bagged(np.array([2, 0, 130]))]
    [[1, 0, 3], [0, 2, 66, 130]]
    """
    counts = -(-sizes // BAG)
    places = runs(np.zeros_like(counts), counts)
    return counts, np.repeat(offsets(sizes)[:-1], counts) + BAG * places


def bag_sums(table: Tensor, rows: Tensor, starts: Tensor, weights: Tensor | None = None) -> Tensor:
    """For each bag of `rows`, the weighted sum of those rows of the table."""
    return embedding_bag(rows, table, starts, mode="sum", per_sample_weights=weights)


class Scatter:
    """Adds row `sources[n]` of a table, times a weight, to row `targets[n]` of another, for all n.

    The first bags are summed in the table's own type, and bags of those sums in float64.
    """

    def __init__(self, targets: Array, device: torch.device, sources: Array | None = None) -> None:
        first = targets.min()
        borders, order = grouped(targets - first, targets.max() - first + 1)
        present = np.flatnonzero(sizes := np.diff(borders))
        self.rows = sent(present + first, device)
        """The targets, each once."""
        self._order = sent(order, device)
        self._sources = self._order if sources is None else sent(sources[order], device)
        sizes, starts = bagged(sizes[present])
        self._starts = sent(starts, device)
        self._counting = sent(np.arange(len(starts) if sizes.max() > 1 else 0), device)
        self._levels = []
        while sizes.max() > 1:
            sizes, starts = bagged(sizes)
            self._levels.append(sent(starts, device))

    def sums(self, table: Tensor, weights: Tensor | None = None) -> Tensor:
        """What each of `rows` receives."""
        weights = None if weights is None else weights.index_select(0, self._order)
        sums = bag_sums(table, self._sources, self._starts, weights).double()
        for starts in self._levels:
            sums = bag_sums(sums, self._counting[: len(sums)], starts)
        return sums

    def add(self, total: Tensor, sums: Tensor, scale: float) -> None:
        """Add those to a table. No two threads meet, because no row is named twice."""
        total.index_add_(0, self.rows, sums, alpha=scale)
