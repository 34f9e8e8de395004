"""What the networks share: seeding, the training loop and sampled negatives."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from driftrec.kernels.arrays import Array, Floats
from driftrec.models.neural import NeuralSettings
from driftrec.models.stopping import best_epoch, run_epochs
from driftrec.tensor.device import working_on

_LAST_RATE = 0.2  # of the rate: the last epoch settles the noise that the others leave


@contextmanager
def seeded(settings: NeuralSettings, device: torch.device) -> Iterator[None]:
    """Seed PyTorch and keep it to one thread, whose sums are the same on any number of cores.

    Weights start on the CPU and NumPy makes every other draw, so no other generator is used. The
    caller's random state and thread count are put back afterwards.
    """
    with working_on(device, threads=1), torch.random.fork_rng([]), torch.enable_grad():
        torch.default_generator.manual_seed(settings.seed)
        yield


class Network(nn.Module, ABC):
    """A network with its data. Batches are cut in NumPy, and only they go to the device."""

    holds_out: bool

    def __init__(self, settings: NeuralSettings, device: torch.device) -> None:
        super().__init__()
        self.random = np.random.default_rng(settings.seed)
        self.device = device
        self._plan = settings

    @abstractmethod
    def losses(self, everything: bool) -> Iterator[Tensor]:
        """The loss of each batch of one epoch: on everything, or on all but the held-out part."""

    @abstractmethod
    def held_out_loss(self) -> float: ...

    def tensor(self, array: Array) -> Tensor:
        kind = torch.float32 if array.dtype.kind == "f" else torch.int64
        return torch.as_tensor(np.ascontiguousarray(array), dtype=kind, device=self.device)

    def learn(self, model: str) -> dict[str, Any]:
        """Train until the held-out loss stops falling, then once on everything from the best."""
        settings, title = self._plan, f"Fitting {model}"
        self.to(self.device)
        optimiser = torch.optim.Adam(self.parameters(), settings.rate, fused=True)
        best: list[dict[str, Any]] = []

        def epoch(everything: bool = True) -> float:
            self.train()
            losses = []
            for loss in self.losses(everything):
                optimiser.zero_grad()
                torch.autograd.backward(loss)
                optimiser.step()
                losses.append(loss.detach())
            self.eval()
            return float(torch.stack(losses).mean()) if losses else 0.0

        def trial() -> float:
            epoch(everything=False)
            with torch.no_grad():
                return self.held_out_loss()

        def keep() -> None:
            best[:] = deepcopy([self.state_dict(), optimiser.state_dict()])

        facts: dict[str, Any] = {"epochs": settings.epochs}
        if self.holds_out:
            facts = best_epoch(title, settings, trial, keep)
            self.load_state_dict(best[0])
            optimiser.load_state_dict(best[1])
            optimiser.param_groups[0]["lr"] *= _LAST_RATE
        run_epochs(title, 1 if self.holds_out else settings.epochs, epoch)
        return {**facts, "device": self.device.type}


class Catalogue(nn.Module):
    """The output layer: a vector and a bias for each item, and draws of items to rank below."""

    def __init__(self, counts: Array, width: int, power: float, negatives: int) -> None:
        super().__init__()
        self.vectors, self.biases = table(len(counts), width), table(len(counts), 1, 0)
        weights = counts.astype(np.float64) ** power
        self.chances, self._negatives = weights / weights.sum(), negatives
        self._below = np.cumsum(self.chances)[:-1]

    @torch.no_grad()
    def start_from(self, popularity: Array) -> None:
        """Set the biases, so that the epochs can be spent on taste."""
        self.biases.weight[:, 0] = torch.as_tensor(popularity)

    def draw(self, random: np.random.Generator) -> Array:
        """Items for a whole batch to share, at even steps through the distribution."""
        points = (np.arange(self._negatives) + random.random(self._negatives)) / self._negatives
        return np.searchsorted(self._below, points, side="right")

    def forward(self, states: Tensor, targets: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
        """Each state's score for its target, as a column, and for the others."""
        own = (states * self.vectors(targets)).sum(1, keepdim=True) + self.biases(targets)
        return own, torch.addmm(self.biases(others).T, states, self.vectors(others).T)

    def factors(self, states: Tensor) -> tuple[Floats, Floats]:
        """User and item vectors whose inner products are the scores of these states."""
        users = nn.functional.pad(states, (0, 1), value=1.0)
        return plain(users), plain(torch.cat([self.vectors.weight, self.biases.weight], 1))


def table(rows: int, width: int, spread: float = 0.05) -> nn.Embedding:
    return nn.Embedding(rows, width, _weight=torch.randn(rows, width) * spread)


def plain(tensor: Tensor) -> Floats:
    array: Floats = tensor.detach().cpu().numpy()
    return array
