"""The baseline for ratings: what everyone has given an item so far."""

from functools import partial

import numpy as np
from pydantic import Field

from driftrec.kernels.arrays import Codes, Doubles, Floats, Longs, State, grown
from driftrec.kernels.jit import inlined, kernel
from driftrec.models.online import ASKING, OnlineModel
from driftrec.models.ratings import RatingSettings


class ItemMeanSettings(RatingSettings):
    smoothing: float = Field(
        5.0, gt=0, le=1e9, description="How many average ratings every item starts with."
    )


class ItemMean(OnlineModel[ItemMeanSettings]):
    """Each item's ratings so far, drawn towards those of all items.

    P(level n) = (the item's count of n + smoothing · everyone's share of n) / (its count +
    smoothing), where everyone's counts start at one for each level.

    >>> model = ItemMean(smoothing=1)
    >>> model.learn_one("ann", "tea", "2024-05-01", 5)
    >>> round(model.predict_one("bob", "tea"), 2)
    4.17
    """

    name = "item-mean"
    summary = "Each item's mean rating so far: the baseline for ratings."
    settings_type = ItemMeanSettings

    def _start(self) -> None:
        self._counts = np.zeros((0, self.scale.size), np.int64)
        self._totals = np.ones(self.scale.size, np.int64)

    def _grow(self, user_count: int, item_count: int) -> None:
        self._counts = grown(self._counts, item_count)
        self._step = partial(_count, self._counts, self._totals, self.settings.smoothing)

    def _scores(self, users: Codes, at: int) -> Floats:
        return np.tile(self._cold_scores(at), (len(users), 1))

    def _cold_scores(self, at: int) -> Floats:
        items = np.arange(len(self.ledger.items), dtype=np.int32)
        return self._predict(items, items, np.zeros(len(items), np.int64))["rating"].astype(
            np.float32
        )

    def _forget(self, user: int) -> None:
        """Nothing here is a user's own."""

    def _learned(self) -> State:
        return {"counts": self._counts[: len(self.ledger.items)]}

    def _resume(self, learned: State) -> None:
        self._counts[: len(self.ledger.items)] = learned["counts"]
        self._totals += self._counts.sum(axis=0)


@kernel
def _count(counts: Longs, totals: Longs, smoothing: float, events: Longs, chances: Doubles) -> None:
    for event in range(len(events)):
        item, level = events[event, 1], events[event, 3]
        if len(chances):
            _shares(counts, totals, smoothing, item, chances[event])
        if level != ASKING:
            counts[item, level] += 1
            totals[level] += 1


@inlined
def _shares(counts: Longs, totals: Longs, smoothing: float, item: int, shares: Doubles) -> None:
    own = everyone = 0
    for level in range(len(totals)):
        shares[level] = counts[item, level] if item >= 0 else 0
        own += int(shares[level])
        everyone += totals[level]
    for level in range(len(totals)):
        shares[level] = (shares[level] + smoothing * totals[level] / everyone) / (own + smoothing)
