"""A streaming model of ratings whose users and items drift."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from driftrec.data.clock import YEAR, Clock
from driftrec.kernels.arrays import Array, Codes, Doubles, Floats, State, grown
from driftrec.kernels.memory import require_memory
from driftrec.kernels.products import ItemVectors
from driftrec.models.online import OnlineModel
from driftrec.models.ratings import RatingSettings
from driftrec.models.srec import beliefs
from driftrec.models.srec.beliefs import COUNTS, CROWD, CUTS, ITEM, NEVER, USER, Side

_PERIODS_LIKE_A_YEAR = 12
_FIRST_SCATTER = 0.01


class SRecSettings(RatingSettings):
    search_space: ClassVar[dict[str, list[Any]]] = {
        "drift": [0.1, 0.5, 2.0],
        "variance": [0.1, 0.3, 1.0],
    }

    rank: int = Field(14, ge=1, le=1000, description="How many factors, beside the biases.")
    variance: float = Field(
        0.3, gt=0, le=10, description="Of a newcomer's bias and factors. The noise has variance 1."
    )
    drift: float = Field(
        0.5,
        ge=0,
        le=1e6,
        description="The share of that variance which returns in a year, or in 12 periods.",
    )
    unrest: float = Field(
        0.002, ge=0, le=1, description="The share which returns with each rating by a user."
    )


class SRec(OnlineModel[SRecSettings]):
    """User and item vectors drift as Brownian motion, and each rating updates both once.

    x ~ N(uₜ · vₜ, 1), the rating is the span between two cuts in which x falls, and
    uₜ₊ₛ ~ N(uₜ, s σ² I), as for v. After Chang et al., "Streaming recommender systems", 2017.
    `drift=0, unrest=0` holds everyone still.

    >>> model = SRec()
    >>> for day in range(1, 29):
    ...     model.learn_one("ann", "tea", f"2024-02-{day:02}", 5)
    ...     model.learn_one("ann", "mate", f"2024-02-{day:02}", 2)
    >>> round(model.predict_one("ann", "tea")), round(model.predict_one("ann", "mate"))
    (5, 2)
    """

    name = "srec"
    summary = "Drifting factors under an ordered probit, event by event (after Chang et al. 2017)."
    settings_type = SRecSettings

    def _start(self) -> None:
        owners = len(self.ledger.users) + len(self.ledger.items)
        require_memory(owners * (self.settings.rank + 3) * 16, "This srec model", "Lower rank.")
        self._sides = self._new_side(USER), self._new_side(ITEM)
        size = self.scale.size
        self._probit = np.ones((2, size + 1))
        beliefs.place_cuts(self._probit)

    def _new_side(self, role: int) -> Side:
        settings, width = self.settings, self.settings.rank + 2
        year = YEAR if self.ledger.clock is Clock.INSTANTS else _PERIODS_LIKE_A_YEAR
        common = np.zeros((beliefs.WORK + 2, width))
        common[CROWD, 1 - role] = 1
        common[beliefs.START] = settings.variance * (1 - common[CROWD])
        common[beliefs.PER_TICK] = common[beliefs.START] * settings.drift / year
        common[beliefs.PER_RATING] = common[beliefs.START] * settings.unrest * (role == USER)
        common[beliefs.SCATTER, 2:] = _FIRST_SCATTER
        return Side(np.zeros((0, 2, width)), np.zeros(0, np.int64), common)

    def _grow(self, user_count: int, item_count: int) -> None:
        users, items = self._sides
        self._sides = users, items = _with_room(users, user_count), _with_room(items, item_count)
        self._step = partial(beliefs.run, *users, *items, self._probit, self.settings.seed)

    def _scores(self, users: Codes, at: int) -> Floats:
        """The expected hidden score. Time moves no mean, only its variance."""
        items = _means(self._sides[ITEM], ITEM, np.arange(len(self.ledger.items)))
        return ItemVectors(items).scores(_means(self._sides[USER], USER, users))

    def _cold_scores(self, at: int) -> Floats:
        scores: Floats = self._scores(np.array([-1], np.int32), at)[0]
        return scores

    def _forget(self, user: int) -> None:
        users = self._sides[USER]
        users.common[CROWD] -= users.beliefs[user, 0]
        users.beliefs[user], users.times[user] = 0, NEVER

    def _learned(self) -> State:
        counts = len(self.ledger.users), len(self.ledger.items)
        learned: State = {"cuts": self._probit[CUTS], "counts": self._probit[COUNTS, :-1]}
        for name, side, count in zip(("users", "items"), self._sides, counts, strict=True):
            means, variances = side.beliefs[:count].transpose(1, 0, 2)
            learned[name] = {"means": means, "variances": variances, "times": side.times[:count]}
            learned[name]["crowd"] = side.common[CROWD]
        return learned

    def _resume(self, learned: State) -> None:
        self._probit[CUTS], self._probit[COUNTS, :-1] = learned["cuts"], learned["counts"]
        for side, saved in zip(self._sides, (learned["users"], learned["items"]), strict=True):
            count = len(saved["times"])
            side.beliefs[:count] = np.stack([saved["means"], saved["variances"]], axis=1)
            side.times[:count], side.common[CROWD] = saved["times"], saved["crowd"]


def _means(side: Side, role: int, owners: Array) -> Doubles:
    """Someone with no rating has the mean of everyone."""
    means = np.tile(side.common[CROWD] / side.common[CROWD, 1 - role], (len(owners), 1))
    known = np.flatnonzero(owners >= 0)
    known = known[side.times[owners[known]] != NEVER]
    means[known] = side.beliefs[owners[known], 0]
    return means


def _with_room(side: Side, count: int) -> Side:
    return side._replace(beliefs=grown(side.beliefs, count), times=grown(side.times, count, NEVER))
