"""Association rules within communities of users, weighted by time."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, hstack

from driftrec.data.clock import Duration
from driftrec.data.log import EventLog
from driftrec.kernels.arrays import Codes, Floats, State
from driftrec.kernels.executor import Executor
from driftrec.models.base import Model
from driftrec.models.settings import Length, Settings
from driftrec.models.targets import damped
from driftrec.models.tcars.communities import memberships, similarity_graph
from driftrec.models.tcars.matrices import add_products, entries, shares, strongest
from driftrec.models.tcars.rules import mine, premises

_HORIZONS_IN_A_HALF_LIFE = 3
_MOST_HALVINGS = 20  # so that products of weights stay within float32
_TIE_BREAK = np.float32(1e-9)


class TCARSSettings(Settings):
    search_space: ClassVar[dict[str, list[Any]]] = {
        "neighbours": [10, 30],
        "crowd": [0.25, 0.5, 0.9],
    }

    half_life: Length | None = Field(
        None, description="The age at which an event counts half. By default, three horizons."
    )
    history: int = Field(100, ge=1, le=10_000, description="How many items of a user count.")
    neighbours: int = Field(10, ge=1, le=1000, description="A user's own edges in the graph.")
    overlap: int = Field(3, ge=1, le=6, description="The most communities that a user is in.")
    rules: int = Field(50, ge=1, le=10_000, description="How many rules start from one item.")
    shrink: float = Field(
        3.0, ge=0, le=1e9, description="Added to a premise's support, against thin evidence."
    )
    crowd: float = Field(
        0.5,
        ge=0,
        le=1,
        description="The weight of rules mined from everyone. 1 turns the communities off.",
    )


class TCARS(Model[TCARSSettings]):
    """Users who had this lately, and who are in your communities, also had that lately.

    score(u, j) = Σ_c m[u, c] Σᵢ w[u, i] confidence(i → j in c), where w halves with age and m is a
    share in overlapping communities of the graph of similar users. After Rezaeimehr, Moradi and
    Ahmadian, "TCARS: time- and community-aware recommendation system", 2018.

    >>> import polars as pl
    >>> users, items = ["ann", "ann", "bob", "bob", "cy"], ["tea", "milk", "tea", "milk", "tea"]
    >>> events = pl.DataFrame({"user": users, "item": items, "time": 1})
    >>> TCARS().fit(events).recommend("cy")["item"].to_list()
    ['milk']
    """

    name = "tcars"
    summary = "Time-weighted rules within user communities (after Rezaeimehr et al. 2018)."
    settings_type = TCARSSettings

    def _fit(self, log: EventLog, executor: Executor) -> None:
        settings, weights = self.settings, self._weights(log)
        members = csr_array(np.full((len(log.users), 1), settings.crowd, np.float32))
        if settings.crowd < 1:
            graph = similarity_graph(weights, settings.neighbours, executor)
            found = memberships(graph, settings.overlap, np.random.default_rng(settings.seed))
            members = hstack([members, found * np.float32(1 - settings.crowd)], "csr")
        held = premises(weights, members)
        rules = mine(held, weights, settings.rules, settings.shrink, executor)
        self._keep(shares(held), rules, len(np.unique(members.indices[members.indices > 0])))

    def _weights(self, log: EventLog) -> csr_array:
        """Users × items: how lately, how often and, in a log with ratings, how gladly."""
        given, ledger = self.settings.half_life, self.ledger
        usual = _HORIZONS_IN_A_HALF_LIFE * ledger.horizon
        half_life = Duration.parse(given).ticks(log.clock) if given else usual
        weights = np.exp2(-np.minimum((ledger.now - log.time) / half_life, _MOST_HALVINGS))
        if log.count is not None:
            weights *= np.maximum(damped(log.count), 1e-3)
        if log.rating is not None and (rated := ~np.isnan(log.rating)).any():
            # The share of ratings that are no higher means the same on every scale.
            _, level, counts = np.unique(log.rating[rated], return_inverse=True, return_counts=True)
            weights[rated] *= (np.cumsum(counts) / counts.sum())[level]
        summed = csr_array((weights, (log.user, log.item)), (len(log.users), len(log.items)))
        summed.data = damped(summed.data)
        return strongest(summed, self.settings.history)

    def _keep(self, held: csr_array, rules: csr_array, communities: int) -> None:
        self._held, self._rules, self._communities = held, rules, communities
        self._factors = entries(held), entries(rules)
        self._fallback = self._cold_scores(self.ledger.now) * _TIE_BREAK

    def _scores(self, users: Codes, at: int) -> Floats:
        scores = np.zeros((len(users), len(self._fallback)), np.float32)
        add_products(*self._factors, users, scores)
        scores += self._fallback
        return scores

    def _facts(self) -> dict[str, Any]:
        return {"communities": self._communities, "rules": self._rules.nnz}

    def _state(self) -> State:
        matrices = {"premises": self._held, "rules": self._rules}
        rows = {
            name: {"values": matrix.data, "keys": matrix.indices, "starts": matrix.indptr}
            for name, matrix in matrices.items()
        }
        return {**rows, "communities": self._communities}

    def _restore(self, state: State) -> None:
        def matrix(rows: State, columns: int) -> csr_array:
            shape = (len(rows["starts"]) - 1, columns)
            return csr_array((rows["values"], rows["keys"], rows["starts"]), shape)

        rules = matrix(state["rules"], len(self.ledger.items))
        self._keep(matrix(state["premises"], rules.shape[0]), rules, state["communities"])
