"""The network of GRU4Rec, and the BPR-max loss."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from driftrec.data.log import EventLog
from driftrec.kernels.arrays import Array, Floats, offsets, runs
from driftrec.kernels.executor import spans
from driftrec.kernels.grouping import grouped
from driftrec.models.neural.networks.training import Catalogue, Network
from driftrec.models.stopping import held_out
from driftrec.models.targets import shuffled_within

if TYPE_CHECKING:
    from driftrec.models.neural.gru4rec import GRU4RecSettings

_WINDOWS_AT_ONCE = 1024
_FIRST_POPULARITY = 0.25  # the penalty keeps scores far closer together than log counts


def bpr_max(own: Tensor, others: Tensor, same: Tensor, penalty: float) -> Tensor:
    """−ln Σⱼ sⱼ σ(own − otherⱼ) + penalty · Σⱼ sⱼ otherⱼ² for each row, where s = softmax(others).

    `same` marks the others that are the row's own item, which take no part.
    """
    shares = torch.softmax(others.masked_fill(same, -30.0), 1)
    wins = torch.linalg.vecdot(shares, torch.sigmoid(own - others))
    loss: Tensor = penalty * torch.linalg.vecdot(shares, others * others) - torch.log(wins + 1e-24)
    return loss


class GRU4RecNetwork(Network):
    """A *window* is a run of one user's events, each of which predicts the one after it."""

    def __init__(self, log: EventLog, settings: "GRU4RecSettings", device: torch.device) -> None:
        super().__init__(settings, device)
        self._settings = settings
        self._starts, order = grouped(log.user, len(log.users))
        if not settings.sequences:
            order = order[shuffled_within(self._starts, self.random)]
        self._items = log.item[order]
        held = offsets(held_out(self._starts, settings, self.random))
        self._held = np.diff(held[self._starts])
        self.holds_out = bool(self._held.any())
        counts = np.bincount(log.item, minlength=len(log.items))
        self.catalogue = Catalogue(counts, settings.hidden, settings.sampling, settings.negatives)
        popularity = np.log(counts) - np.log(counts).mean()
        self.catalogue.start_from(popularity * _FIRST_POPULARITY)
        self.gru = nn.GRU(settings.hidden, settings.hidden)
        self._judges = self.catalogue.draw(self.random)

    def losses(self, everything: bool) -> Iterator[Tensor]:
        stops = self._starts[1:] - (0 if everything else self._held)
        firsts, sizes = self._windows(self._starts[:-1], stops - 1)
        # Windows of like length share a batch, so that little of it is padding.
        order = np.argsort(sizes + self.random.random(len(sizes)) * self._settings.window / 2)
        count = self._settings.batch_count(int(sizes.sum()))
        borders = np.searchsorted(
            np.cumsum(sizes[order]), np.arange(1, count) * sizes.sum() / count
        )
        batches = np.split(order, borders)
        for batch in (batches[number] for number in self.random.permutation(count)):
            if len(batch):
                others = self.catalogue.draw(self.random)
                yield self._loss(firsts[batch], sizes[batch], sizes[batch], others).mean()

    def held_out_loss(self) -> float:
        users = np.flatnonzero(self._held)
        held, stops = self._held[users], self._starts[users + 1] - 1
        sizes = np.minimum(stops - self._starts[users], self._settings.window)
        asked, firsts = np.minimum(held, sizes), stops - sizes
        parts = (slice(*span) for span in spans(len(users), _WINDOWS_AT_ONCE))
        losses = [self._loss(firsts[p], sizes[p], asked[p], self._judges) for p in parts]
        return float(torch.cat(losses).mean())

    @torch.no_grad()
    def factors(self) -> tuple[Floats, Floats]:
        """A user is the state after their last window."""
        sizes = np.minimum(np.diff(self._starts), self._settings.window)
        users = np.flatnonzero(sizes)
        states = torch.zeros(len(sizes), self._settings.hidden, device=self.device)
        for span in spans(len(users), _WINDOWS_AT_ONCE):
            part = users[slice(*span)]
            firsts = self._starts[part + 1] - sizes[part]
            states[self.tensor(part)] = self._states(firsts, sizes[part], np.ones_like(part))
        return self.catalogue.factors(states)

    def _windows(self, firsts: Array, stops: Array) -> tuple[Array, Array]:
        """Cut these runs into windows, counting back from their ends."""
        window = self._settings.window
        counts = np.maximum(-((firsts - stops) // window), 0)
        ends = np.repeat(stops, counts) - window * runs(np.zeros_like(counts), counts)
        sizes = np.minimum(ends - np.repeat(firsts, counts), window)
        return ends - sizes, sizes

    def _states(self, firsts: Array, sizes: Array, asked: Array) -> Tensor:
        """The states after the last `asked` events of each window, window by window."""
        positions = np.minimum(firsts + np.arange(sizes.max())[:, None], firsts + sizes - 1)
        inputs = self.catalogue.vectors(self.tensor(self._items[positions]))
        states: Tensor = self.gru(inputs)[0].flatten(0, 1)
        rows = runs(sizes - asked, asked) * len(sizes) + np.repeat(np.arange(len(sizes)), asked)
        states = states.index_select(0, self.tensor(rows))
        if not self.training:
            return states
        kept = 1 - self._settings.dropout  # NumPy draws the mask several times faster
        mask = self.random.random(states.shape, np.float32) < kept
        return states * self.tensor(mask * np.float32(1 / kept))

    def _loss(self, firsts: Array, sizes: Array, asked: Array, drawn: Array) -> Tensor:
        targets = self.tensor(self._items[runs(firsts + sizes - asked + 1, asked)])
        others = self.tensor(drawn)
        own, rest = self.catalogue(self._states(firsts, sizes, asked), targets, others)
        return bpr_max(own, rest, targets[:, None] == others, self._settings.penalty)
