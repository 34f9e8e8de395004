"""The model in memory: the same entries in the same order always make the same model."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from driftrec.data.attributes import ID, Attributes
from driftrec.data.ids import Ids, as_id
from driftrec.data.log import EventLog
from driftrec.errors import InputError, UnsupportedError
from driftrec.kernels.arrays import Doubles
from driftrec.kernels.executor import Threads
from driftrec.models import listing
from driftrec.models.listing import Filters, Seen
from driftrec.models.loading import load
from driftrec.models.ratings import Scale
from driftrec.serving.refusals import blaming
from driftrec.serving.state.entries import Entry, Kind

Values: TypeAlias = Mapping[str, str | float | Sequence[str] | None]
"""The attributes of one user or item."""

_ONE_THREAD = Threads(1)


class Wish(NamedTuple):
    """How lists are wanted. Requests with equal wishes are answered by one call of the model."""

    k: int = 10
    seen: Seen = "auto"
    at: str | float | None = None
    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] | None = None
    where: tuple[tuple[str, tuple[str | bool, ...]], ...] = ()


class Live:
    """Hold `lock` while using `model`. `position` is that of the last entry applied."""

    def __init__(self, snapshot: Path, position: int) -> None:
        self.model, self.position = load(snapshot), position
        self.ledger, self.abilities = self.model.ledger, self.model.abilities()
        self.learns = "update" in self.abilities
        scale = getattr(self.model, "scale", None)
        self.scale = scale if isinstance(scale, Scale) else None
        self.lock = threading.RLock()

    def apply(self, entries: Iterable[Entry]) -> None:
        for position, kind, body in entries:
            with self.lock:
                if kind is Kind.EVENTS and self.learns:
                    self.model.update(self.log(body))
                elif kind is Kind.ATTRIBUTES:
                    self._describe(*body)
                elif kind is Kind.ERASE:
                    self.model._erase(body)
                self.position = position

    def log(self, events: Sequence[Sequence[Any]]) -> EventLog:
        """Rows of `Event` as a log."""
        _, user, item, time, rating, count = zip(*events, strict=True) if events else [()] * 6
        users, items = Ids(), Ids()
        columns = (users.extend(user), items.extend(item), np.array(time, np.int64))
        amounts = (_amounts(rating, np.nan), _amounts(count, 1.0))
        ledger = self.ledger
        return EventLog(users, items, *columns, *amounts, ledger.clock, reader=ledger.reader)

    def meant(self, side: str, name: str) -> str:
        with self.lock:
            return self.ledger.meant(side, name)

    def attributes(self, side: str, names: Sequence[str], values: Values) -> Attributes:
        """The same values for each of these users or items, checked against the model's table."""
        if (known := self.ledger.attributes(side)) is None:
            raise UnsupportedError(f"This needs a model that was fitted with --{side}s.")
        columns = [pl.Series(ID, names, pl.String)]
        for name, value in values.items():
            with blaming(f"attributes.{name}"):
                if name not in known.columns:
                    listed = ", ".join(known.columns)
                    raise InputError(f"There is no attribute {name!r}. There are {listed}.")
                kind = pl.List(pl.String) if isinstance(value, list) else None
                column = pl.DataFrame([pl.Series(name, [_tidy(value)] * len(names), kind)])
                columns.append(Attributes(column).like(known).table[name])
        return Attributes(pl.DataFrame(columns))

    def filters(self, wish: Wish) -> tuple[Filters, int]:
        """A wish's filters and tick."""
        with blaming("at"):
            tick = self.ledger.moment(wish.at)
        with blaming("where" if wish.where else "seen"):
            return Filters.of(self.ledger, wish.seen, wish.allow, wish.deny, dict(wish.where)), tick

    def lists(
        self, users: list[str], wish: Wish, given: Attributes | None = None
    ) -> list[dict[str, Any]]:
        """What `Model.recommend` gives, without the cost of a frame."""
        ledger = self.ledger
        with self.lock:
            users = [ledger.meant("user", user) for user in users]
            codes = ledger.users.find(users)
            cold, (items, scores) = listing.best_lists(
                self.model, users, codes, wish.k, *self.filters(wish), _ONE_THREAD, given
            )
            texts, labels = ledger.items.texts, ledger.item_labels
        answers = []
        for row, values, is_cold in zip(
            items.tolist(), scores.tolist(), cold.tolist(), strict=True
        ):
            pairs = zip(row, values, strict=True)
            listed = [{"item": texts[item], "score": score} for item, score in pairs if item >= 0]
            for one in listed if labels else ():
                one["label"] = labels.get(one["item"])
            answers.append({"items": listed, "cold": is_cold})
        return answers

    def _describe(self, side: str, name: str, values: Values) -> None:
        rows = {f"{side}s": self.attributes(side, [name], values)}
        if self.learns:
            self.model.update(**rows)
        else:  # the user gets no code, because the model has learned nothing to keep under it
            self.ledger.describe(**rows)


def _tidy(value: Any) -> Any:
    """Text as the reader stores it and a filter asks for it: stripped and composed."""
    if isinstance(value, list):
        return list(filter(None, map(_tidy, value)))
    return (as_id(value) or None) if isinstance(value, str) else value


def _amounts(values: Sequence[float | None], absent: float) -> Doubles | None:
    if values.count(None) == len(values):
        return None
    return np.array([absent if value is None else value for value in values], np.float64)
