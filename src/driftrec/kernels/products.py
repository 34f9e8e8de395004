"""Inner products of users' vectors with items': all of them, or only as many as a list needs.

Items lie in panels, with one lane each. Unlike BLAS, that gives a pair the same bits in any batch
and in any order of the items.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from driftrec.kernels.arrays import Array, Codes, Doubles, Floats, Mask
from driftrec.kernels.bounds import at_least, lowest_bit
from driftrec.kernels.jit import inlined, kernel, lean_kernel, typed_int
from driftrec.kernels.rows import RowArrays, holds
from driftrec.kernels.topk import LOWEST, finish, offer
from driftrec.kernels.vectors import LANES, load, padded, splat, store

_PANEL = 8 * LANES  # enough sums in flight to hide the latency of each
_WORD = 64  # the lanes whose flags fit in one integer


class _ByLength(NamedTuple):
    """The items, longest first."""

    items: Codes
    panels: Floats
    lengths: Doubles
    """That of each panel's first item, with room for the rounding of a product."""


class ItemVectors:
    """Items laid out for scoring.

    >>> ItemVectors(np.array([[1, 0], [0, 1], [1, 1]])).scores(np.array([[2, 3]]))
    array([[2., 3., 5.]], dtype=float32)
    """

    def __init__(self, vectors: Array) -> None:
        self.vectors: Floats = np.asarray(vectors, np.float32)

    def scores(self, users: Array) -> Floats:
        """A row of scores for each of these user vectors."""
        scores = np.empty((len(users), len(self.vectors)), np.float32)
        _multiply(_plain(users), self._panels, np.empty(_PANEL, np.float32), scores)
        return scores

    def search(
        self,
        users: Array,
        allowed: Mask,
        barred: RowArrays,
        barred_rows: Codes,
        best_keys: Codes,
        best_scores: Floats,
    ) -> int:
        """Write what `topk.select` would make of `scores`. Returns how many scores that took.

        No product exceeds that of the two lengths. So a user's search ends at the first item that
        is too short to beat the last of their list.
        """
        filters, lists = (allowed, barred, barred_rows), (best_keys, best_scores)
        return _search(_plain(users), self._by_length, *filters, *lists)

    @cached_property
    def _panels(self) -> Floats:
        return _in_panels(self.vectors)

    @cached_property
    def _by_length(self) -> _ByLength:
        lengths = np.sqrt(np.einsum("ir,ir->i", self.vectors, self.vectors, dtype=np.float64))
        lengths[np.isnan(lengths)] = np.inf
        order = np.argsort(-lengths).astype(np.int32)
        rounding = 1 + (self.vectors.shape[1] + 1) * 2.0**-23
        return _ByLength(
            order, _in_panels(self.vectors[order]), lengths[order[::_PANEL]] * rounding
        )


def _plain(users: Array) -> Floats:
    return np.require(users, np.float32, ["C", "W"])


def _in_panels(vectors: Floats) -> Floats:
    whole = np.pad(vectors, ((0, -len(vectors) % _PANEL), (0, 0)))
    return padded(whole.reshape(-1, _PANEL, vectors.shape[1]).transpose(0, 2, 1))


@inlined
def _products(users: Floats, user: int, panels: Floats, panel: int) -> Any:
    rank, sums = panels.shape[1], splat(0.0, _PANEL)
    for r in range(rank):
        sums += splat(users[user, r], _PANEL) * load(panels, (panel * rank + r) * _PANEL, _PANEL)
    return sums


@lean_kernel
def _multiply(users: Floats, panels: Floats, rest: Floats, scores: Floats) -> None:
    item_count = scores.shape[1]
    for panel in range(len(panels)):
        first = panel * _PANEL
        for user in range(len(users)):
            sums = _products(users, user, panels, panel)
            if first + _PANEL <= item_count:
                store(scores, user * item_count + first, sums)
            else:
                store(rest, 0, sums)
                for item in range(first, item_count):
                    scores[user, item] = rest[item - first]


@kernel
def _search(
    users: Floats,
    index: _ByLength,
    allowed: Mask,
    barred: RowArrays,
    barred_rows: Codes,
    best_keys: Codes,
    best_scores: Floats,
) -> int:
    """Each panel serves all the users who are still searching while it is in the nearest cache."""
    count, scored = len(users), 0
    searching, sizes = np.empty(count, np.int64), np.empty(count, np.int64)
    lengths, floors = np.empty(count, np.float64), np.empty(count, np.float32)
    scores, wanted = np.empty(_PANEL, np.float32), np.empty(_PANEL // _WORD, np.int64)
    for user in range(count):
        squares = 0.0
        for r in range(users.shape[1]):
            squares += np.float64(users[user, r]) ** 2
        searching[user], sizes[user], lengths[user], floors[user] = user, 0, squares**0.5, LOWEST
    for panel in range(len(index.panels)):
        items = index.items[panel * _PANEL : (panel + 1) * _PANEL]
        if not _flag(items, allowed, wanted):
            continue
        left, count = count, 0
        for user in searching[:left]:
            floor = floors[user]
            if np.float32(lengths[user] * index.lengths[panel] + 1e-37) < floor:  # may underflow
                continue
            searching[count] = user
            count += 1
            store(scores, 0, _products(users, user, index.panels, panel))
            for word in range(len(wanted)):
                flags = at_least(load(scores, word * _WORD, _WORD), splat(floor, _WORD))
                flags &= wanted[word]
                while flags:
                    lane = word * _WORD + lowest_bit(flags)
                    flags &= flags - 1
                    row, item, score = barred_rows[user], items[lane], scores[lane]
                    if score >= floor and not (row >= 0 and holds(barred, row, item)):
                        heap = best_scores[user]
                        sizes[user] = offer(best_keys[user], heap, sizes[user], item, score)
                        if sizes[user] == len(heap):
                            floor = floors[user] = heap[0]
        scored += count * len(items)
        if not count:
            break
    for user in range(len(users)):
        finish(best_keys[user], best_scores[user], sizes[user])
    return scored


@inlined
def _flag(items: Codes, allowed: Mask, words: Array) -> bool:
    """Set a bit for each of these items that is allowed, and say whether any is."""
    found = typed_int(0)
    for word in range(len(words)):
        bits = typed_int(0)
        for lane in range(word * _WORD, min((word + 1) * _WORD, len(items))):
            bits |= typed_int(len(allowed) == 0 or allowed[items[lane]]) << (lane % _WORD)
        words[word] = bits
        found |= bits
    return found != 0
