"""The models in a comparison: their labels, their copies and the time that they take to fit."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from time import perf_counter
from typing import Any, TypeAlias, TypeVar

from numba.core.event import install_timer

from driftrec.data.log import EventLog
from driftrec.errors import InputError
from driftrec.kernels.executor import Executor, single_threaded_blas
from driftrec.models.base import Model
from driftrec.models.registry import create
from driftrec.models.settings import Settings
from driftrec.progress import quiet

Result = TypeVar("Result")
Entrant: TypeAlias = Model[Any] | type[Model[Any]] | str
Entrants: TypeAlias = dict[str, Model[Any]]
"""Models by their labels in tables. A protocol fits copies, and never these."""


def entrants(models: Entrant | Iterable[Entrant] | Mapping[str, Entrant]) -> Entrants:
    """Label each model by its name and, where that is shared, by the settings that it was given."""
    if isinstance(models, Mapping):
        labelled = {str(label): _model(given) for label, given in models.items()}
    else:
        several = isinstance(models, Iterable) and not isinstance(models, str)
        field = [_model(given) for given in (models if several else [models])]  # type: ignore[union-attr]
        shared = Counter(model.name for model in field)
        labelled = {_label(m) if shared[m.name] > 1 else m.name: m for m in field}
    if not labelled:
        raise InputError("Give at least one model to evaluate.")
    return labelled


def own_settings(model: Model[Any]) -> dict[str, Any]:
    """The settings that a model was given, even at their defaults. None leaves one open.

    A fit or a load gives a model all of its settings, so there only those that differ count.
    """
    settings: Settings = model.settings
    own = settings.model_dump(exclude_defaults=True)
    if settings.model_fields_set == settings.model_dump().keys():
        return own
    return settings.model_dump(exclude_unset=True, exclude_none=True) | own


def copy_of(model: Model[Any], **settings: Any) -> Model[Any]:
    """An unfitted model with the same settings, apart from these."""
    return type(model)(**own_settings(model) | settings)


def spelled(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())


def timed(job: Callable[[], Result]) -> tuple[float, Result]:
    """Run a job quietly. Its seconds leave out compiling, which falls on whoever is first."""
    compiling: list[float] = []
    with quiet(), single_threaded_blas(), install_timer("numba:compiler_lock", compiling.append):
        start = perf_counter()
        result = job()
        seconds = perf_counter() - start
    return max(0.0, seconds - sum(compiling)), result  # a worker's other runs may compile too


def timed_fit(model: Model[Any], log: EventLog, threads: int | Executor | None = None) -> float:
    return timed(lambda: model.fit(log, threads=threads))[0]


def _model(given: object) -> Model[Any]:
    if isinstance(given, str):
        return create(given)
    if isinstance(given, type) and issubclass(given, Model):
        return given()
    if isinstance(given, Model):
        return given
    raise InputError(f"{given!r} is neither a model nor a model's name.")


def _label(model: Model[Any]) -> str:
    return f"{model.name}({spelled(own_settings(model))})" if own_settings(model) else model.name
