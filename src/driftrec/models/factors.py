"""Scores that are inner products of a user's vector and an item's."""

from typing import Any

import numpy as np

from driftrec.kernels.arrays import Array, Codes, Floats, State
from driftrec.kernels.jit import kernel
from driftrec.kernels.vectors import LANES, load, padded, splat, store
from driftrec.models.base import Model
from driftrec.models.contract import S

_PANEL = 8 * LANES  # enough sums in flight to hide the latency of each


def cosines(vectors: Array, row: int) -> Floats:
    """The cosine between one row and each row. A row of zeros is like nothing."""
    lengths = np.linalg.norm(vectors.astype(np.float64), axis=1)
    lengths *= lengths[row]
    found = np.full(len(vectors), -np.inf)
    np.divide(np.einsum("ir,r->i", vectors, vectors[row]), lengths, out=found, where=lengths > 0)
    return found.astype(np.float32)


class ItemVectors:
    """Items laid out for scoring. Unlike BLAS, it gives a user the same bits in any batch.

    >>> ItemVectors(np.array([[1, 0], [0, 1], [1, 1]])).scores(np.array([[2, 3]]))
    array([[2., 3., 5.]], dtype=float32)
    """

    def __init__(self, vectors: Array) -> None:
        self.vectors: Floats = np.asarray(vectors, np.float32)
        panels = padded(self.vectors.T, _PANEL).reshape(vectors.shape[1], -1, _PANEL)
        self._panels = np.ascontiguousarray(panels.transpose(1, 0, 2))

    def scores(self, users: Array) -> Floats:
        """A row of scores for each of these user vectors."""
        scores = np.empty((len(users), len(self.vectors)), np.float32)
        rest = np.empty(_PANEL, np.float32)
        _multiply(np.require(users, np.float32, ["C", "W"]), self._panels, rest, scores)
        return scores


class FactorModel(Model[S]):
    """A model whose fit ends in one vector for each user and item, which it gives to `_keep`."""

    def _keep(self, users: Array, items: Array, facts: dict[str, Any]) -> None:
        self._users, self._items = np.asarray(users, np.float32), ItemVectors(items)
        self._found = facts

    def _scores(self, users: Codes, at: int) -> Floats:
        return self._items.scores(self._users[users])

    def _item_similarity(self, item: int) -> Floats:
        return cosines(self._items.vectors, item)

    def _user_similarity(self, user: int) -> Floats:
        return cosines(self._users, user)

    def _facts(self) -> dict[str, Any]:
        return self._found

    def _state(self) -> State:
        return {"users": self._users, "items": self._items.vectors, "facts": self._found}

    def _restore(self, state: State) -> None:
        self._keep(state["users"], state["items"], state["facts"])


@kernel
def _multiply(users: Floats, panels: Floats, rest: Floats, scores: Floats) -> None:
    rank, item_count = panels.shape[1], scores.shape[1]
    for panel in range(len(panels)):
        first = panel * _PANEL
        for user in range(len(users)):
            sums = splat(0.0, _PANEL)
            for r in range(rank):
                sums += splat(users[user, r], _PANEL) * load(
                    panels, (panel * rank + r) * _PANEL, _PANEL
                )
            if first + _PANEL <= item_count:
                store(scores, user * item_count + first, sums)
            else:
                store(rest, 0, sums)
                for item in range(first, item_count):
                    scores[user, item] = rest[item - first]
