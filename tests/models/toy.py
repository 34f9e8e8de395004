"""The smallest models that exercise the contract."""

import numpy as np
import polars as pl

from driftrec.kernels.arrays import offsets
from driftrec.models.base import Model
from driftrec.models.contract import Account, Candidates, Reason
from driftrec.models.settings import Settings


class ToySettings(Settings):
    search_space = {"own": [-1.0, 10.0]}  # noqa: RUF012

    own: float = 10.0


class Flat(Model[Settings]):
    """Has no ability, and scores everything alike."""

    name, summary, settings_type = "flat", "Scores everything alike.", Settings

    def _fit(self, log, executor):
        pass

    def _scores(self, users, at):
        return np.zeros((len(users), len(self.ledger.items)), np.float32)

    def _cold_scores(self, at):
        return np.zeros(len(self.ledger.items), np.float32)

    def _state(self):
        return {}

    def _restore(self, state):
        pass


class Toy(Model[ToySettings]):
    """Keeps every event. A score is `own` times the user's count, plus everyone's."""

    name, summary, settings_type = "toy", "Counts events.", ToySettings

    def _fit(self, log, executor):
        self.pairs = np.column_stack([log.user, log.item])

    def _update(self, log):
        self.pairs = np.vstack([self.pairs, np.column_stack([log.user, log.item])])

    def _forget(self, user):
        self.pairs = self.pairs[self.pairs[:, 0] != user]

    def _counts(self):
        counts = np.zeros((len(self.ledger.users), len(self.ledger.items)), np.float32)
        np.add.at(counts, tuple(self.pairs.T), 1)
        return counts

    def _scores(self, users, at):
        counts = self._counts()
        return np.float32(self.settings.own) * counts[users] + counts.sum(0)

    def _fold_in(self, users, attributes, at):
        """Older people like the items with later codes."""
        ages = attributes["age"].fill_null(0).to_numpy() - 40
        return np.outer(ages, np.arange(len(self.ledger.items))).astype(np.float32)

    def _explain(self, user, items, at, attributes):
        scores = self._scores(np.array([user]), at)[0] if user >= 0 else self._cold_scores(at)
        reasons = [Reason(item, "counts", float(scores[item]), "often had") for item in items]
        return Account(reasons, "Nothing has moved.", pl.DataFrame({"period": [1], "events": [2]}))

    def _item_similarity(self, item):
        return self._counts().T @ self._counts()[:, item]

    def _user_similarity(self, user):
        return self._counts() @ self._counts()[user]

    def _state(self):
        return {"pairs": self.pairs}

    def _restore(self, state):
        self.pairs = state["pairs"]


class Shortlist(Toy):
    """Proposes only what a user has had."""

    name = "shortlist"

    def _candidates(self, users, at, k, unseen_only, attributes):
        rows, items = np.nonzero(self._counts()[users])
        starts = offsets(np.bincount(rows, minlength=len(users)))
        return Candidates(starts, items.astype(np.int32), self._scores(users, at)[rows, items])
