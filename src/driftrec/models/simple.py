"""What a practitioner would try first. Each is one of `drift`'s signals, under fixed weights."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from driftrec.data.log import EventLog
from driftrec.kernels.arrays import Floats, State
from driftrec.kernels.executor import Executor
from driftrec.models.blended import Blended
from driftrec.models.settings import Settings
from driftrec.signals import memory, trend
from driftrec.signals.features import weighted
from driftrec.signals.rehearsal import Rehearsal
from driftrec.signals.training import qualities

_TIE_BREAK = 1e-4
_ABOVE_ALL_OTHERS = {"had": 1.0, "disliked": -30.0}


class Simple(Blended[Settings]):
    """Chooses each of its few options in turn, by nDCG@10 on the log's last horizon."""

    settings_type = Settings
    options: ClassVar[dict[str, tuple[float, ...]]]
    """The values of each option. The first serves a log that is too short to cut."""
    signals: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def _fixed_weights(self, chosen: dict[str, float]) -> Floats: ...

    def _fit(self, log: EventLog, executor: Executor) -> None:
        rehearsal = Rehearsal(log, self.ledger.horizon, self.signals, executor)
        chosen = {option: values[0] for option, values in self.options.items()}
        for cut in rehearsal.cuts(1, self.settings.seed):
            for option, values in self.options.items():
                choices = [self._fixed_weights(chosen | {option: value}) for value in values]
                scores = qualities(rehearsal.signals, cut, choices, self.ledger.repeats, executor)
                chosen[option] = values[int(scores.argmax())]
        self._signals, self._weights = rehearsal.finish(), self._fixed_weights(chosen)
        self._found = {option: self._shown(option, value) for option, value in chosen.items()}

    def _shown(self, option: str, value: float) -> str:
        if "half-life" not in option:
            return f"{value:g}"
        ticks = value * self._signals.scale.unit
        return "none" if np.isinf(value) else self.ledger.clock.show_length(ticks)

    def _facts(self) -> dict[str, Any]:
        return self._found

    def _state(self) -> State:
        return super()._state() | {"facts": self._found}

    def _restore(self, state: State) -> None:
        super()._restore(state)
        self._found = state["facts"]


def _starting_with(first: float, values: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(dict.fromkeys([first, *values]))


_POPULARITY = {"half-life of popularity": _starting_with(0.5, trend.HALF_LIVES)}
_MEMORY = {"half-life of memory": _starting_with(2, memory.HALF_LIVES)}


def _popularity(chosen: dict[str, float], weight: float) -> dict[str, float]:
    ties = {"popular, half-life inf": _TIE_BREAK * weight}
    return ties | {f"popular, half-life {chosen['half-life of popularity']:g}": weight}


def _own_counts(chosen: dict[str, float], weight: float) -> dict[str, float]:
    return {f"had, half-life {chosen['half-life of memory']:g}": weight}


class Popular(Simple):
    """The same list for everyone: the items' counts, decayed at the half-life that predicts best.

    >>> from driftrec import simulate
    >>> Popular().fit(simulate(2000)).recommend("nobody", k=1)["cold"].item()
    True
    """

    name = "popular"
    summary = "What is popular now, at the half-life that suits the log."
    options = _POPULARITY

    def _fixed_weights(self, chosen: dict[str, float]) -> Floats:
        popularity = _popularity(chosen, 1.0)
        return weighted(popularity, popularity, popularity)


class Recent(Simple):
    """The user's own decayed counts, and then what is popular."""

    name = "recent"
    summary = "The user's own decayed counts, filled up with what is popular."
    options = _POPULARITY | _MEMORY

    def _fixed_weights(self, chosen: dict[str, float]) -> Floats:
        had = _ABOVE_ALL_OTHERS | _own_counts(chosen, 1.0) | _popularity(chosen, _TIE_BREAK)
        return weighted(_popularity(chosen, 1 / 32), had, _popularity(chosen, 1.0))


class Neighbours(Simple):
    """What the most similar users have had lately, plus the user's own counts for a repeat."""

    name = "neighbours"
    summary = "What the most similar users have had lately, with the user's own counts."
    options = _POPULARITY | {"weight of own counts": (1.0, 0.25, 4.0)} | _MEMORY
    signals = ("neighbours",)

    def _fixed_weights(self, chosen: dict[str, float]) -> Floats:
        votes = {"neighbours": 1.0} | _popularity(chosen, 10 * _TIE_BREAK)
        own = _own_counts(chosen, chosen["weight of own counts"]) | {"disliked": -30.0}
        return weighted(votes, votes | own, _popularity(chosen, 1.0))
