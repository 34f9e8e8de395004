"""The network of DeepRec."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from driftrec.data.log import EventLog
from driftrec.kernels.arrays import Array, Floats, offsets, runs
from driftrec.kernels.rows import SortedRows
from driftrec.models.neural.networks.training import Catalogue, Network, table
from driftrec.models.stopping import held_out
from driftrec.models.targets import shuffled_within

if TYPE_CHECKING:
    from driftrec.models.neural.deeprec import DeepRecSettings


class DeepRecNetwork(Network):
    """Each user's distinct items are in a random order, so the held-out ones are random too."""

    def __init__(self, log: EventLog, settings: "DeepRecSettings", device: torch.device) -> None:
        super().__init__(settings, device)
        self._settings = settings
        had = SortedRows.of_pairs(log.user, log.item, len(log.users)).arrays
        self._firsts, self._sizes = had.start, had.size.astype(np.int64)
        starts = offsets(self._sizes)
        self._items = had.keys[shuffled_within(starts, self.random)]
        self._held = np.diff(offsets(held_out(starts, settings, self.random))[starts])
        self.holds_out = bool(self._held.any())
        counts = np.bincount(self._items, minlength=len(log.items))
        self._weights = counts ** -float(settings.novelty)
        self._weights /= self._weights[self._items].mean()

        self.embedding = table(len(counts), settings.embedding)
        self.layers = nn.Sequential(
            nn.Linear(settings.embedding, settings.hidden),
            nn.Tanh(),
            nn.Linear(settings.hidden, settings.hidden),
        )
        self.catalogue = Catalogue(counts, settings.hidden, 0.5, settings.negatives)
        self.catalogue.start_from(np.log(counts * self._weights))
        self._judges = self.catalogue.draw(self.random)

    def losses(self, everything: bool) -> Iterator[Tensor]:
        sizes = self._sizes - (0 if everything else self._held)
        users = self.random.permutation(np.flatnonzero(sizes > 1))
        draws = np.minimum(sizes, self._settings.draws)
        count = min(self._settings.batch_count(int(draws[users].sum())), len(users))
        for batch in np.array_split(users, count) if count else []:
            size, drawn = np.repeat(sizes[batch], draws[batch]), draws[batch]
            targets = self._items[
                np.repeat(self._firsts[batch], drawn) + self.random.integers(size)
            ]
            sums = self._sums(batch, sizes[batch]).repeat_interleave(self.tensor(drawn), 0)
            states = self._states(sums - self.embedding(self.tensor(targets)), size - 1)
            yield self._loss(states, targets, self.catalogue.draw(self.random))

    def held_out_loss(self) -> float:
        users = np.flatnonzero(self._held)
        held = self._held[users]
        sizes = self._sizes[users] - held
        states = self._states(self._sums(users, sizes), sizes).repeat_interleave(
            self.tensor(held), 0
        )
        targets = self._items[runs(self._firsts[users] + sizes, held)]
        return float(self._loss(states, targets, self._judges))

    @torch.no_grad()
    def factors(self) -> tuple[Floats, Floats]:
        """A user is the network's answer to all of their items."""
        sums = self._sums(np.arange(len(self._sizes)), self._sizes)
        return self.catalogue.factors(self._states(sums, np.maximum(self._sizes, 1)))

    def _sums(self, users: Array, sizes: Array) -> Tensor:
        """The summed embeddings of the first `sizes` items of these users."""
        items = self.tensor(self._items[runs(self._firsts[users], sizes)])
        starts = self.tensor(offsets(sizes)[:-1])
        return nn.functional.embedding_bag(items, self.embedding.weight, starts, mode="sum")

    def _states(self, sums: Tensor, sizes: Array) -> Tensor:
        pooled = sums * self.tensor(self._settings.pooling / sizes)[:, None]
        states: Tensor = self.layers(pooled)
        return states

    def _loss(self, states: Tensor, targets: Array, drawn: Array) -> Tensor:
        """Weighted cross-entropy, with the softmax's denominator estimated from the drawn items."""
        own_items, others = self.tensor(targets), self.tensor(drawn)
        own, rest = self.catalogue(states, own_items, others)
        rest = rest - self.tensor(np.log(self.catalogue.chances[drawn] * len(drawn)))
        rest = rest.masked_fill(own_items[:, None] == others, -30.0)
        losses = -torch.log_softmax(torch.cat([own, rest], 1), 1)[:, 0]
        return (losses * self.tensor(self._weights[targets])).mean()
