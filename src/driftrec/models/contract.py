"""The contract: what a model supplies. It works in codes and ticks, and never sees an id."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

import polars as pl

from driftrec.data.log import EventLog
from driftrec.errors import InputError, UnsupportedError
from driftrec.kernels.arrays import Array, Codes, Floats, Longs, Mask, State, Ticks
from driftrec.kernels.executor import Executor
from driftrec.kernels.rows import RowArrays
from driftrec.kernels.team import Team
from driftrec.models.ledger import Ledger
from driftrec.models.settings import Settings
from driftrec.tensor.device import choose_device
from driftrec.tensor.features import Features

S = TypeVar("S", bound=Settings)

ABILITIES = {
    "candidates": "_candidates",
    "predict": "_predict",
    "update": "_update",
    "fold-in": "_fold_in",
    "explain": "_explain",
    "similar": "_item_similarity",
    "forget": "_forget",
}
"""A model has an ability exactly when it overrides that ability's hook."""


class Candidates(NamedTuple):
    """Some scored items for each user: row r is `[starts[r] : starts[r + 1]]`."""

    starts: Longs
    items: Codes
    scores: Floats


Search: TypeAlias = Callable[[Mask, RowArrays, Codes, Codes, Floats], object]
"""Finds some users' best items itself. It takes the last five arguments of `topk.select`."""


class Reason(NamedTuple):
    """What one item's score owes to one signal."""

    item: int
    signal: str
    contribution: float
    evidence: str


@dataclass(frozen=True)
class Account:
    """Why a user gets some items, and how their taste has moved: in a sentence and in a table."""

    reasons: list[Reason]
    summary: str
    history: pl.DataFrame


class Method(ABC, Generic[S]):
    """The hooks of a model. Four are required, and each of the others is an ability.

    Hooks that score are called from several threads at once, so they must change nothing.
    """

    name: ClassVar[str]
    summary: ClassVar[str]
    """One line for `driftrec models`."""
    settings_type: ClassVar[type[Settings]]
    per_user: ClassVar[tuple[str, ...]] = ()
    """The paths in `_state` whose rows belong to users, if `_fit` is written for a team.

    Such a model can be fitted on a cluster. The rest of its state must be equal on all members.
    """
    takes_device: ClassVar[bool] = False
    searches: ClassVar[bool] = False
    """Whether `_candidates` gives a `Search`, which is exact under any filter."""

    settings: S
    ledger: Ledger
    _device: str | None = None
    """The PyTorch device that `_fit` was asked to use."""

    @classmethod
    @cache
    def abilities(cls) -> list[str]:
        hooks = ABILITIES.items()
        return [name for name, hook in hooks if getattr(cls, hook) is not getattr(Method, hook)]

    @classmethod
    def check_place(cls, cluster: object, device: str | None) -> None:
        """Refuse a place to fit that this model or this machine cannot use, before any work."""
        if cluster is not None and device is not None:
            raise InputError("Give either a cluster or a device.")
        if cluster is not None and not cls.per_user:
            raise UnsupportedError(
                f"{cls.name} cannot be fitted on a cluster. drift, ctf-als and the three EUPD-CTF "
                "models can, and any model can be listed or evaluated on one."
            )
        if device is not None and not cls.takes_device:
            raise UnsupportedError(
                f"{cls.name} runs on the processor alone, so it takes no device. The three "
                "EUPD-CTF models and the neural ones do."
            )
        if device is not None:
            cls._check_device(device)

    @classmethod
    def _check_device(cls, device: str) -> None:
        choose_device(device, cls.name)

    @abstractmethod
    def _fit(self, log: EventLog, executor: Executor) -> None:
        """Learn from a log in time order. `self.ledger` is already this log's."""

    @abstractmethod
    def _scores(self, users: Codes, at: int) -> Floats:
        """A users × items matrix of scores at this tick, for users with at least one event.

        A user's row must not depend on who else is in the batch, down to the last bit.
        """

    @abstractmethod
    def _state(self) -> State:
        """Everything learned, random state included."""

    @abstractmethod
    def _restore(self, state: State) -> None:
        """The inverse of `_state`. `self.settings` and `self.ledger` are already set."""

    def _scores_of(self, users: Codes, items: Codes, at: int) -> Floats:
        """Some columns of `_scores`, for a narrow filter. Override it if they can be had alone."""
        return self._scores(users, at)[:, items]

    def _cold_scores(self, at: int) -> Floats:
        """One score for each item, for someone of whom nothing is known."""
        return self.ledger.history.popularity(len(self.ledger.items))

    def _meet(self, team: Team) -> None:
        """On a cluster, after `_fit` or `_restore`: get what listing needs from other members."""

    def _facts(self) -> dict[str, Any]:
        """What `inspect` should say about the fit."""
        return {}

    def _user_features(self) -> Features | None:
        """What holds values of users' attributes, if anything does. An erasure must reach it."""
        return None

    def _check(self, log: EventLog) -> None:
        """Raise `InputError` if `_update` could not take these events. Nothing has changed yet."""

    def _candidates(
        self, users: Codes, at: int, k: int, unseen_only: bool, attributes: pl.DataFrame | None
    ) -> Candidates | Search:
        """Each user's likeliest items for a list of k, so that not all need scoring.

        Scores agree with `_scores`. If `attributes` is given, the users have no event, and scores
        agree with `_fold_in`, or with `_cold_scores` if the table has no rows.
        """
        raise NotImplementedError

    def _predict(self, users: Codes, items: Codes, times: Ticks) -> dict[str, Array]:
        """Named columns for these pairs, the first of them `rating`. A code of -1 is unknown."""
        raise NotImplementedError

    def _update(self, log: EventLog) -> None:
        """Learn from more events, in arrival order. The ledger already holds their ids."""
        raise NotImplementedError

    def _fold_in(self, users: Codes, attributes: pl.DataFrame, at: int) -> Floats:
        """Scores for users with no event, from a row of attributes each. A code may be -1."""
        raise NotImplementedError

    def _explain(
        self, user: int, items: Codes, at: int, attributes: pl.DataFrame | None
    ) -> Account:
        """Why this user gets these items. `attributes` is given if they have no event or are
        unknown (-1): the row that `_fold_in` had, or no row."""
        raise NotImplementedError

    def _item_similarity(self, item: int) -> Floats:
        """How like this item each item is. Minus infinity marks one that is not like it at all."""
        raise NotImplementedError

    def _user_similarity(self, user: int) -> Floats:
        """The same for users. A model supplies both or neither."""
        raise NotImplementedError

    def _forget(self, user: int) -> None:
        """Erase what the model holds about this user. The ledger erases its own part after."""
        raise NotImplementedError
