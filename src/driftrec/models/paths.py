"""Models in which a user or an item has a vector for each period that it is active in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from driftrec.kernels.arrays import Array, Codes, Floats, Longs, State, Ticks, offsets
from driftrec.kernels.grouping import grouped
from driftrec.kernels.products import ItemVectors
from driftrec.models.base import Model
from driftrec.models.contract import S
from driftrec.models.targets import Units
from driftrec.tensor.cells import run_starts


class Steps(NamedTuple):
    """The targets of users, or of items. A *step* is one owner in one period with a target."""

    owner: Codes
    period: Codes
    owner_starts: Longs
    """Owner o has the steps `[owner_starts[o] : owner_starts[o + 1]]`, oldest first."""
    starts: Longs
    order: Codes
    """Step s has the targets `order[starts[s] : starts[s + 1]]`."""

    @classmethod
    def of(cls, owner: Codes, period: Codes, owner_count: int) -> Self:
        order = grouped(period, 1)[1]
        order = order[grouped(owner[order], owner_count)[1]]
        starts = run_starts(_keys(owner[order], period[order]))
        heads = order[starts[:-1]]
        owner_starts = offsets(np.bincount(owner[heads], minlength=owner_count))
        return cls(owner[heads], period[heads], owner_starts, starts, order)

    def of_targets(self) -> Codes:
        """The step of each target."""
        steps = np.empty(len(self.order), np.int32)
        steps[self.order] = np.repeat(np.arange(len(self.owner)), np.diff(self.starts))
        return steps


@dataclass(frozen=True, eq=False)
class Paths:
    """A vector for each step, and one for what lies `ahead` of each owner and then a stranger."""

    owner: Codes
    period: Codes
    vectors: Floats
    ahead: Floats

    @classmethod
    def still(cls, ahead: Floats) -> Self:
        """Paths that never move."""
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), ahead[:0], ahead)

    def at(self, owners: Codes, periods: Array) -> Floats:
        """The vector of each owner's first step in or after a period, or else the one ahead."""
        steps = np.searchsorted(self._sorted, _keys(owners, periods))
        found = steps < np.searchsorted(self._sorted, _keys(owners + 1, 0))
        vectors = self.ahead[owners]
        vectors[found] = self.vectors[steps[found]]
        return vectors

    def state(self) -> State:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _sorted(self) -> Longs:
        return _keys(self.owner, self.period)


class PathModel(Model[S]):
    """A value is the inner product of two paths. From now on, it is that of the vectors ahead."""

    def _keep(
        self, users: Paths, items: Paths, ends: Ticks, units: Units, facts: dict[str, Any]
    ) -> None:
        """`ends` has the last tick of each numbered period."""
        self._users, self._items, self._ends = users, items, ends
        self._units, self._found = units, facts
        self._catalogue = ItemVectors(items.ahead[:-1])

    def _scores(self, users: Codes, at: int) -> Floats:
        return self._units.scores(self._catalogue.scores(self._users.ahead[users]))

    def _predict(self, users: Codes, items: Codes, times: Ticks) -> dict[str, Array]:
        past = times < self.ledger.now
        periods = np.where(past, np.searchsorted(self._ends, times), len(self._ends))
        products = self._users.at(users, periods) * self._items.at(items, periods)
        return self._units.predicted(products.sum(axis=1), self.name)

    def _facts(self) -> dict[str, Any]:
        return {"fitted to": self._units.kind, "periods": len(self._ends), **self._found}

    def _state(self) -> State:
        return {
            "users": self._users.state(),
            "items": self._items.state(),
            "period_ends": self._ends,
            "units": self._units._asdict(),
            "facts": self._found,
        }

    def _restore(self, state: State) -> None:
        users, items = Paths(**state["users"]), Paths(**state["items"])
        self._keep(users, items, state["period_ends"], Units(**state["units"]), state["facts"])


def _keys(owners: Codes, periods: Array | int) -> Longs:
    keys: Longs = (owners.astype(np.int64) << 32) + periods
    return keys
