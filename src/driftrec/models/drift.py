"""`drift`, the default model."""

from typing import Annotated, Any, ClassVar, Literal, get_args

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field

from driftrec.data.log import EventLog
from driftrec.errors import UnsupportedError
from driftrec.kernels.arrays import Codes, Floats
from driftrec.kernels.executor import Executor
from driftrec.kernels.team import Team
from driftrec.models.blended import Blended
from driftrec.models.ctf_als import TasteSettings, attribute_rows
from driftrec.models.factors import cosines
from driftrec.progress import progress
from driftrec.signals.blend import fit_weights
from driftrec.signals.events import Events
from driftrec.signals.features import BUILT_IN, COLUMNS
from driftrec.signals.rehearsal import Rehearsal
from driftrec.signals.state import Signals
from driftrec.signals.taste import Taste
from driftrec.signals.training import examples

Signal = Literal["memory", "neighbours", "streams", "taste", "trend"]


def _listed(value: Any) -> Any:
    return [name.strip() for name in value.split(",") if name] if isinstance(value, str) else value


class DriftSettings(TasteSettings):
    search_space: ClassVar[dict[str, list[Any]]] = {
        "rank": [32, 64],
        "ridge": [9.0, 18.0],
        "cuts": [3, 6],
    }

    without: Annotated[tuple[Signal, ...], BeforeValidator(_listed)] = Field(
        (), description=f"Signals to leave out, of {', '.join(get_args(Signal))}."
    )
    cuts: int = Field(
        3,
        ge=0,
        le=20,
        description="How many recent horizons the blend learns from. 0 uses built-in weights.",
    )
    rank: int = Field(32, ge=1, le=512, description="The number of factors in the signal taste.")


class Drift(Blended[DriftSettings]):
    """Five signals, blended by weights that are learned from the log's own recent past.

        score(user, item) = memory + neighbours + streams + taste + trend

    It keeps the decay per user, the similar users and the coupled factors of Tahmasbi, Jalali and
    Shakeri (2021), and adds what people repeat and what is popular now.

    >>> from driftrec import simulate
    >>> model = Drift().fit(simulate(5000))
    >>> model.recommend("u01", k=3).columns
    ['user', 'item', 'rank', 'score', 'cold', 'label']
    """

    name = "drift"
    summary = (
        "The default: memory, neighbours, streams, taste and trend, in a blend that it learns."
    )
    settings_type = DriftSettings
    per_user = tuple(f"signals/{path}" for path in Signals.PER_USER)

    def _fit(self, log: EventLog, executor: Executor) -> None:
        settings = self.settings
        used = [signal for signal in COLUMNS if signal not in settings.without]
        usable = np.zeros(BUILT_IN.shape[1], bool)
        for signal in used:
            usable[COLUMNS[signal]] = True
        prior, blocks = BUILT_IN * usable, []
        with progress("Fitting drift", settings.cuts + 2) as advance:
            taste = settings.options() if "taste" in used else None
            rehearsal = Rehearsal(
                log,
                self.ledger.horizon,
                used,
                executor,
                taste,
                attribute_rows(self.ledger),
                settings.per_user_rate,
            )
            del log  # its times and ratings have been rescaled
            for cut in rehearsal.cuts(settings.cuts, settings.seed):
                blocks += examples(
                    rehearsal.signals, cut, prior, np.flatnonzero(usable), settings.seed, executor
                )
                advance("rehearsing on the recent past")
            self._weights = fit_weights(blocks, prior, executor)
            advance("signals of the whole log")
            self._signals = rehearsal.finish()
            advance("done")

    def _meet(self, team: Team) -> None:
        self._signals.meet(team)

    def _fold_in(self, users: Codes, attributes: pl.DataFrame, at: int) -> Floats:
        return self._scores(users, at, attributes)

    def _update(self, log: EventLog) -> None:
        signals, taste, ledger = self._signals, self._signals.taste, self.ledger
        signals.make_room(len(log.users), len(log.items))
        if taste and log.user_attributes and ledger.user_attributes:
            # Someone with no event yet starts from where their attributes place them.
            names = log.user_attributes.ids
            users, rows = log.users.find(names), ledger.user_attributes.rows(names)
            new = signals.memory.pairs.arrays.size[users] == 0
            taste.move(users[new], taste.place(rows)[new])
        super()._update(log)

    def _learn(self, events: Events) -> None:
        occasions = self._signals.update(events)
        if taste := self._signals.taste:
            ridge = self.settings.options().ridge_for(self.ledger.history.events)
            taste.learn(occasions, self.settings.confidence, ridge)

    def _item_similarity(self, item: int) -> Floats:
        return cosines(self._taste().items[: len(self.ledger.items)], item)

    def _user_similarity(self, user: int) -> Floats:
        return cosines(self._taste().users[: len(self.ledger.users)], user)

    def _facts(self) -> dict[str, Any]:
        signals = self._signals
        usual = self.ledger.clock.show_length(2 ** signals.pace_prior[0] * signals.scale.unit)
        built_in = np.all((self._weights == BUILT_IN) | (self._weights == 0))
        facts = {"weights": "built in" if built_in else "learned from this log"}
        return facts | ({"usual half-life of taste": usual} if self.ledger.repeat_share else {})

    def _taste(self) -> Taste:
        if self._signals.taste is None:
            raise UnsupportedError("Finding similar items or users needs the signal taste.")
        return self._signals.taste
