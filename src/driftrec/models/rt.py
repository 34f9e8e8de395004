"""RT: users and items that change type, learned from every rating in constant time."""

from typing import Any, ClassVar

import numpy as np
import polars as pl
from pydantic import Field

from driftrec.data.clock import DAY, Clock
from driftrec.data.log import EventLog
from driftrec.kernels.arrays import Codes, Doubles, Floats, State, Ticks
from driftrec.kernels.memory import require_memory
from driftrec.kernels.vectors import LANES
from driftrec.markov.engine import Engine
from driftrec.markov.layout import USUAL_STATES
from driftrec.markov.population import Learning, Rates
from driftrec.markov.rates import EVENTS, WALL, generator
from driftrec.markov.start import starting
from driftrec.models.contract import Account, Reason
from driftrec.models.online import OnlineModel
from driftrec.models.ratings import RatingSettings

_PLAIN_TYPES, _MOST_TYPES = 16, 128
_DAYS_IN_A_PERIOD = 30  # only for where the rates start
_NOT_WORTH_ASKING = 1 << 26  # bytes
_TYPES = f"in each chain: by default {USUAL_STATES}, or {_PLAIN_TYPES} with one chain."


class RTSettings(RatingSettings):
    search_space: ClassVar[dict[str, list[Any]]] = {"pace": [0.1, 1, 10], "p_prior": [150, 600]}

    chains: int = Field(
        LANES, ge=1, le=LANES, description="Independent parts of a type. The plain model has 1."
    )
    user_types: int | None = Field(None, ge=1, le=_MOST_TYPES, description=f"J, {_TYPES}")
    item_types: int | None = Field(None, ge=1, le=_MOST_TYPES, description=f"K, {_TYPES}")
    queue: int = Field(3, ge=1, le=100, description="M: the recent ratings that are kept.")
    event_clock: bool = Field(
        True, description="Let types jump at each rating, as well as with time."
    )
    rates: Rates = Field("general", description="Which jump rates A and B are learned, if any.")
    pace: float = Field(
        1.0, ge=1e-6, le=1e6, description="Multiplies the rates in time that A and B start with."
    )
    start_prior: float = Field(
        100.0, ge=1e-3, le=1e12, description="λ₁: imagined users and items that steady π and ω."
    )
    rate_prior: float = Field(
        10.0, ge=1e-3, le=1e12, description="λ₂: imagined jumps from each type that steady A and B."
    )
    p_prior: float = Field(600.0, ge=1, le=1e12, description="Imagined ratings that steady p.")
    memory: float = Field(
        100_000.0,
        ge=100,
        description="The ratings over which running counts fade by a factor of e.",
    )


class RT(OnlineModel[RTSettings]):
    """Users and items jump between hidden types, and a pair of types gives a binomial rating.

    P(level n) = Σⱼ Σₖ x̂[j] ŷ[k] Binomial(n; N − 1, p[j, k]), where x̂ = x · exp(A Δt) carries a
    user's types on from their latest rating, and ŷ an item's. From "Recommendation over time: a
    probabilistic model of time-aware recommender systems", Science China Information Sciences
    62(11), 2019. The updates are a reconstruction, and several chains and the event clock are
    extensions: `RT(chains=1, event_clock=False)` is the plain model.

    >>> model = RT()
    >>> before = model.predict_one("ann", "tea", "2024-05-01")
    >>> model.learn_one("ann", "tea", "2024-05-01", 5)
    >>> model.predict_one("bob", "tea", "2024-05-02") > before
    True
    """

    name = "rt"
    summary = "Ratings from users and items that change type, learned event by event."
    settings_type = RTSettings

    def parameters(self) -> dict[str, Doubles]:
        """p, π, ω, A and B, each with a first axis for the chains.

        Rates are per day, or per period. With the event clock, `A_step` and `B_step` are the
        transition matrices of a rating.
        """
        with self._lock:
            ticks = DAY if self._fitted().clock is Clock.INSTANTS else 1
            found = {"p": self._engine.p}
            for start, rates, side in ("pi", "A", "users"), ("omega", "B", "items"):
                population = getattr(self._engine, side)
                found[start] = population.start.copy()
                found[rates] = generator(population.rates[WALL]) * ticks
                if self.settings.event_clock:
                    step = generator(population.rates[EVENTS])
                    found[f"{rates}_step"] = step + np.eye(population.states)
            return found

    def _start(self) -> None:
        given = self.settings
        usual = _PLAIN_TYPES if given.chains == 1 else USUAL_STATES
        shape = (given.user_types or usual, given.item_types or usual)
        day = DAY if self.ledger.clock is Clock.INSTANTS else 1 / _DAYS_IN_A_PERIOD
        start = starting(given.chains, shape, self.scale.size, day / given.pace, given.seed)
        learning = Learning(*(getattr(given, name) for name in Learning._fields))
        self._engine = Engine(start, self.scale.size, given.queue, given.event_clock, learning)
        self._step = self._engine.step
        self._require_room(len(self.ledger.users), len(self.ledger.items))

    def _check(self, log: EventLog) -> None:
        super()._check(log)
        self._require_room(len(log.users), len(log.items))

    def _require_room(self, users: int, items: int) -> None:
        needed = users * self._engine.users.member_bytes + items * self._engine.items.member_bytes
        if needed > _NOT_WORTH_ASKING:
            job = f"Keeping the queues of {users:,} users and {items:,} items"
            require_memory(needed, job, "Lower queue, user_types or item_types.")

    def _grow(self, user_count: int, item_count: int) -> None:
        self._engine.users.grow(user_count)
        self._engine.items.grow(item_count)

    def _learn(
        self, users: Codes, items: Codes, times: Ticks, levels: Codes, chances: Doubles
    ) -> None:
        self._engine.learn(users, items, times, levels, chances)

    def _chances(self, users: Codes, items: Codes, times: Ticks) -> Doubles:
        return self._engine.chances(users, items, times)

    def _scores(self, users: Codes, at: int) -> Floats:
        scores = self._engine.mean_p(users, len(self.ledger.items), at)
        scores *= self.scale.high - self.scale.low
        scores += self.scale.low
        return scores

    def _cold_scores(self, at: int) -> Floats:
        scores: Floats = self._scores(np.array([-1], np.int32), at)[0]
        return scores

    def _explain(
        self, user: int, items: Codes, at: int, attributes: pl.DataFrame | None
    ) -> Account:
        asked = np.append(items, np.int32(-1))  # the last is an item of which nothing is known
        times = np.full(len(asked), at)
        *theirs, usual_for_them = self._predict(np.full_like(asked, user), asked, times)["rating"]
        *anyones, usual = self._predict(np.full_like(asked, -1), asked, times)["rating"]
        level, had = usual_for_them - usual, self._engine.users.count(user)
        reasons = []
        for item, own, anyone in zip(items.tolist(), theirs, anyones, strict=True):
            crowd = f"a new user would give it {anyone:.2f}"
            habit = f"they would give a new item {usual_for_them:.2f}"
            reasons += [
                Reason(item, "usual", usual, "what a new user would give a new item"),
                Reason(item, "item", anyone - usual, crowd),
                Reason(item, "user", level, habit),
                Reason(item, "match", own - anyone - level, "how their types suit this item's"),
            ]
        history = self._history(user)
        if not had:
            return Account(
                reasons, "They have rated nothing, so they count as a new user.", history
            )
        summary = (
            f"After {had:,} rating{'' if had == 1 else 's'} they would now give a new item "
            f"{usual_for_them:.2f}, where a new user would give {usual:.2f}."
        )
        if len(history) > 1:
            first, last = history["usual_rating"][[0, -1]]
            summary += f" During their last {len(history)} it went from {first:.2f} to {last:.2f}."
        return Account(reasons, summary, history)

    def _history(self, user: int) -> pl.DataFrame:
        """A user's types along their queue. A type is written as its state in each chain."""
        queue, scale = self._engine.look_back(user), self.scale
        types = ["-".join(map(str, states)) for states in queue.types.argmax(axis=-1)]
        return pl.DataFrame(
            [
                self.ledger.clock.series(queue.times),
                self.ledger.items.decode(queue.items.astype(np.int32), "item"),
                pl.Series("rating", scale.values[queue.levels]),
                pl.Series("type", types, pl.String),
                pl.Series("certainty", queue.types.max(axis=-1).mean(axis=-1, dtype=float)),
                pl.Series("usual_rating", scale.low + queue.usual_p * (scale.high - scale.low)),
            ]
        )

    def _forget(self, user: int) -> None:
        self._engine.forget(user)

    def _facts(self) -> dict[str, Any]:
        users, items = self._engine.users, self._engine.items
        return {
            **super()._facts(),
            "bytes for a user": users.member_bytes,
            "bytes for an item": items.member_bytes,
        }

    def _learned(self) -> State:
        return self._engine.state(len(self.ledger.users), len(self.ledger.items))

    def _resume(self, learned: State) -> None:
        self._engine.restore(learned)
