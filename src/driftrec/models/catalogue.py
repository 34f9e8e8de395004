"""The registered models and their settings, as tables."""

import json

import polars as pl

from driftrec.models.contract import ABILITIES
from driftrec.models.registry import model_class, model_names


def list_models() -> pl.DataFrame:
    """A row for each model: its name, what it is, and a flag for each ability."""
    rows = []
    for name in model_names():
        kind = model_class(name)
        flags = {ability: ability in kind.abilities() for ability in ABILITIES}
        rows.append({"model": name, **flags, "summary": kind.summary})
    return pl.DataFrame(rows)


def list_settings(name: str) -> pl.DataFrame:
    """A row for each setting of a model: its default, the values a search tries, and its use."""
    settings = model_class(name).settings_type
    rows = [
        (
            key,
            _written(field.get_default(call_default_factory=True)),
            ", ".join(map(_written, settings.search_space.get(key, ()))),
            field.description,
        )
        for key, field in settings.model_fields.items()
    ]
    return pl.DataFrame(rows, ["setting", "default", "searched", "description"], orient="row")


def _written(value: object) -> str:
    """A value as `--set` takes it."""
    return value if isinstance(value, str) else json.dumps(value)
