"""Says in words what each signal saw. It never names another user."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from driftrec.data.clock import Clock
from driftrec.kernels.arrays import Array
from driftrec.signals import memory, trend
from driftrec.signals.candidates import LATEST_FOR_STREAMS
from driftrec.signals.events import Moment
from driftrec.signals.queues import LENGTH
from driftrec.signals.state import Described, Signals


@dataclass(frozen=True)
class Evidence:
    """One method for each signal, which speaks of a candidate of the one user described."""

    signals: Signals
    described: Described
    moment: Moment
    clock: Clock
    name: Callable[[int], str]

    def memory(self, row: int) -> str:
        pair = self.signals.memory.pairs.arrays.values[self.described.slate.places[row]]
        times, wait = int(pair[memory.TIMES]), float(self.moment.time - pair[memory.LAST])
        scale = self.signals.scale
        last = (
            "just now"
            if wait < scale.visit / 100
            else f"{self.clock.show_length(wait * scale.unit)} ago"
        )
        had = f"had it once, {last}" if times == 1 else f"had it {times} times, last {last}"
        return had + (", and rated it low" if pair[memory.LIKING] < 0.75 else "")

    def trend(self, row: int) -> str:
        item, scale = self.described.slate.items[row : row + 1], self.signals.scale
        counts = self.signals.trend.counts(item, self.moment.crowd_time)[0].astype(float)
        ever, usual = (
            counts[trend.EVER],
            counts[trend.STEADY] * self.signals.trend.usual[trend.LATELY],
        )
        events = counts[trend.EVENTS]
        words = "taken once" if events == 1 else f"taken {events:,.0f} times"
        rate = counts[trend.LATELY] * np.log(2) / trend.HALF_LIVES[trend.LATELY]
        if ever > rate >= 1.5:
            words += f", lately about {rate:,.0f} every {self.clock.show_length(scale.unit)}"
            if not 2 / 3 < counts[trend.LATELY] / usual < 3 / 2:
                words += " and rising" if counts[trend.LATELY] > usual else " and falling"
        if ever >= 10 and counts[trend.REPEATED + 1] >= ever / 4:
            words += "; people come back to it"
        return words

    def neighbours(self, row: int) -> str:
        others, queues = self.described.neighbours.rows[0], self.signals.user_queues.rows
        item = self.described.slate.items[row]
        had = [item in queues.row(other)[-LENGTH:] for other in others[others >= 0]]
        return f"{sum(had)} of the {len(had)} most similar users had it lately"

    def streams(self, row: int) -> str:
        links, item = self.signals.links, self.described.slate.items[row]
        assert links is not None
        own, shares = self._latest(LATEST_FOR_STREAMS)
        strengths = [
            links.arrays.values[links.span(one)][links.row(one) == item].sum() for one in own
        ]
        return f"people have it around the same time as {self._best(own, shares * strengths, item)}"

    def taste(self, row: int) -> str:
        assert self.signals.taste is not None
        vectors, item = self.signals.taste.items, self.described.slate.items[row]
        own, _ = self._latest(LENGTH)
        if not len(own):
            return "compared with what people with these attributes like"
        likeness = vectors[own] @ vectors[item] / (np.linalg.norm(vectors[own], axis=1) + 0.02)
        alike = self._best(own, likeness, item)
        return (
            f"liked by the same people as {alike}" if alike else "compared with this user's taste"
        )

    def _latest(self, count: int) -> tuple[Array, Array]:
        items, shares = self.described.own.rows[0, :count], self.described.own.weights[0, :count, 1]
        return items[items >= 0], shares[items >= 0]

    def _best(self, items: Array, strengths: Array, but: int) -> str:
        order = np.argsort(-strengths, kind="stable")
        best = dict.fromkeys(items[order][(strengths[order] > 0) & (items[order] != but)].tolist())
        return " and ".join(list(dict.fromkeys(map(self.name, best)))[:2])
