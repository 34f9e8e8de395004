"""What users call: the same ids, checks, filters and files around every model."""

import copy
import os
import threading
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import polars as pl

from driftrec.data.attributes import Attributes
from driftrec.data.clock import Moment
from driftrec.data.ids import Id, as_id, as_ids
from driftrec.data.log import EventLog
from driftrec.data.reading import Source, read_attributes, read_events, read_more, read_pairs
from driftrec.errors import InputError, UnsupportedError
from driftrec.kernels.arrays import State
from driftrec.kernels.executor import Executor, Threads, single_threaded_blas
from driftrec.models import listing
from driftrec.models.contract import Method, S
from driftrec.models.explanation import Explanation
from driftrec.models.ledger import Ledger
from driftrec.models.listing import Filters, Seen
from driftrec.models.loading import restored
from driftrec.models.shards import write_model

if TYPE_CHECKING:
    from driftrec.cluster import Cluster
    from driftrec.models.remote import Remote


class Model(Method[S]):
    """A recommender. Its methods may be called from several threads: each call runs whole."""

    _remote: "Remote | None" = None

    def __init__(self, /, **settings: Any) -> None:
        self.settings = cast(S, self.settings_type.checked(self.name, settings))
        self._lock = threading.RLock()

    def __repr__(self) -> str:
        changed = self.settings.model_dump(exclude_defaults=True)
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in changed.items())})"

    def fit(
        self,
        events: Source,
        users: Source | None = None,
        items: Source | None = None,
        *,
        threads: int | Executor | None = None,
        cluster: "Cluster | None" = None,
        device: str | None = None,
        **reading: Any,
    ) -> Self:
        """Learn from a log, and from tables of attributes. If it fails, the model is unchanged.

        `reading` takes the options of `read_events`. With a `cluster`, its workers read the log and
        keep the model. With a `device`, PyTorch does the work there.
        """
        executor = _executor(threads)
        fresh = type(self)(**self.settings.model_dump())
        reading |= {"users": users, "items": items}
        self.check_place(cluster, device)
        if cluster is None:
            fresh._device = device
            fresh._learn_from(lambda: read_events(events, **reading), executor)
        else:
            from driftrec.models.remote import Remote

            count = threads if isinstance(threads, int) else None
            fresh._remote = Remote.fit(type(self), self.settings, cluster, count, events, reading)
        self._become(fresh)
        return self

    def recommend(
        self,
        users: Id | Iterable[Id] | None = None,
        k: int = 10,
        *,
        seen: Seen = "auto",
        at: Moment | None = None,
        allow: Iterable[Id] | None = None,
        deny: Iterable[Id] | None = None,
        where: Mapping[str, Any] | None = None,
        attributes: Source | None = None,
        threads: int | Executor | None = None,
    ) -> pl.DataFrame:
        """The k best items for each of these users, or for every known user.

        `seen="auto"` lets the log decide whether people want what they already had. `allow` and
        `deny` list items, and `where` gives values that an item's attributes must have. A user
        with no event is marked `cold`, and gets a list from their `attributes` or the crowd's.
        """
        _check_k(k)
        with self._lock:
            given = self._given(attributes)
            users = given.ids if users is None and given else users
            if self._remote:
                named = {"users": users, "allow": allow, "deny": deny}
                options = {"k": k, "seen": seen, "at": at, "where": where, "attributes": given}
                return self._remote.recommend(named, options, threads)
            ledger = self._fitted()
            meant: pl.Series | list[str]
            if users is None:
                codes = ledger.users.present()
                names = meant = ledger.users.decode(codes, "user")
            else:
                texts = list(dict.fromkeys(as_ids(users)))
                names, meant = pl.Series("user", texts, pl.String), ledger.all_meant("user", texts)
                codes = ledger.users.find(meant)
            filters, tick = Filters.of(ledger, seen, allow, deny, where), ledger.moment(at)
            cold, lists = listing.best_lists(
                self, meant, codes, k, filters, tick, _executor(threads), given
            )
            return listing.list_frame(ledger, names, cold, lists)

    def update(
        self,
        events: Source | None = None,
        users: Source | None = None,
        items: Source | None = None,
        **reading: Any,
    ) -> Self:
        """Learn from new events, in the order given, and from new rows of attributes.

        They are read as the fitted log was, unless options of `read_events` say otherwise.
        """
        self._require("update", "learn from new events without a new fit")
        with self._lock:
            ledger = self._fitted()
            log = self._read_more(events, users=users, items=items, **reading)
            self._check(log)
            self._update(ledger.admit(log))
        return self

    def predict(self, pairs: Source, *, at: Moment | None = None, **reading: Any) -> pl.DataFrame:
        """The ratings that users would give items: at each row's time, or else `at`, or now."""
        self._require("predict", "predict ratings")
        with self._lock:
            ledger = self._fitted()
            asked = read_pairs(pairs, ledger.reader, ledger.clock, **reading)
            times = asked["time"].fill_null(ledger.moment(at)).to_numpy(writable=True)
            users, items = ledger.users.find(asked["user"]), ledger.items.find(asked["item"])
            predicted = self._predict(users, items, times)
            cold = listing.is_cold(ledger, users) | (items < 0)
            return asked.select("user", "item", ledger.clock.series(times), **predicted, cold=cold)

    def explain(
        self, user: Id, k: int = 10, *, at: Moment | None = None, **filters: Any
    ) -> Explanation:
        """Why this user gets the list that `recommend` gives with the same arguments."""
        self._require("explain", "explain its lists")
        with self._lock:
            ledger = self._fitted()
            text = ledger.meant("user", as_id(user))
            given = self._given(filters.pop("attributes", None))
            listed = self.recommend(text, k, at=at, attributes=given, **filters)
            codes, items, row = ledger.users.find([text]), ledger.items.find(listed["item"]), None
            if listing.is_cold(ledger, codes)[0]:
                row = listing.user_attributes(ledger, [text], given)
                row = row if listing.placeable(self, row, 1)[0] else pl.DataFrame()
            account = self._explain(int(codes[0]), items, ledger.moment(at), row)
            return Explanation.of(ledger, text, listed, account)

    def similar(
        self, item: Id | None = None, *, user: Id | None = None, k: int = 10
    ) -> pl.DataFrame:
        """The k items most like an item, or the k users most like a user."""
        self._require("similar", "find similar items or users")
        _check_k(k)
        if (item is None) == (user is None):
            raise InputError("Give either an item or a user.")
        with self._lock:
            ledger = self._fitted()
            side, ids = ("item", ledger.items) if user is None else ("user", ledger.users)
            code = self._known(side, item if user is None else user)
            likeness = (self._item_similarity if user is None else self._user_similarity)(code)
            others = np.zeros(len(ids), bool)
            others[ids.present()] = True
            others[code] = False
            found, scores = Filters(others).best(np.array([-1]), likeness[None], min(k, len(ids)))
            names = ids.decode(found[found >= 0], side)
            columns = [names, pl.Series("rank", np.arange(len(names)) + 1)]
            columns.append(pl.Series("score", scores[found >= 0]))
            return pl.DataFrame(columns + (listing.labels(ledger, names) if user is None else []))

    def forget(self, user: Id) -> None:
        """Erase a user's id, attributes and history. Sums over all users keep their share."""
        self._require("forget", "forget a user without a new fit")
        with self._lock:
            code = self._known("user", user)
            self._erase(self.ledger.users.texts[code])

    def describe(self) -> dict[str, Any]:
        """The model's name, settings and size, and what it found in its log."""
        with self._lock:
            if self._remote:
                return dict(copy.deepcopy(self._remote.facts))
            ledger = self._fitted()
            ends = (ledger.timeline.start, ledger.timeline.now)
            start, now = (None if end is None else ledger.clock.show(end) for end in ends)
            return {
                "model": self.name,
                "events": ledger.history.events,
                "users": len(ledger.users.present()),
                "items": len(ledger.items),
                "start": start,
                "now": now,
                "horizon": ledger.clock.show_length(ledger.horizon),
                "people repeat": ledger.repeats,
                **self._facts(),
                "settings": self.settings.model_dump(mode="json"),
            }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file or, from a cluster, a folder. On failure an older model stays whole."""
        with self._lock:
            if self._remote:
                self._remote.save(path)
            else:
                self._fitted()
                write_model(path, self._whole_state())

    @property
    def outline(self) -> Ledger:
        """The ledger, for what it says of items and times. From a cluster it has no users."""
        return self._remote.outline if self._remote else self._fitted()

    def __reduce__(self) -> tuple[Any, ...]:
        """Lets `copy.deepcopy` and process pools carry a model, which its lock would prevent."""
        with self._lock:
            return restored, (copy.deepcopy(self._whole_state()),)

    def _learn_from(self, read: Callable[[], EventLog], executor: Executor) -> None:
        """No variable here holds the log, so that a fit can free what it has done with."""

        def ordered() -> EventLog:
            self.ledger, log = Ledger.open(read(), self.settings)
            return log

        with single_threaded_blas():
            self._fit(ordered(), executor)

    def _read_more(self, events: Source | None, **reading: Any) -> EventLog:
        ledger = self._fitted()
        known = (ledger.user_attributes, ledger.item_attributes)
        return read_more(events, ledger.reader, ledger.clock, known=known, **reading)

    def _erase(self, user: str) -> None:
        """Every erasure. Without `forget`, what was learned stays, nameless, until a new fit."""
        ledger = self.ledger
        if "forget" in self.abilities() and user in ledger.users.codes:
            self._forget(ledger.users.codes[user])
        ledger.forget(user)
        if (features := self._user_features()) and ledger.user_attributes:
            features.erase_unused(ledger.user_attributes.table)

    def _become(self, other: "Model[Any]") -> None:
        with self._lock:
            other._lock = self._lock
            self.__dict__ = other.__dict__

    def _whole_state(self) -> State:
        if self._remote:
            return self._remote.state()
        state = {"model": self.name, "settings": self.settings.model_dump(mode="json")}
        if not hasattr(self, "ledger"):
            return state
        return state | {"ledger": self.ledger.state(), "learned": self._state()}

    def _fitted(self) -> Ledger:
        """The ledger. A model on a cluster first moves to this machine."""
        if remote := self._remote:
            self._become(restored(remote.state()))
            remote.close()
        if not hasattr(self, "ledger"):
            raise UnsupportedError(f"This {self.name} model has not been fitted. Call fit first.")
        return self.ledger

    def _require(self, ability: str, doing: str) -> None:
        if ability not in self.abilities():
            raise UnsupportedError(
                f"{self.name} cannot {doing}. `driftrec models` shows which models can."
            )

    def _given(self, attributes: Source | None) -> Attributes | None:
        if attributes is None:
            return None
        ledger = self.outline
        self._require("fold-in", "place a user from attributes")
        if ledger.user_attributes is None:
            raise InputError("Placing a user by attributes needs a model fitted with --users.")
        return read_attributes(attributes, "user", ledger.reader, ledger.user_attributes)

    def _known(self, side: str, value: Id | None) -> int:
        ids = self._fitted().items if side == "item" else self._fitted().users
        if (code := ids.codes.get(self.ledger.meant(side, as_id(value)))) is None:
            raise InputError(f"The model does not know the {side} {as_id(value)!r}.")
        return code


def _executor(threads: int | Executor | None) -> Executor:
    return Threads(threads) if threads is None or isinstance(threads, int) else threads


def _check_k(k: int) -> None:
    if not isinstance(k, Integral) or k < 1:
        raise InputError(f"k must be a whole number of at least 1, not {k!r}.")
