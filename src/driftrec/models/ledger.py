"""What every model knows about its log, whatever its method: ids, time, and who had what."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from driftrec.data.attributes import Attributes
from driftrec.data.clock import DAY, Clock, Duration, Moment
from driftrec.data.habits import REPEATING, default_horizon, repeat_share
from driftrec.data.ids import Id, Ids, as_ids
from driftrec.data.log import EventLog
from driftrec.data.reader_settings import ReaderSettings
from driftrec.data.timeline import Timeline
from driftrec.data.whole import WholeLog
from driftrec.errors import InputError
from driftrec.kernels.arrays import Codes, State
from driftrec.models.history import History
from driftrec.models.settings import Settings

_AS_FLOAT = re.compile(r"-?(0|[1-9]\d*)\.0")


@dataclass
class Ledger:
    """Known users have an event or a row of attributes. Known items have an event."""

    users: Ids
    items: Ids
    timeline: Timeline
    horizon: int
    history: History
    repeat_share: float = 0.0
    reader: ReaderSettings = field(default_factory=ReaderSettings)
    user_attributes: Attributes | None = None
    item_attributes: Attributes | None = None

    PER_USER: ClassVar = ("users", "history/activity", "history/seen", "user_attributes")
    """The parts of `state` whose rows belong to users."""

    @classmethod
    def empty(cls, settings: Settings, clock: Clock = Clock.INSTANTS) -> Self:
        """The ledger of a model that starts with no log."""
        usual = 30 * DAY if clock is Clock.INSTANTS else 1
        horizon = Duration.parse(settings.horizon).ticks(clock) if settings.horizon else usual
        return cls(Ids(), Ids(), Timeline(clock), horizon, History(horizon, settings.track_seen))

    @classmethod
    def open(cls, log: EventLog, settings: Settings) -> tuple[Self, EventLog]:
        """The ledger of a log, and that log in order, in the ledger's codes, strays moved in."""
        if not len(log):
            raise InputError("The log has no events.")
        log = log.ordered()
        timeline, whole = Timeline.of(log), WholeLog(log)
        if (timeline.start, timeline.now) != (whole.time(0), whole.time(-1)):
            log = replace(log, time=np.clip(log.time, timeline.start, timeline.now)).in_time_order()
        given = settings.horizon
        horizon = Duration.parse(given).ticks(log.clock) if given else default_horizon(log)
        history = History.of(log, horizon, settings.track_seen)
        ledger = cls(
            log.users, log.items, timeline, horizon, history, repeat_share(log), log.reader
        )
        ledger._take_attributes(log)
        return ledger, log

    def admit(self, log: EventLog) -> EventLog:
        """Take more events. Returns them in arrival order, in the ledger's codes and times."""
        if log.clock is not self.clock:
            raise InputError(f"The model's times are {self.clock}, and these are {log.clock}.")
        for known, given in (
            (self.user_attributes, log.user_attributes),
            (self.item_attributes, log.item_attributes),
        ):
            if known and given:
                given.like(known)  # raises before anything has changed
        user, item = (
            _recoded(log.users, log.user, self.users),
            _recoded(log.items, log.item, self.items),
        )
        time = self.timeline.admit_all(user, log.time)
        self.history.add(user, item, time)
        self._take_attributes(log)
        return replace(log, users=self.users, items=self.items, user=user, item=item, time=time)

    def admit_one(self, user: str, item: str, time: int) -> tuple[int, int, int]:
        """`admit` for a single event, without the cost of arrays."""
        user_code, item_code = self.users.add(user), self.items.add(item)
        time = self.timeline.admit(user_code, time)
        self.history.add_one(user_code, item_code, time)
        return user_code, item_code, time

    def describe(self, users: Attributes | None = None, items: Attributes | None = None) -> None:
        """Take rows of attributes, without giving anyone a code."""
        if users:
            known = self.user_attributes
            self.user_attributes = known.merged(users) if known else users
        if items:
            known = self.item_attributes
            self.item_attributes = merged = known.merged(items) if known else items
            labels = vars(self).pop("item_labels", None)
            if (
                labels
                and known
                and (column := known.label_column)
                and column == merged.label_column
            ):
                texts = items.ids.to_list()  # only these can have changed
                for text, label in zip(texts, merged.rows(texts)[column], strict=True):
                    labels[text] = label
                    if label is None:
                        del labels[text]
                self.item_labels = labels

    def forget(self, name: str) -> None:
        """Erase a user, who may have a row of attributes and no code."""
        if self.user_attributes:
            self.user_attributes = self.user_attributes.without(name)
        if (user := self.users.codes.get(name)) is None:
            return
        self.timeline.waiting = [visit for visit in self.timeline.waiting if visit[0] != user]
        self.history.forget(user)
        self.users.erase(user)

    def attributes(self, side: str) -> Attributes | None:
        return self.user_attributes if side == "user" else self.item_attributes

    def knows(self, side: str, name: str) -> bool:
        """Whether this user or item has a code or a row of attributes."""
        if name in (self.users if side == "user" else self.items).codes:
            return True
        return (described := self.attributes(side)) is not None and name in described.places

    def meant(self, side: str, name: str) -> str:
        """The id that is meant: 17850.0, as a log may spell it, is the known 17850.

        Where the log had ids such as 1.0 they are two, or erasing one twice would erase the other.
        """
        if not name.endswith(".0") or side in self.reader.decimal_ids or self.knows(side, name):
            return name
        return name[:-2] if _AS_FLOAT.fullmatch(name) and self.knows(side, name[:-2]) else name

    def all_meant(self, side: str, names: Iterable[Id]) -> list[str]:
        return [self.meant(side, name) for name in as_ids(names)]

    @property
    def clock(self) -> Clock:
        return self.timeline.clock

    @property
    def now(self) -> int:
        return self.timeline.now or 0

    @property
    def repeats(self) -> bool:
        """Whether people in this log come back to what they had."""
        return self.repeat_share >= REPEATING

    @cached_property
    def item_labels(self) -> dict[str, str]:
        return self.item_attributes.labels() if self.item_attributes else {}

    def item_name(self, item: int) -> str:
        """An item as a sentence would name it: by its label if it has one."""
        text = self.items.texts[item]
        return self.item_labels.get(text, text)

    def moment(self, at: Moment | None) -> int:
        """The tick to answer for: now, or a later moment."""
        tick = self.now if at is None else self.clock.tick(at)
        if tick < self.now:
            raise InputError(
                f"{self.clock.show(tick)} is before the end of the log, "
                f"{self.clock.show(self.now)}. A model can look ahead, not back."
            )
        return tick

    def state(self) -> State:
        return {
            "users": self.users.texts,
            "items": self.items.texts,
            "timeline": self.timeline.state(),
            "horizon": self.horizon,
            "history": self.history.state(len(self.users), len(self.items)),
            "repeat_share": self.repeat_share,
            "reader": self.reader.model_dump(),
            "user_attributes": self.user_attributes and self.user_attributes.state(),
            "item_attributes": self.item_attributes and self.item_attributes.state(),
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(
            Ids(state["users"]),
            Ids(state["items"]),
            Timeline.restore(state["timeline"]),
            state["horizon"],
            History.restore(state["history"]),
            state["repeat_share"],
            ReaderSettings(**state["reader"]),
            state["user_attributes"] and Attributes.restore(state["user_attributes"]),
            state["item_attributes"] and Attributes.restore(state["item_attributes"]),
        )

    def _take_attributes(self, log: EventLog) -> None:
        if log.user_attributes:
            self.users.include(log.user_attributes.ids)
        self.describe(log.user_attributes, log.item_attributes)


def _recoded(theirs: Ids, codes: Codes, ours: Ids) -> Codes:
    """Codes of `theirs` as codes of `ours`, which takes new ids in order of first appearance."""
    distinct, first, places = np.unique(codes, return_index=True, return_inverse=True)
    order = np.argsort(first)
    recoded = np.empty(len(distinct), np.int32)
    recoded[order] = ours.extend([theirs.texts[code] for code in distinct[order].tolist()])
    return recoded[places]
