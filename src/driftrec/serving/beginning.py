"""Makes a state from a model file, or checks that it is that model's, and imports the log once."""

import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
import polars as pl
from safetensors import safe_open

from driftrec.data.log import EventLog
from driftrec.errors import InputError
from driftrec.models.file import is_model_file, main_file
from driftrec.models.ledger import Ledger
from driftrec.models.loading import load
from driftrec.progress import notice
from driftrec.serving.state import archive
from driftrec.serving.state.entries import Catalogue
from driftrec.serving.state.folder import Folder, snapshot_name
from driftrec.serving.state.journal import Journal

LogReader: TypeAlias = Callable[[Ledger], EventLog]
"""Reads the training log of the model with this ledger. It is called only if the log is needed."""


def begin(folder: Folder, journal: Journal, model: Path | None, log: LogReader | None) -> None:
    """Afterwards the journal has a catalogue. The model file is only read."""
    found = journal.found
    if found and model and _checksum(model) != found.origin:
        raise InputError(
            f"{folder.path} began with another model than {model}. Give that model or none to go "
            "on with it, or give this one a new --state."
        )
    if found and log and found.training is not None:
        notice("The state has its training log already, so --events is not read.")
        log = None
    if found and not log:
        return
    if model is None:
        need = "To import --events" if found else f"{folder.path} holds no state yet, so"
        raise InputError(f"{need} give the MODEL that it begins with.")

    fitted = load(model)
    ledger = fitted.ledger
    with folder.workplace() as work:
        if not found:
            fitted.save(snapshot := work / snapshot_name())
        catalogue = found or Catalogue(
            origin=_checksum(model),
            clock=ledger.clock,
            salt=secrets.token_hex(16),
            snapshot=snapshot.name,
            fitted_at=time.time(),
        )
        if log:
            training = _training(log(ledger), ledger, catalogue, journal.erased_users())
            rated = training["rating"].drop_nulls()
            ratings = (rated.min(), rated.max()) if len(rated) else None
            imported = {"training": archive.written(training, work), "ratings": ratings}
            catalogue = catalogue.model_copy(update=imported)
            notice(f"Imported {len(training):,} events for refits.")
        folder.install(work, catalogue)
    journal.advance(catalogue)


def _checksum(model: Path) -> str:
    """The checksum of a model's content, which is the same for the same fit saved twice."""
    if not is_model_file(model):
        load(model)  # says what is wrong with it
    try:
        with safe_open(main_file(model), "numpy") as file:
            return str(file.metadata().get("checksum"))
    except Exception:
        load(model)
        raise


def _training(log: EventLog, ledger: Ledger, state: Catalogue, erased: set[int]) -> pl.DataFrame:
    """The log as the archive keeps it. With less than the model knows, a refit would lose some."""
    if erased:
        gone = np.array([mark in erased for mark in state.marks(log.users.texts)])
        log = log.take(~gone[log.user])
    codes = ledger.users.find(log.users.texts)[log.user]
    held = np.bincount(codes[codes >= 0], minlength=len(ledger.users))
    learned = ledger.history.activity(len(ledger.users))
    short = np.flatnonzero(held < learned).tolist()
    marks = state.marks([ledger.users.texts[user] for user in short])
    if short := [user for user, mark in zip(short, marks, strict=True) if mark not in erased]:
        raise InputError(
            f"--events lacks {(learned - held)[short].sum():,} events that the model learned from: "
            f"it has {held[short[0]]:,} of the {learned[short[0]]:,} of the user "
            f"{ledger.users.texts[short[0]]!r}. Give every file that the model was fitted on or "
            "updated with, each with its own --events."
        )
    frame = log.to_frame().with_columns(time=log.time)
    return pl.concat([archive.SCHEMA.to_frame(), frame], how="diagonal")
