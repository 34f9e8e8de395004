"""Folds the journal up to a position into a new snapshot and new segments of the archive."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from driftrec.data.ids import Ids
from driftrec.data.log import EventLog
from driftrec.kernels.arrays import Codes
from driftrec.kernels.executor import Threads
from driftrec.models.base import Model
from driftrec.serving.live import Live
from driftrec.serving.state import archive
from driftrec.serving.state.entries import Catalogue, Kind
from driftrec.serving.state.folder import snapshot_name
from driftrec.serving.state.journal import view


def next_snapshot(state: Path, work: Path, position: int, refit: bool) -> Catalogue:
    """Write the new files into `work`, and return the catalogue that names them."""
    seen = view(state, until=position)
    old, name = seen.catalogue, snapshot_name()
    training, accepted = archive.folded(state, seen, work)
    events = old.events + sum(len(e.body) for e in seen.entries() if e.kind is Kind.EVENTS)
    changes: dict[str, Any] = {"snapshot": name, "position": position, "events": events}

    live = Live(state / old.snapshot, old.position)
    # A refit takes only the attributes from the old model.
    live.apply(entry for entry in seen.entries() if not (refit and entry.kind is Kind.EVENTS))
    model = live.model
    if refit:
        assert training is not None
        parts = [archive.read(part, state, work).drop("id") for part in (*training, *accepted)]
        model = _refitted(live, pl.concat([archive.SCHEMA.to_frame().drop("id"), *parts]))
        changes |= {"refits": old.refits + 1, "fitted_events": events, "fitted_at": time.time()}
    model.save(work / name)
    return old.model_copy(update={**changes, "training": training, "accepted": accepted})


def _refitted(live: Live, events: pl.DataFrame) -> Model[Any]:
    ledger, settings = live.ledger, live.model.settings.model_dump()
    if live.scale and "scale" in settings:  # later events have been checked against this one
        settings["scale"] = str(live.scale)
    (users, user), (items, item) = _coded(events["user"]), _coded(events["item"])
    rating, count = (
        None if column.is_null().all() else column.fill_null(absent).to_numpy(writable=True)
        for column, absent in ((events["rating"], np.nan), (events["count"], 1.0))
    )
    columns = (user, item, events["time"].to_numpy(writable=True), rating, count)
    described = (ledger.user_attributes, ledger.item_attributes)
    log = EventLog(users, items, *columns, ledger.clock, *described, ledger.reader)
    return type(live.model)(**settings).fit(log, threads=max(1, Threads().count - 1))


def _coded(texts: pl.Series) -> tuple[Ids, Codes]:
    distinct = texts.unique()
    return Ids(distinct), texts.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int32)
