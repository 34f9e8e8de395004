"""Every model by name. A model's module is imported only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from driftrec.errors import InputError

if TYPE_CHECKING:
    from driftrec.models.base import Model

DEFAULT_MODEL = "drift"
_CLASSES = {
    "drift": "drift.Drift",
    "ctf-als": "ctf_als.CTFALS",
    "popular": "simple.Popular",
    "recent": "simple.Recent",
    "neighbours": "simple.Neighbours",
    "eupd-ctf2": "eupd_ctf.EUPDCTF",
    "eupd-ctf1": "eupd_ctf.EUPDCTF1",
    "upd-ctf": "eupd_ctf.UPDCTF",
    "rt": "rt.RT",
    "item-mean": "item_mean.ItemMean",
    "tf": "tf.TF",
    "timesvd++": "timesvd.TimeSVDpp",
    "btmf": "btmf.BTMF",
    "srec": "srec.SRec",
    "tcars": "tcars.TCARS",
    "rrn": "neural.rrn.RRN",
    "deeprec": "neural.deeprec.DeepRec",
    "gru4rec": "neural.gru4rec.GRU4Rec",
}


def model_names() -> list[str]:
    return list(_CLASSES)


def model_class(name: str) -> "type[Model[Any]]":
    place = _CLASSES.get(name.strip().lower())
    if place is None:
        raise InputError(f"There is no model {name!r}. The models are {', '.join(_CLASSES)}.")
    module, _, attribute = place.rpartition(".")
    found: type[Model[Any]] = getattr(import_module(f"driftrec.models.{module}"), attribute)
    return found


def create(name: str = DEFAULT_MODEL, /, **settings: Any) -> "Model[Any]":
    """An unfitted model of this name, with these settings."""
    return model_class(name)(**settings)
