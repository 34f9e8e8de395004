"""The two recurrent networks of RRN, and their static factors."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from driftrec.kernels.arrays import Array, Codes, offsets, runs
from driftrec.kernels.executor import spans
from driftrec.models.neural.networks.training import Network, plain, table
from driftrec.models.paths import Paths, Steps
from driftrec.models.stopping import held_out
from driftrec.models.targets import Targets

if TYPE_CHECKING:
    from driftrec.models.neural.rrn import RRNSettings

_OWNERS_AT_ONCE = 2048


class Tower(nn.Module):
    """The users' side or the items'. The state of a step has read only the steps before it.

    Each owner has one more state, for what lies ahead, and a last owner stands for strangers.
    """

    def __init__(
        self,
        steps: Steps,
        partner: Codes,
        value: Array,
        partner_count: int,
        settings: "RRNSettings",
        tensor: Callable[[Array], Tensor],
    ) -> None:
        super().__init__()
        self.steps, self._tensor, self._recurrent = steps, tensor, settings.recurrent
        self._firsts = steps.owner_starts
        self.lengths = np.append(np.diff(steps.owner_starts), 0)
        sizes = np.diff(steps.starts)
        self._partner = partner[steps.order]
        self._value = value[steps.order] / np.repeat(np.sqrt(sizes), sizes).astype(np.float32)
        self._clock = steps.period / max(int(steps.period.max()), 1) - 1
        self.step_of = steps.of_targets()
        self.state_of = self.step_of + steps.owner[self.step_of]
        """Each target's row among the states of all owners."""

        self.reader = table(partner_count, settings.hidden)
        self.timing = nn.Linear(3, settings.hidden)
        self.lstm = nn.LSTM(settings.hidden, settings.hidden)
        self.projection = nn.Linear(settings.hidden, settings.rank)
        self.static = table(len(self.lengths), settings.rank + 1, 0.02)

    def forward(self, owners: Array) -> Tensor:
        """The states of these owners, one owner after another."""
        tensor, lengths = self._tensor, self.lengths[owners]
        steps, place = runs(self._firsts[owners], lengths), runs(np.zeros_like(owners), lengths + 1)
        if not self._recurrent:
            return self.projection.bias.new_zeros(len(place), self.projection.out_features)
        sizes = self.steps.starts[steps + 1] - self.steps.starts[steps]
        targets = runs(self.steps.starts[steps], sizes)
        # A state reads the step before it, so an owner's first state reads an empty bag.
        bags, timing = np.zeros(len(place), np.int64), np.zeros((len(place), 3))
        later = np.flatnonzero(place)
        bags[later], timing[:, 0] = sizes, place == 0
        timing[later, 1] = timing[later - 1, 2] = self._clock[steps]
        read = nn.functional.embedding_bag(
            tensor(self._partner[targets]),
            self.reader.weight,
            tensor(offsets(bags)[:-1]),
            mode="sum",
            per_sample_weights=tensor(self._value[targets]),
        )
        slots = tensor(place * len(owners) + np.repeat(np.arange(len(owners)), lengths + 1))
        inputs = read.new_zeros((int(lengths.max()) + 1) * len(owners), read.shape[1])
        inputs = inputs.index_copy(0, slots, read + self.timing(tensor(timing)))
        outputs = self.lstm(inputs.view(-1, len(owners), read.shape[1]))[0].flatten(0, 1)
        states: Tensor = self.projection(outputs.index_select(0, slots))
        return states

    @torch.no_grad()
    def all_states(self) -> Tensor:
        return torch.cat(
            [self(np.arange(*span)) for span in spans(len(self.lengths), _OWNERS_AT_ONCE)]
        )

    def targets_of(self, owners: Array) -> tuple[Array, Array]:
        """These owners' targets, and the row of each among these owners' states."""
        lengths, starts = self.lengths[owners], self.steps.starts
        steps = runs(self._firsts[owners], lengths)
        sizes = starts[steps + 1] - starts[steps]
        rows = np.arange(len(steps)) + np.repeat(np.arange(len(owners)), lengths)
        return self.steps.order[runs(starts[steps], sizes)], np.repeat(rows, sizes)

    def paths(self, role: int) -> Paths:
        """A vector is the state, the static factors, and a bias and a 1 in the role's order."""
        static, states = plain(self.static.weight).copy(), plain(self.all_states())
        active = self.lengths > 0
        static[~active] = static[active].mean(axis=0)
        static = np.insert(static, static.shape[1] - role, 1, axis=1)
        vectors = np.hstack([states, np.repeat(static, self.lengths + 1, axis=0)])
        ahead = np.cumsum(self.lengths + 1) - 1
        along = np.delete(vectors, ahead, axis=0)
        return Paths(self.steps.owner, self.steps.period, along, vectors[ahead])


class RRNNetwork(Network):
    """The towers train in turns: each against the other's states, which are held still."""

    def __init__(
        self, targets: Targets, period: Codes, settings: "RRNSettings", device: torch.device
    ) -> None:
        super().__init__(settings, device)
        self._targets, self._settings = targets, settings
        self._held = held_out(targets.starts(), settings, self.random)
        self.holds_out = bool(self._held.any())
        sides = (targets.user, targets.user_count), (targets.item, targets.item_count)
        self.users, self.items = (
            Tower(Steps.of(own, period, count), other, targets.value, others, settings, self.tensor)
            for (own, count), (other, others) in (sides, sides[::-1])
        )

    def losses(self, everything: bool) -> Iterator[Tensor]:
        for own, other in ((self.users, self.items), (self.items, self.users)):
            still = other.all_states()
            owners = self.random.permutation(np.flatnonzero(own.lengths))
            count = min(self._settings.batch_count(len(self._targets)), len(owners))
            for batch in np.array_split(owners, count):
                targets, rows = own.targets_of(batch)
                if not everything:
                    targets, rows = (part[~self._held[targets]] for part in (targets, rows))
                states = own(batch).index_select(0, self.tensor(rows))
                partners = still.index_select(0, self.tensor(other.state_of[targets]))
                squares, sizes = self._errors(targets, states, partners)
                yield (squares + self._settings.penalty * sizes) * (count / len(self._targets))

    def held_out_loss(self) -> float:
        targets = np.flatnonzero(self._held)
        towers = self.users, self.items
        states = [tower.all_states()[self.tensor(tower.state_of[targets])] for tower in towers]
        return float(self._errors(targets, *states)[0]) / len(targets)

    def _errors(self, targets: Array, states: Tensor, partners: Tensor) -> tuple[Tensor, Tensor]:
        """The sum of these targets' squared errors, and that of their static factors' squares."""
        users = self.users.static.weight.index_select(0, self.tensor(self._targets.user[targets]))
        items = self.items.static.weight.index_select(0, self.tensor(self._targets.item[targets]))
        predicted = (states * partners).sum(1) + users[:, -1] + items[:, -1]
        predicted = predicted + (users[:, :-1] * items[:, :-1]).sum(1)
        errors = predicted - self.tensor(self._targets.value[targets])
        return errors.square().sum(), users.square().sum() + items.square().sum()
