"""One test of lists: what a model may learn from, and what its lists are held against."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from driftrec.backtest.cuts import Truth, Window
from driftrec.data.attributes import Attributes
from driftrec.data.ids import Ids
from driftrec.data.log import EventLog
from driftrec.data.reading.id_codes import factorize
from driftrec.evaluation.entrants import timed_fit
from driftrec.kernels.arrays import Array, Codes, Mask
from driftrec.kernels.executor import Executor
from driftrec.models.base import Model
from driftrec.progress import quiet


@dataclass(frozen=True)
class Outcome:
    lists: Codes
    """A row for each user of the truth, in the log's codes and padded with -1."""
    fit_seconds: float


@dataclass(frozen=True)
class Trial:
    """Everything is in the codes of the whole log, which a fit renumbers."""

    window: Window
    past: EventLog
    """With the attributes of only its own users and items: a later row tells of a later event."""
    truth: Truth
    cold: Mask
    """Which users of the truth have no event before the cut or, in a study of them, few items."""
    newcomers: Attributes | None
    """The attributes of users without an event, which they give when they ask for a list."""
    repeats: bool

    @classmethod
    def at(cls, log: EventLog, window: Window, repeats: bool, liked: float | None) -> Self:
        """The trial of a window of an ordered log. A rating below `liked` is not to be listed."""
        past, test = map(log.take, window.rows(log.time))
        if liked is not None and test.rating is not None:
            test = test.take(~(test.rating < liked))
        truth = Truth.of((past.user, past.item), (test.user, test.item), repeats=repeats)
        known_users, known_items = _present(log.users, past.user), _present(log.items, past.item)
        newcomers = _rows(log.user_attributes, log.users, ~known_users)
        past = replace(
            past,
            user_attributes=_rows(log.user_attributes, log.users, known_users),
            item_attributes=_rows(log.item_attributes, log.items, known_items),
        )
        return cls(window, past, truth, ~known_users[truth.users], newcomers, repeats)

    @property
    def catalogue(self) -> int:
        """How many items a model can know."""
        return int(_present(self.past.items, self.past.item).sum())

    def run(self, model: Model[Any], k: int, threads: int | Executor | None = None) -> Outcome:
        """Fit this model to the past, and ask it for lists as anyone would."""
        seconds = timed_fit(model, self.past, threads)
        users = self.past.users.decode(self.truth.users)
        placing = "fold-in" in model.abilities() and self.past.user_attributes is not None
        with quiet():
            frame = model.recommend(
                users,
                k,
                seen="allow" if self.repeats else "exclude",
                attributes=self.newcomers if placing else None,
                threads=threads,
            )
        lists = np.full((len(users), min(k, len(self.past.items))), -1, np.int32)
        rows, ranks = _positions(frame["user"], users), frame["rank"].to_numpy()
        lists[rows, ranks - 1] = _positions(frame["item"], self.past.items.column)
        return Outcome(lists, seconds)


def _positions(texts: pl.Series, among: pl.Series) -> Array:
    """Ids are numbered as they first appear, so those of `among` get their positions."""
    return factorize(pl.concat([among, texts.alias(among.name)]))[1][len(among) :]


def _present(ids: Ids, codes: Codes) -> Mask:
    flags = np.zeros(len(ids), bool)
    flags[codes] = True
    return flags


def _rows(attributes: Attributes | None, ids: Ids, wanted: Mask) -> Attributes | None:
    rows = attributes and attributes.only(ids.column.filter(wanted))
    return rows if rows and len(rows.table) else None
