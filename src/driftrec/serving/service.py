"""The service without HTTP. Every change goes to the journal first, and then to the model."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl

from driftrec.errors import DriftrecError
from driftrec.progress import quiet
from driftrec.serving.beginning import LogReader, begin
from driftrec.serving.intake import Batch, Intake
from driftrec.serving.live import Live, Values, Wish
from driftrec.serving.refusals import Refusal, blaming
from driftrec.serving.state import archive
from driftrec.serving.state.entries import Event, Kind
from driftrec.serving.state.folder import Folder
from driftrec.serving.state.journal import Journal, view

NO_LOG = (
    "Refits are off, because the state has no training log and the journal alone would lose what "
    "the model learned from it. Start the server once with --events LOG."
)
_CATCH_UP_ROUNDS, _CLOSE_ENOUGH = 10, 5


class Service:
    """Hold `writing` to use the journal or to replace `live`. Lists never wait for it."""

    def __init__(self, state: Path, model: Path | None = None, log: LogReader | None = None):
        self.writing = threading.RLock()
        with ExitStack() as stack:
            self.folder = Folder(state)
            stack.callback(self.folder.close)
            self.journal = Journal(self.folder.path)
            stack.callback(self.journal.close)
            begin(self.folder, self.journal, model, log)
            self.folder.sweep(self.journal.catalogue)
            self.journal.scrub()  # a crash may have come between an erasure and this
            self.live = self._restored()
            self.erased_up_to = self.journal.backlog.erasure
            self._opened = stack.pop_all()

    def close(self) -> None:
        with self.writing:
            self._opened.close()

    def warm_up(self) -> None:
        """Load or compile the kernels now, on a spare model, so that no request waits for that."""
        spare = Live(self.folder.path / self.journal.catalogue.snapshot, 0)
        ledger, rating = spare.ledger, spare.scale.low if spare.scale else None
        if spare.learns:
            item = ledger.items.texts[0] if len(ledger.items) else "item"
            spare.model.update(spare.log([Event(None, "user", item, ledger.now, rating, None)]))
        spare.lists([*ledger.users.texts[:1], ""], Wish(seen="allow"))
        self.live.lists([""], Wish(seen="allow"))

    def accept(self, batches: Sequence[Batch]) -> list[dict[str, int] | Exception]:
        """Take several requests' events with one sync of the disk and one update of the model."""
        with self.writing:
            seen = self.journal.checksums([mark for batch in batches for mark in batch.marks])
            intake = Intake.of(self.live.ledger, seen)
            answers: list[dict[str, int] | Exception] = []
            for batch in batches:
                try:
                    counts = intake.take(batch)
                    answers.append({**counts, "events": self.journal.accepted + len(intake.events)})
                except Refusal as refusal:
                    answers.append(refusal)
            if intake.events:
                self._commit(Kind.EVENTS, intake.events, intake.ids)
            return answers

    def describe(self, side: str, name: str, values: Values) -> None:
        """Replace the attributes of a user or an item."""
        with self.writing:
            name = self.live.meant(side, name)
            self.live.attributes(side, [name], values)
            self._commit(Kind.ATTRIBUTES, [side, name, values])

    def erase(self, user: str) -> tuple[bool, int]:
        """Take a user out of every answer now, and out of every file with the next snapshot.

        Returns whether anything was known of them, and how many events.
        """
        with self.writing:
            # A model that learns only at refits may have events under a spelling that it lacks.
            spellings = dict.fromkeys([user, self.live.meant("user", user)])
            counts = [count for count in map(self._erase, spellings) if count is not None]
            return bool(counts), sum(counts)

    def ask_for_refit(self) -> int:
        """Returns the position up to which the refit will have the events."""
        with self.writing:
            if self.journal.catalogue.training is None:
                raise Refusal(409, NO_LOG)
            self._commit(Kind.REFIT, None)
            return self.journal.backlog.refit

    def catch_up(self, live: Live) -> None:
        """Bring another model close to the head of the journal, or to it if `writing` is held."""
        for _ in range(_CATCH_UP_ROUNDS):
            with self.writing:  # an entry that is being committed may yet be retracted
                head = self.journal.backlog.head
            seen = view(self.folder.path, live.position, head)
            with quiet():
                live.apply(seen.entries())
            if len(seen.rows) <= _CLOSE_ENOUGH:
                break

    def _erase(self, user: str) -> int | None:
        """The number of their events, or None if nothing is known of them."""
        events = pl.concat(archive.events(self.folder.path, training=True, user=user))
        if not len(events) and not self.live.ledger.knows("user", user):
            return None
        # Their ids stay marked, so that a late retry cannot bring an event back.
        marks = self.journal.catalogue.marks(events["id"].drop_nulls().to_list())
        entry = self.journal.append(Kind.ERASE, user, dict.fromkeys(marks))
        self.erased_up_to = entry.position
        self.live.apply([entry])
        return len(events)

    def _commit(self, kind: Kind, body: Any, ids: Mapping[int, int | None] | None = None) -> None:
        entry = self.journal.append(kind, body, ids)
        try:
            with blaming("events"):
                self.live.apply([entry])
        except Exception as error:
            # An entry that the model cannot take would also stop every restart.
            self.journal.retract(kind, entry.position, entry.position, ids or ())
            if not isinstance(error, DriftrecError):  # those come before the model changes
                self.live = self._restored()
            raise

    def _restored(self) -> Live:
        catalogue = self.journal.catalogue
        live = Live(self.folder.path / catalogue.snapshot, catalogue.position)
        self.catch_up(live)
        return live
