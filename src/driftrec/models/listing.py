"""From scores to lists: filters, cold starts and top-k, the same for every model."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import polars as pl

from driftrec.data.attributes import Attributes
from driftrec.data.ids import Id, Ids
from driftrec.errors import InputError
from driftrec.kernels.arrays import Array, Codes, Floats, Mask
from driftrec.kernels.executor import Executor, spans
from driftrec.kernels.memory import require_memory
from driftrec.kernels.rows import RowArrays, SortedRows
from driftrec.kernels.topk import select
from driftrec.models.contract import Candidates, Method, Search
from driftrec.models.ledger import Ledger

Seen: TypeAlias = Literal["auto", "allow", "exclude"]
Lists: TypeAlias = tuple[Codes, Floats]
"""Items and their scores, a row for each user, best first. A short list is padded with item -1."""

_SCORES_IN_A_BLOCK = 1 << 21
_USERS_IN_A_BLOCK = 32
_USERS_IN_A_SEARCH = 512
_LONGEST_SEARCHED, _LONGEST_PROPOSED = 1000, 400
_LEAST_DEPTH, _WIDENING = 16, 3
_BYTES_IN_A_ROW = 80
_NO_KEYS = np.empty(0, np.int32)
_NO_ROWS = SortedRows(np.zeros(1, np.int64), _NO_KEYS).arrays
_ALL = np.empty(0, bool)


@dataclass(frozen=True)
class Filters:
    """Which items a list may hold."""

    allowed: Mask
    """A flag for each item, or empty if all are allowed."""
    seen: RowArrays | None = None
    """Each user's items, if those are excluded."""

    @classmethod
    def of(
        cls,
        ledger: Ledger,
        seen: Seen = "auto",
        allow: Iterable[Id] | None = None,
        deny: Iterable[Id] | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> Self:
        if seen not in ("auto", "allow", "exclude"):
            raise InputError(f"seen is auto, allow or exclude, not {seen!r}.")
        allowed = _ALL
        if allow is not None or deny is not None or where:
            allowed = np.ones(len(ledger.items), bool)
            if allow is not None:
                allowed &= _flags(ledger.items, ledger.all_meant("item", allow))
            if deny is not None:
                allowed &= ~_flags(ledger.items, ledger.all_meant("item", deny))
            if where:
                if ledger.item_attributes is None:
                    raise InputError("Filtering on attributes needs a model fitted with --items.")
                allowed &= _flags(ledger.items, ledger.item_attributes.matching(where))
        if seen == "allow" or (seen == "auto" and ledger.repeats):
            return cls(allowed)
        index = ledger.history.seen(len(ledger.users))
        if index is None:
            raise InputError(
                "This model has track_seen=false, so it cannot exclude seen items. "
                'Ask with seen="allow" (--seen allow).'
            )
        return cls(allowed, index.arrays)

    def best(self, users: Codes, scored: Floats | Candidates | Search, k: int) -> Lists:
        """The k best admissible items of each row of a matrix, or of each user's candidates."""
        if isinstance(scored, np.ndarray):
            starts = np.arange(len(users) + 1) * scored.shape[1]
            scored = Candidates(starts, _NO_KEYS, np.ascontiguousarray(scored, np.float32).ravel())
        rows = users if self.seen else np.full(len(users), -1, np.int32)
        items, scores = np.empty((len(users), k), np.int32), np.zeros((len(users), k), np.float32)
        search = partial(select, *scored) if isinstance(scored, Candidates) else scored
        search(self.allowed, self.seen or _NO_ROWS, rows, items, scores)
        return items, scores

    def best_within(self, depth: int, users: Codes, scored: Candidates, k: int) -> Lists:
        """`best`, cut short where a list would reach below the `depth` best without a filter.

        Candidates hold a user's best items. What lies further down among them is not the next best.
        """
        items, scores = self.best(users, scored, k)
        if self.allowed is not _ALL:
            top, values = Filters(_ALL, self.seen).best(users, scored, depth)
            items[(scores < values[:, -1:]) & (top[:, -1:] >= 0)] = -1
        return items, scores


def best_lists(
    model: Method[Any],
    names: pl.Series | list[str],
    users: Codes,
    k: int,
    filters: Filters,
    at: int,
    executor: Executor,
    given: Attributes | None = None,
) -> tuple[Mask, Lists]:
    """Which users have no event, and each user's list. `given` may describe the former."""
    cold = is_cold(model.ledger, users)
    item_count = len(model.ledger.items)
    k = min(k, item_count)
    require_room(len(users), k)
    items, scores = np.full((len(users), k), -1, np.int32), np.zeros((len(users), k), np.float32)
    if not k:
        return cold, (items, scores)

    # Candidates suit an open catalogue. A narrow filter could leave out the best allowed items.
    narrow = filters.allowed is not _ALL and filters.allowed.mean() < 0.9

    def fill(rows: Array, step: int, lists_of: Callable[[Array], Lists]) -> None:
        def work(block: tuple[int, int]) -> None:
            part = rows[slice(*block)]
            items[part], scores[part] = lists_of(part)

        executor.map(work, spans(len(rows), step))

    def serve(
        rows: Array,
        described: Callable[[Array], pl.DataFrame | None],
        score: Callable[[Array], Floats | Candidates],
    ) -> None:
        """List from candidates, and score every item for the users whom that leaves short."""

        def propose(length: int, part: Array) -> Lists:
            own, unseen = users[part], filters.seen is not None
            found = model._candidates(own, at, length, unseen, described(part))
            if not isinstance(found, Candidates):
                return filters.best(own, found, k)
            return filters.best_within(max(_LEAST_DEPTH, length * 3 // 2), own, found, k)

        for length in _lengths(model, k, narrow, filters.allowed is not _ALL):
            step = _USERS_IN_A_SEARCH if model.searches else _USERS_IN_A_BLOCK
            fill(rows, step, partial(propose, length))
            # A search is short only if the items are too few, or if it could not be made at all.
            rows = rows[items[:, 0 if model.searches else -1][rows] < 0]
            if not len(rows):
                return
        step = min(max(1, _SCORES_IN_A_BLOCK // item_count), 4 * _USERS_IN_A_BLOCK)
        fill(rows, step, lambda part: filters.best(users[part], score(part), k))

    def score_warm(part: Array) -> Floats | Candidates:
        if not narrow:
            return model._scores(users[part], at)
        few = np.flatnonzero(filters.allowed).astype(np.int32)
        found = model._scores_of(users[part], few, at).ravel()
        return Candidates(np.arange(len(part) + 1) * len(few), np.tile(few, len(part)), found)

    warm, rest = (~cold).nonzero()[0], cold
    serve(warm, lambda part: None, score_warm)
    if len(warm) == len(users):
        return cold, (items, scores)
    if (attributes := user_attributes(model.ledger, names, given)) is not None:
        table, placed = attributes, cold & placeable(model, attributes, len(users))
        serve(
            np.flatnonzero(placed),
            lambda part: table[part],
            lambda part: model._fold_in(users[part], table[part], at),
        )
        rest = cold & ~placed
    if rest.any():  # they have seen nothing, so one list serves them all
        first = np.flatnonzero(rest)[:1]
        serve(first, lambda part: pl.DataFrame(), lambda part: model._cold_scores(at)[None])
        items[rest], scores[rest] = items[first], scores[first]
    return cold, (items, scores)


def _lengths(model: Method[Any], k: int, narrow: bool, filtered: bool) -> Iterator[int]:
    """The lengths of list to get candidates for, in turn. A filter may take out the first best."""
    if "candidates" not in model.abilities() or (narrow and not model.searches):
        return
    while k <= (_LONGEST_SEARCHED if model.searches else _LONGEST_PROPOSED):
        yield k
        if model.searches or not filtered:
            return
        k = _WIDENING * max(k, _LEAST_DEPTH * 2 // 3)


def require_room(users: int, k: int) -> None:
    if users * k > _SCORES_IN_A_BLOCK:
        job = f"Listing {k:,} items for each of {users:,} users"
        require_memory(users * k * _BYTES_IN_A_ROW, job, "Lower k or ask for fewer users.")


def placeable(model: Method[Any], attributes: pl.DataFrame | None, users: int) -> Mask:
    """Which users' rows of attributes hold anything that the model could place them by."""
    if attributes is None or not attributes.width or "fold-in" not in model.abilities():
        return np.zeros(users, bool)
    return attributes.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()


def is_cold(ledger: Ledger, users: Codes) -> Mask:
    """Which of these users have no event."""
    activity = ledger.history.activity(len(ledger.users))
    return (users < 0) | (activity[users] == 0) if len(activity) else np.ones(len(users), bool)


def user_attributes(
    ledger: Ledger, users: pl.Series | list[str], given: Attributes | None
) -> pl.DataFrame | None:
    """A row of attributes for each of these users: as given, or else as the model has them."""
    known = ledger.user_attributes
    if known is None or (
        given is None and len(users) <= _USERS_IN_A_BLOCK and known.places.keys().isdisjoint(users)
    ):
        return None
    users = pl.Series(users)
    return (known.only(users).merged(given) if given else known).rows(users)


def list_frame(ledger: Ledger, users: pl.Series, cold: Mask, lists: Lists) -> pl.DataFrame:
    """Lists as a table: user, item, rank, score, cold and, if items have labels, label."""
    listed = lists[0] >= 0
    items = ledger.items.decode(lists[0][listed], "item")
    if len(users) == 1:  # building columns is a third of the time that one short list takes
        owners = users.new_from_index(0, len(items))
        ranks, flags = _ranks_and_flags(len(items), bool(cold[0]))
    else:
        rows, places = np.nonzero(listed)
        owners = users[rows]
        ranks, flags = pl.Series("rank", places + 1), pl.Series("cold", cold[rows])
    columns = [owners, items, ranks, pl.Series("score", lists[1][listed]), flags]
    return pl.DataFrame(columns + labels(ledger, items))


def labels(ledger: Ledger, items: pl.Series) -> list[pl.Series]:
    """The column of these items' labels, if items have any."""
    known = ledger.item_labels
    return [pl.Series("label", list(map(known.get, items.to_list())), pl.String)] if known else []


def _flags(ids: Ids, texts: Iterable[str]) -> Mask:
    codes = ids.find(texts)
    flags = np.zeros(len(ids), bool)
    flags[codes[codes >= 0]] = True
    return flags


@lru_cache(maxsize=16)
def _ranks_and_flags(count: int, cold: bool) -> tuple[pl.Series, pl.Series]:
    return pl.Series("rank", np.arange(count) + 1), pl.Series("cold", np.full(count, cold))
