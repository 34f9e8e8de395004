"""What `drift` and the simple models share: signals, and weights that turn them into scores."""

import numpy as np
import polars as pl

from driftrec.data.log import EventLog
from driftrec.kernels.arrays import Codes, Floats, State
from driftrec.models.base import Model
from driftrec.models.contract import Account, Candidates, Reason, S
from driftrec.signals import features
from driftrec.signals.candidates import Request
from driftrec.signals.events import Events
from driftrec.signals.evidence import Evidence
from driftrec.signals.features import COLUMNS, HAD, NEW, STRANGER
from driftrec.signals.state import Described, Signals
from driftrec.signals.story import story
from driftrec.signals.training import REQUEST, STRANGERS_REQUEST
from driftrec.tensor.features import Features

_CANDIDATES_AT_ONCE = 1 << 15


class Blended(Model[S]):
    """A subclass's `_fit` sets `_signals` and `_weights`."""

    _signals: Signals
    _weights: Floats

    def _candidates(
        self, users: Codes, at: int, k: int, unseen_only: bool, attributes: pl.DataFrame | None
    ) -> Candidates:
        each = max((REQUEST if attributes is None else STRANGERS_REQUEST).each, 5 * k)
        described = self._describe(
            users, at, Request(each, not unseen_only, REQUEST.given), attributes
        )
        slate = described.slate
        scores = features.scores(slate, described.features, self._weights, attributes is not None)
        return Candidates(slate.starts, slate.items, scores)

    def _scores(self, users: Codes, at: int, attributes: pl.DataFrame | None = None) -> Floats:
        items = np.arange(len(self.ledger.items), dtype=np.int32)
        return self._scores_of(users, items, at, attributes)

    def _scores_of(
        self, users: Codes, items: Codes, at: int, attributes: pl.DataFrame | None = None
    ) -> Floats:
        request, step = REQUEST._replace(given=items), _CANDIDATES_AT_ONCE // max(len(items), 1) + 1
        scores = np.empty((len(users), len(items)), np.float32)
        for first in range(0, len(users) if len(items) else 0, step):
            rows = slice(first, first + step)
            table = None if attributes is None else attributes[rows]
            slate, described, *_ = self._describe(users[rows], at, request, table)
            found = features.scores(slate, described, self._weights, table is not None)
            scores[rows] = found.reshape(-1, len(items))
        return scores

    def _cold_scores(self, at: int) -> Floats:
        scores: Floats = self._scores(np.array([-1], np.int32), at, pl.DataFrame())[0]
        return scores

    def _update(self, log: EventLog) -> None:
        self._signals.make_room(len(log.users), len(log.items))
        if len(log):
            self._learn(self._signals.scale.admit(log))

    def _learn(self, events: Events) -> None:
        self._signals.update(events)

    def _forget(self, user: int) -> None:
        self._signals.forget(user)

    def _user_features(self) -> Features | None:
        taste = self._signals.taste
        return taste.placement.features if taste and taste.placement else None

    def _explain(
        self, user: int, items: Codes, at: int, attributes: pl.DataFrame | None
    ) -> Account:
        ledger, users = self.ledger, np.array([user], np.int32)
        summary, history = story(self._signals, user, ledger.clock, ledger.item_name)
        if not len(items):
            return Account([], summary, history)
        described = self._describe(users, at, REQUEST._replace(given=items), attributes)
        kinds = np.where(described.slate.places >= 0, HAD, NEW if attributes is None else STRANGER)
        terms = described.features.astype(float) * self._weights[kinds]
        evidence = Evidence(
            self._signals, described, self._signals.scale.moment(at), ledger.clock, ledger.item_name
        )
        reasons = []
        for row, item in enumerate(items.tolist()):
            owed = {signal: terms[row, columns].sum() for signal, columns in COLUMNS.items()}
            for signal in sorted(filter(owed.get, owed), key=lambda name: -owed[name]) or ["trend"]:
                reasons.append(Reason(item, signal, owed[signal], getattr(evidence, signal)(row)))
        return Account(reasons, summary, history)

    def _state(self) -> State:
        return {"signals": self._signals.state(), "weights": self._weights}

    def _restore(self, state: State) -> None:
        self._signals, self._weights = Signals.restore(state["signals"]), state["weights"]

    def _describe(
        self, users: Codes, at: int, request: Request, attributes: pl.DataFrame | None
    ) -> Described:
        """With `attributes`, the users are strangers: placed by its rows if it has any."""
        signals, tastes = self._signals, None
        if attributes is not None:
            users = np.full(len(users), signals.user_count, np.int32)
            if signals.taste and attributes.height:
                tastes = signals.taste.place(attributes)
        return signals.describe(users, signals.scale.moment(at), request, tastes)
