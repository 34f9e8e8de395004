"""What surrounds a model of ratings that learns event by event, and so needs no fit."""

import struct
from abc import abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from driftrec.data.clock import Clock, Duration, Moment
from driftrec.data.ids import Id, as_id
from driftrec.data.log import EventLog
from driftrec.data.reading import Source, read_events
from driftrec.errors import InputError
from driftrec.kernels.arrays import Array, Codes, Doubles, Longs, State, Ticks
from driftrec.kernels.executor import Executor, spans
from driftrec.markov import stream
from driftrec.models.base import Model
from driftrec.models.ledger import Ledger
from driftrec.models.ratings import RatingSettings, Scale, expected_rating, rated
from driftrec.progress import progress

R = TypeVar("R", bound=RatingSettings)

ASKING = stream.ASKING

_EVENTS_AT_ONCE = 1 << 20
_SPARE = 256  # or a stream of newcomers would spend its time making room
_pack = struct.Struct("4q").pack_into


class OnlineModel(Model[R]):
    """A fit, an update and a single event are all the same steps from an empty model.

    A subclass supplies the four abstract hooks below, `_step` and `_scores`. They see levels.
    An event without a rating marks its item as seen and teaches nothing, so a hook may be asked
    about a code that `_learn` has never had: `_grow` has made room for it.
    """

    scale: Scale
    _step: Callable[[Longs, Doubles], None]
    """Takes rows of user, item, time and level. It predicts each if `chances` has rows, and then
    learns it unless it is `ASKING`. It is an attribute, so that it can be a kernel itself. In a
    model that overrides `_learn` and `_chances`, it only gets one row, to ask or else to learn."""

    @abstractmethod
    def _start(self) -> None:
        """Know nothing. `self.scale` and `self.ledger.clock` are set."""

    @abstractmethod
    def _grow(self, user_count: int, item_count: int) -> None:
        """Make room for this many users and items. Their start must not depend on their code."""

    @abstractmethod
    def _learned(self) -> State:
        """Everything learned, for the model file."""

    @abstractmethod
    def _resume(self, learned: State) -> None:
        """The inverse of `_learned`, after `_start` and `_grow`."""

    def _learn(
        self, users: Codes, items: Codes, times: Ticks, levels: Codes, chances: Doubles
    ) -> None:
        """Learn in this order. If `chances` has rows, first write each event's prediction there."""
        parts = [slice(*span) for span in spans(len(users), _EVENTS_AT_ONCE)]
        shown = progress(f"Running {self.name}", len(parts)) if parts[1:] else nullcontext(str)
        with shown as advance:
            for part in parts:
                events = np.column_stack([users[part], items[part], times[part], levels[part]])
                self._step(events, chances[part])
                advance(f"{part.stop:,} events")

    def _chances(self, users: Codes, items: Codes, times: Ticks) -> Doubles:
        """A row of level probabilities for each pair. A code of -1 is unknown."""
        chances = np.empty((len(items), self.scale.size))
        self._learn(users, items, times, np.full_like(items, ASKING), chances)
        return chances

    def predict_one(self, user: Id, item: Id, time: Moment | None = None) -> float:
        """The rating to expect at this time, or now. Asking changes nothing."""
        with self._lock:
            ledger = self._fitted()
            user_code = ledger.users.codes.get(ledger.meant("user", as_id(user)), -1)
            item_code = ledger.items.codes.get(ledger.meant("item", as_id(item)), -1)
            tick = ledger.now if time is None else ledger.timeline.clock.tick(time)
            _pack(self._event_bytes, 0, user_code, item_code, tick, ASKING)
            self._step(self._event, self._answer)
            return expected_rating(self._values, self._answer)

    def learn_one(self, user: Id, item: Id, time: Moment, rating: float) -> None:
        """Learn from one rating. If it is refused, the model is unchanged."""
        user, item = as_id(user), as_id(item)
        if not (user and item):
            raise InputError("An id cannot be empty.")
        with self._lock:
            ledger = self._fitted()
            tick, level = ledger.timeline.clock.tick(time), self.scale.level(rating)
            user, item = ledger.meant("user", user), ledger.meant("item", item)
            user_code, item_code, tick = ledger.admit_one(user, item, tick)
            if user_code >= self._user_count or item_code >= self._item_count:
                self._make_room(_SPARE)
            _pack(self._event_bytes, 0, user_code, item_code, tick, level)
            self._step(self._event, self._no_chances)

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
        self.scale, self._values = scale, scale.values
        self._event = np.zeros((1, 4), np.int64)
        self._event_bytes = self._event.data
        self._answer, self._no_chances = np.zeros((1, scale.size)), np.zeros((0, scale.size))
        self._start()
        self._make_room()

    def _make_room(self, spare: int = 0) -> None:
        self._user_count = len(self.ledger.users) + spare
        self._item_count = len(self.ledger.items) + spare
        self._grow(self._user_count, self._item_count)

    def _read(self, events: Source | None, reading: dict[str, Any]) -> EventLog:
        """More events. A model's first events set its clock and how its files are read."""
        ledger = self._fitted()
        if ledger.history.events or events is None or (isinstance(events, list) and not events):
            return self._read_more(events, **reading)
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
        chances = np.empty((len(log), self.scale.size)) if predicting else self._no_chances
        self._make_room()
        # One layout for every source, or kernels would compile again for read-only arrays.
        events: tuple[Array, ...] = (log.user, log.item, log.time)
        users, items, times = (np.require(column, requirements=["C", "W"]) for column in events)
        self._learn(users, items, times, levels, chances)
        return log, chances
