"""The users or the items: their queues, their starting distribution and their jump rates."""

import math
from typing import Literal, NamedTuple

import numpy as np

from driftrec.kernels.arrays import Codes, Doubles, Floats, State, grown
from driftrec.markov import rates, stream
from driftrec.markov.layout import (
    COUNT,
    GAP,
    LEVEL,
    MESSAGES,
    ORDINAL,
    PARTNER,
    TIME,
    Scratch,
    Side,
    by_chain,
    in_lanes,
    sized,
    zeros,
)
from driftrec.markov.start import Chains

Rates = Literal["general", "reversible", "fixed"]

_LINKS = {"gap": GAP, "partner": PARTNER, "ordinal": ORDINAL, "level": LEVEL}


class Learning(NamedTuple):
    """How running counts become parameters."""

    start_prior: float
    """λ₁: imagined members, spread as the first π or ω."""
    rate_prior: float
    """λ₂: imagined jumps from each state, at the first rates."""
    p_prior: float
    """Imagined ratings, spread evenly over the pairs of states."""
    memory: float
    """Counts fade by a factor of e over this many ratings."""
    rates: Rates


class Population:
    """Holds the parameters in double precision, and `side`, which is what kernels see."""

    def __init__(
        self, first: Chains, partners: int, queue: int, strides: tuple[int, int], event_clock: bool
    ) -> None:
        self.first, (self.chains, self.states) = first, first.start.shape
        self.start, self.rates = first
        self.start_counts, self.rate_counts = np.zeros_like(self.start), np.zeros_like(self.rates)
        self._partners = partners
        self.side = Side(
            zeros(0, MESSAGES * self.states + queue * partners),
            np.zeros((0, 1 + queue, len(_LINKS)), np.int64),
            zeros(self.states),
            zeros(self.states),
            zeros(rates.RUNGS, self.states, self.states),
            zeros(rates.RUNGS, self.states, self.states),
            1.0,
            int(event_clock),
            *sized(self.states, partners),
            *strides,
        )
        self.lay_out()

    @property
    def member_bytes(self) -> int:
        return sum(a.itemsize * a.shape[1] * a.shape[2] for a in self.side[:2])

    def grow(self, members: int) -> None:
        links, old = grown(self.side.links, members), self.side.beliefs
        if len(links) > len(old):
            beliefs = zeros(len(links), old.shape[1])
            beliefs[: len(old)] = old
            self.side = self.side._replace(beliefs=beliefs, links=links)

    def refresh(self, learning: Learning, keep: float) -> None:
        """Fade the counts, add what the kernels have summed, and estimate the parameters anew."""
        side = self.side
        starts = by_chain(side.starts, self.chains)
        # These fade with new members, not ratings, or a closed population would lose its π.
        self.start_counts *= math.exp(-max(float(starts[0].sum()), 0) / learning.memory)
        self.start_counts += starts
        counts = self.start_counts.clip(0) + learning.start_prior * self.first.start
        self.start = counts / counts.sum(axis=-1, keepdims=True)
        if learning.rates != "fixed":
            flows = np.ascontiguousarray(by_chain(side.flows, self.chains).swapaxes(0, 1), float)
            recent = rates.expected_counts(self.rates, self._rungs, side.unit, flows)
            self.rate_counts = keep * self.rate_counts + recent
            self.rates = rates.estimated(
                self.rate_counts,
                self.first.rates,
                learning.rate_prior,
                learning.rates == "reversible",
            )
        side.starts[:], side.flows[:] = 0, 0
        self.lay_out()

    def lay_out(self) -> None:
        """Make `side` agree with `start` and `rates`."""
        self._rungs, unit = rates.ladder(self.rates)
        by_chain(self.side.ladder, self.chains)[:] = self._rungs.swapaxes(0, 1)
        self.side.start[:] = in_lanes(self.start, 1 / self.states)
        self.side = self.side._replace(unit=unit)

    def count(self, member: int) -> int:
        """How many ratings a member, or an unknown (-1), has had."""
        return int(self.side.links[member, 0, COUNT]) if member >= 0 else 0

    def look_ahead(self, members: Codes, time: int, scratch: Scratch) -> Floats:
        """The types that each of these members would have in a rating at this time."""
        types = zeros(len(members), self.states)
        stream.look_ahead(self.side, scratch, members.astype(np.int32), time, types)
        return types

    def alone(self, member: int) -> Side:
        """A copy of `side` that holds just this member, or nobody (-1), as member 0."""
        side, own = self.side, slice(member, member + 1)
        return side._replace(
            beliefs=grown(side.beliefs[own].copy(), 1),
            links=grown(side.links[own].copy(), 1),
            starts=side.starts.copy(),
            flows=side.flows.copy(),
        )

    def erase(self, member: int) -> None:
        self.side.beliefs[member], self.side.links[member] = 0, 0

    def unlink(self, partner: int, start: Doubles) -> None:
        """Leave nothing of a member of the other side in these queues but an unknown's level."""
        links = self.side.links[:, 1:]
        filled = np.arange(links.shape[1]) < self.side.links[:, :1, COUNT]
        members, slots = np.nonzero(filled & (links[..., PARTNER] == partner))
        links[members, slots, PARTNER], links[members, slots, ORDINAL] = -1, 0
        self._beliefs(len(links))["messages"][:, members, slots] = start[:, None]

    def state(self, members: int) -> State:
        links = self.side.links[:members]
        return {
            "first_start": self.first.start,
            "first_rates": self.first.rates,
            "start": self.start,
            "rates": self.rates,
            "start_counts": self.start_counts,
            "rate_counts": self.rate_counts,
            "pending_starts": by_chain(self.side.starts, self.chains),
            "pending_flows": by_chain(self.side.flows, self.chains),
            "count": links[:, 0, COUNT],
            "time": links[:, 0, TIME],
            **{name: links[:, 1:, column] for name, column in _LINKS.items()},
            **self._beliefs(members),
        }

    def restore(self, state: State) -> None:
        self.first = Chains(state["first_start"], state["first_rates"])
        self.start, self.rates = state["start"], state["rates"]
        self.start_counts, self.rate_counts = state["start_counts"], state["rate_counts"]
        self.lay_out()
        for name, view in self.state(len(state["count"])).items():
            view[...] = state[name]
        # Spare lanes are not stored. Zeros there would become 0/0, and spoil sums over the lanes.
        self.side.beliefs[..., self.chains :] = 1 / self.states

    def _beliefs(self, members: int) -> State:
        """Views by chain, member, slot (for messages) and state."""
        beliefs = by_chain(self.side.beliefs[:members], self.chains)
        prior, latest, messages = np.split(beliefs, [self.states, 2 * self.states], axis=-1)
        shape = (self.chains, members, self.side.links.shape[1] - 1, self._partners)
        return {"prior": prior, "latest": latest, "messages": messages.reshape(shape)}
