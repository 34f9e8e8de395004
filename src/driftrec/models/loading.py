"""From a saved state to a model."""

import os
from typing import TYPE_CHECKING, Any

from driftrec.errors import ModelFileError
from driftrec.kernels.arrays import State
from driftrec.models.ledger import Ledger
from driftrec.models.registry import model_class
from driftrec.models.shards import read_model

if TYPE_CHECKING:
    from driftrec.cluster import Cluster
    from driftrec.models.base import Model


def load(path: str | os.PathLike[str], *, cluster: "Cluster | None" = None) -> "Model[Any]":
    """Read a model that `save` wrote. With a `cluster`, its workers read and keep it."""
    if cluster is None:
        return opened(read_model(path)[0], path)
    from driftrec.models.remote import Remote

    remote = Remote.load(path, cluster)
    model = model_class(remote.facts["model"])(**remote.facts["settings"])
    model._remote = remote
    return model


def opened(state: State, path: str | os.PathLike[str]) -> "Model[Any]":
    """`restored`, for a state that was read from this path."""
    try:
        return restored(state)
    except (KeyError, TypeError, ValueError) as error:
        raise ModelFileError(
            f"{path} holds a model that this release cannot use: {error}"
        ) from error


def restored(state: State) -> "Model[Any]":
    model = model_class(state["model"])(**state["settings"])
    if "ledger" in state:
        model.ledger = Ledger.restore(state["ledger"])
        model._restore(state["learned"])
    return model
