"""Scores that are inner products of a user's vector and an item's."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from driftrec.kernels.arrays import Array, Codes, Doubles, Floats, State
from driftrec.kernels.jit import lean_kernel
from driftrec.kernels.products import ItemVectors
from driftrec.models.base import Model
from driftrec.models.contract import Candidates, Method, S, Search


def cosines(vectors: Array, row: int) -> Floats:
    """The cosine between one row and each row. A row of zeros is like nothing."""
    lengths = np.empty(len(vectors))
    _measure(vectors, lengths)
    lengths *= lengths[row]
    found = np.full(len(vectors), -np.inf)
    np.divide(np.einsum("ir,r->i", vectors, vectors[row]), lengths, out=found, where=lengths > 0)
    return found.astype(np.float32)


@lean_kernel
def _measure(vectors: Array, lengths: Doubles) -> None:
    """NumPy's norm would make two copies in double precision."""
    for row in range(len(vectors)):
        squares = 0.0
        for column in range(vectors.shape[1]):
            squares += np.float64(vectors[row, column]) ** 2
        lengths[row] = np.sqrt(squares)


class FactorModel(Model[S]):
    """A model whose fit ends in one vector for each user and item, which it gives to `_keep`."""

    searches = True

    def __init_subclass__(cls, **options: Any) -> None:
        """A subclass that changes the scores, but not the vectors behind them, cannot search."""
        super().__init_subclass__(**options)
        own, search = vars(cls), FactorModel._candidates
        misplaced = "_fold_in" in own and "_place" not in own and cls._place != FactorModel._place
        if (cls._scores is not FactorModel._scores or misplaced) and cls._candidates is search:
            cls._candidates = Method._candidates  # type: ignore[method-assign]
        cls.searches = own.get("searches", cls._candidates is search)

    def _keep(self, users: Array, items: Array, facts: dict[str, Any]) -> None:
        self._users, self._items = np.asarray(users, np.float32), ItemVectors(items)
        self._found = facts

    def _scores(self, users: Codes, at: int) -> Floats:
        return self._items.scores(self._users[users])

    def _candidates(
        self, users: Codes, at: int, k: int, unseen_only: bool, attributes: pl.DataFrame | None
    ) -> Candidates | Search:
        if attributes is None:
            return partial(self._items.search, self._users[users])
        if attributes.height and (vectors := self._place(users, attributes)) is not None:
            return partial(self._items.search, vectors)
        nothing = np.empty(0, np.int32)
        return Candidates(np.zeros(len(users) + 1, np.int64), nothing, nothing.view(np.float32))

    def _place(self, users: Codes, attributes: pl.DataFrame) -> Array | None:
        """The vectors whose products `_fold_in` gives, if it does. A row of NaN has none."""
        return None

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
