"""What surrounds a model of ratings that learns event by event, and so needs no fit."""

from abc import abstractmethod
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from driftrec.data.clock import Clock, Duration, Moment
from driftrec.data.ids import Id, as_id
from driftrec.data.log import EventLog
from driftrec.data.reading import Source, read_events, read_more
from driftrec.errors import InputError
from driftrec.kernels.arrays import Array, Codes, Doubles, State, Ticks
from driftrec.kernels.executor import Executor
from driftrec.models.base import Model
from driftrec.models.ledger import Ledger
from driftrec.models.ratings import RatingSettings, Scale, rated

R = TypeVar("R", bound=RatingSettings)


class OnlineModel(Model[R]):
    """A fit, an update and a single event are all the same steps from an empty model.

    A subclass supplies the six abstract hooks below and `_scores`. They see levels, not ratings.
    An event without a rating marks its item as seen and teaches nothing, so a hook may be asked
    about a code that `_learn` has never had: `_grow` has made room for it.
    """

    scale: Scale

    @abstractmethod
    def _start(self) -> None:
        """Know nothing. `self.scale` and `self.ledger.clock` are set."""

    @abstractmethod
    def _grow(self, user_count: int, item_count: int) -> None:
        """Make room for this many users and items. Their start must not depend on their code."""

    @abstractmethod
    def _learn(
        self, users: Codes, items: Codes, times: Ticks, levels: Codes, chances: Doubles
    ) -> None:
        """Learn in this order. If `chances` has rows, first write each event's prediction there."""

    @abstractmethod
    def _chances(self, users: Codes, items: Codes, times: Ticks) -> Doubles:
        """A row of level probabilities for each pair. A code of -1 is unknown."""

    @abstractmethod
    def _learned(self) -> State:
        """Everything learned, for the model file."""

    @abstractmethod
    def _resume(self, learned: State) -> None:
        """The inverse of `_learned`, after `_start` and `_grow`."""

    def _learn_one(self, user: int, item: int, time: int, level: int) -> None:
        """`_learn` for one event. Override it to save the cost of arrays."""
        self._learn(*_alone(user, item, time), np.array([level], np.int32), self._no_chances())

    def _predict_one(self, user: int, item: int, time: int) -> float:
        """The expected rating of one pair. Override it to save the cost of arrays."""
        return float(self._predict(*_alone(user, item, time))["rating"][0])

    def predict_one(self, user: Id, item: Id, time: Moment | None = None) -> float:
        """The rating to expect at this time, or now. Asking changes nothing."""
        with self._lock:
            ledger = self._fitted()
            return self._predict_one(
                ledger.users.codes.get(as_id(user), -1),
                ledger.items.codes.get(as_id(item), -1),
                ledger.now if time is None else ledger.timeline.clock.tick(time),
            )

    def learn_one(self, user: Id, item: Id, time: Moment, rating: float) -> None:
        """Learn from one rating. If it is refused, the model is unchanged."""
        user, item = as_id(user), as_id(item)
        if not (user and item):
            raise InputError("An id cannot be empty.")
        with self._lock:
            ledger = self._fitted()
            tick, level = ledger.timeline.clock.tick(time), self.scale.level(rating)
            user_code, item_code, tick = ledger.admit_one(user, item, tick)
            if user_code >= self._user_count or item_code >= self._item_count:
                self._make_room()
            self._learn_one(user_code, item_code, tick, level)

    def update(
        self,
        events: Source | None = None,
        users: Source | None = None,
        items: Source | None = None,
        **reading: Any,
    ) -> Self:
        """Learn from new events, in the order given, and from new rows of attributes."""
        with self._lock:
            return super().update(self._read(events, reading), users, items)

    def predict_then_learn(self, events: Source, **reading: Any) -> pl.DataFrame:
        """`update`, and for each rated event what `predict` would have said just before it."""
        with self._lock:
            log = self._read(events, reading)
            self._check(log)
            log = self.ledger.admit(log)
            log, chances = self._take(log, predicting=True)
            predicted = self.scale.columns(chances, self.settings.liked)
            return log.to_frame().select("user", "item", "time", **predicted)

    def _fit(self, log: EventLog, executor: Executor) -> None:
        self._begin(self.settings.scale_for(rated(log, self.name)[1]))
        self._update(log)

    def _check(self, log: EventLog) -> None:
        self.scale.levels(rated(log, self.name)[1])

    def _update(self, log: EventLog) -> None:
        self._take(log, predicting=False)

    def _predict(self, users: Codes, items: Codes, times: Ticks) -> dict[str, Array]:
        return self.scale.columns(self._chances(users, items, times), self.settings.liked)

    def _facts(self) -> dict[str, Any]:
        return {"scale": str(self.scale)}

    def _state(self) -> State:
        return {"scale": [self.scale.low, self.scale.high, self.scale.size], **self._learned()}

    def _restore(self, state: State) -> None:
        self._begin(Scale(*state["scale"]))
        self._resume(state)

    def _fitted(self) -> Ledger:
        try:
            return self.ledger
        except AttributeError:
            horizon = self.settings.horizon
            in_periods = horizon is not None and not Duration.parse(horizon).unit
            return self._open(Clock.PERIODS if in_periods else Clock.INSTANTS)

    def _open(self, clock: Clock) -> Ledger:
        scale = self.settings.scale_for()
        self.ledger = Ledger.empty(self.settings, clock)
        self._begin(scale)
        return self.ledger

    def _begin(self, scale: Scale) -> None:
        self.scale = scale
        self._start()
        self._make_room()

    def _make_room(self) -> None:
        self._user_count, self._item_count = len(self.ledger.users), len(self.ledger.items)
        self._grow(self._user_count, self._item_count)

    def _read(self, events: Source | None, reading: dict[str, Any]) -> EventLog:
        """More events. A model's first events set its clock and how its files are read."""
        ledger = self._fitted()
        if ledger.history.events or events is None or (isinstance(events, list) and not events):
            return read_more(events, ledger.reader, ledger.clock, **reading)
        log = read_events(events, **reading)
        self._check(log)
        if log.clock is not ledger.clock:
            empty = Ledger.empty(self.settings, log.clock)
            ledger.timeline, ledger.history = empty.timeline, empty.history
            ledger.horizon = empty.horizon
            self._begin(self.scale)
        ledger.reader = log.reader
        return log

    def _take(self, log: EventLog, predicting: bool) -> tuple[EventLog, Doubles]:
        log, ratings = rated(log, self.name)
        levels = self.scale.levels(ratings)
        chances = np.empty((len(log), self.scale.size)) if predicting else self._no_chances()
        self._make_room()
        # One layout for every source, or kernels would compile again for read-only arrays.
        events: tuple[Array, ...] = (log.user, log.item, log.time)
        users, items, times = (np.require(column, requirements=["C", "W"]) for column in events)
        self._learn(users, items, times, levels, chances)
        return log, chances

    def _no_chances(self) -> Doubles:
        return np.empty((0, self.scale.size))


def _alone(user: int, item: int, time: int) -> tuple[Codes, Codes, Ticks]:
    return np.array([user], np.int32), np.array([item], np.int32), np.array([time], np.int64)
