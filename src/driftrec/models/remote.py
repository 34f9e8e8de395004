"""A model whose users are spread over a cluster. Each worker has an ordinary model of its own."""

import os
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from driftrec.cluster import Cluster
from driftrec.cluster.hosted import Hosted
from driftrec.data.attributes import Attributes
from driftrec.data.dealing import dealt
from driftrec.data.ids import Ids, as_ids
from driftrec.data.log import EventLog
from driftrec.data.reading import Source, paths_of, read_events, read_share
from driftrec.kernels.arrays import Codes, State
from driftrec.kernels.executor import Executor
from driftrec.kernels.team import TooFewUsersError
from driftrec.models import shards
from driftrec.models.base import Model
from driftrec.models.history import History
from driftrec.models.ledger import Ledger
from driftrec.models.listing import require_room
from driftrec.models.loading import opened
from driftrec.models.settings import Settings


@dataclass
class _Part:
    """What one member keeps."""

    model: Model[Any]
    executor: Executor
    users: Codes
    """Those whom it lists for: all of a shard's, or a share of a model that has no shards."""


class _Summary(NamedTuple):
    facts: dict[str, Any]
    sharded: bool


class Remote:
    def __init__(self, hosted: Hosted[_Part]) -> None:
        self._hosted = hosted
        summary: _Summary = hosted.summary
        self.facts, self._sharded = summary
        self.outline: Ledger = hosted.each(_outline, only=1)[0]
        """The model's ledger, without its users."""

    @classmethod
    def fit(
        cls,
        kind: type[Model[Any]],
        settings: Settings,
        cluster: Cluster,
        threads: int | None,
        events: Source,
        reading: dict[str, Any],
    ) -> Self:
        """Files are read by the workers. A log that is in memory here is cut up and sent."""
        shares: Callable[[int], list[Any]]
        if paths := paths_of(events):
            tables = {side: paths_of(reading[side]) or reading[side] for side in ("users", "items")}
            shares = partial(_same, (paths, reading | tables))
        else:
            shares = partial(_slices, read_events(events, **reading))
        return cls(Hosted(cluster, partial(_fit, kind, settings), shares, threads))

    @classmethod
    def load(cls, path: str | os.PathLike[str], cluster: Cluster) -> Self:
        return cls(Hosted(cluster, _load, partial(_same, Path(path).absolute())))

    def recommend(
        self, named: dict[str, Any], options: dict[str, Any], threads: object
    ) -> pl.DataFrame:
        """`Model.recommend`, with its collections of ids and its other arguments."""
        texts = {name: list(dict.fromkeys(as_ids(v))) for name, v in named.items() if v is not None}
        users = texts.pop("users", None)
        options = options | texts | {"threads": threads if isinstance(threads, int) else None}
        if users is None:
            require_room(self.facts["users"], min(options["k"], self.facts["items"]))
        served = self._hosted.each(partial(_list_own, users, options))
        lists = [own for _, own in served]
        if users is None:
            return pl.concat(lists)
        strangers = sorted(set(users).difference(*(known for known, _ in served)))
        rest = self._hosted.each(partial(_list, strangers, options), only=1) if strangers else []
        asked = pl.Series("user", users, pl.String).to_frame()
        return asked.join(pl.concat([*lists, *rest]), on="user", maintain_order="left_right")

    def save(self, path: str | os.PathLike[str]) -> None:
        if not self._sharded:
            shards.write_model(path, self.state())
            return
        with shards.replacing_folder(path) as folder:
            names = self._hosted.each(partial(_write_shard, folder))
            self._hosted.each(partial(_write_shared, folder, names), only=1)

    def state(self) -> State:
        """The whole model, brought to this machine."""
        parts = self._hosted.each(_parts, only=None if self._sharded else 1)
        # Arrays arrive as views of Dask's buffers. Joining copies them, and so must the rest be.
        owns = [own for _, own in parts] if parts[1:] else [deepcopy(parts[0][1])]
        return shards.joined(deepcopy(parts[0][0] or {}), owns)

    def close(self) -> None:
        self._hosted.close()


def _same(given: object, size: int) -> list[object]:
    return [given] * size


def _slices(log: EventLog, size: int) -> list[EventLog]:
    return [log.take(slice(m * len(log) // size, (m + 1) * len(log) // size)) for m in range(size)]


def _fit(
    kind: type[Model[Any]], settings: Settings, executor: Executor, given: Any
) -> tuple[_Part, _Summary]:
    def read() -> EventLog:
        log = given if isinstance(given, EventLog) else read_share(given[0], executor, **given[1])
        return dealt(log, executor.team)

    model = kind(**settings.model_dump())
    model._learn_from(read, executor)
    return _seated(model, executor, sharded=True)


def _load(executor: Executor, path: Path) -> tuple[_Part, _Summary]:
    team = executor.team
    state, count = shards.read_model(path, team.member, team.size)
    if 0 < count < team.size:
        raise TooFewUsersError(count)
    return _seated(opened(state, path), executor, sharded=count > 0)


def _seated(model: Model[Any], executor: Executor, sharded: bool) -> tuple[_Part, _Summary]:
    team, users = executor.team, model.ledger.users.present()
    if sharded:
        model._meet(team)
    else:
        users = np.array_split(users, team.size)[team.member]
    facts = model.describe() | {"users": team.sum(len(users))}
    return _Part(model, executor, users), _Summary(facts, sharded)


def _outline(part: _Part) -> Ledger:
    ledger = part.model.ledger
    columns = ledger.user_attributes and Attributes(ledger.user_attributes.table.clear())
    return replace(ledger, users=Ids(), history=History(1, False), user_attributes=columns)


def _list_own(
    users: list[str] | None, options: dict[str, Any], part: _Part
) -> tuple[list[str], pl.DataFrame]:
    """Which of these users are this member's, and their lists. None asks for all of its own."""
    ids = part.model.ledger.users
    if users is None:
        return [], _list(
            None if len(part.users) == len(ids) else ids.decode(part.users), options, part
        )
    codes = ids.find(part.model.ledger.all_meant("user", users))
    own = list(compress(users, np.isin(codes, part.users)))
    return own, _list(own, options, part)


def _list(users: Any, options: dict[str, Any], part: _Part) -> pl.DataFrame:
    if options["threads"] is None:
        options = options | {"threads": part.executor}
    return part.model.recommend(users, **options)


def _split(part: _Part) -> tuple[State, State]:
    paths = [f"ledger/{path}" for path in Ledger.PER_USER]
    paths += [f"learned/{path}" for path in part.model.per_user]
    return shards.split(part.model._whole_state(), paths)


def _parts(part: _Part) -> tuple[State | None, State]:
    shared, own = _split(part)
    return None if part.executor.team.member else shared, own


def _write_shard(folder: Path, part: _Part) -> str:
    return shards.write_shard(folder, part.executor.team.member, _split(part)[1])


def _write_shared(folder: Path, names: list[str], part: _Part) -> None:
    shards.write_shared(folder, _split(part)[0], names)
