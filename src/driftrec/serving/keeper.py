"""Runs snapshots, refits and the end of each erasure, one at a time and beside the requests.

What is to be done follows from the journal alone, so a restart takes up what a crash cut short.
"""

import ctypes
import os
import subprocess
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from driftrec.errors import DriftrecError
from driftrec.progress import logger, notice
from driftrec.serving import job
from driftrec.serving.live import Live, Wish
from driftrec.serving.service import Service
from driftrec.serving.state.entries import Catalogue, Kind
from driftrec.serving.state.journal import Backlog

_EVENTS_LIKE_AN_ENTRY = 25  # replaying an entry costs about as much as this many more events
_MOST_RESTARTS = 3  # or a stream of erasures would keep a refit from ever finishing
_GLANCE, _REST, _REST_AFTER_FAILURE = 0.02, 0.25, 30.0
_SECONDS_BETWEEN_TRIMS = 10


@dataclass(frozen=True)
class Schedule:
    snapshot_events: int = 500_000
    refit_seconds: float | None = 86_400


class Keeper:
    """Erasures up to the position `settled` have left the disk. `refitted` is the last refit's."""

    def __init__(self, service: Service, schedule: Schedule) -> None:
        self.schedule, self._service, self._journal = schedule, service, service.journal
        self.task: str | None = None
        self.settled = self.refitted = self._wanted = self._restarts = 0
        self.failures = {"snapshot": 0, "refit": 0}
        self.errors: dict[str, str] = {}
        self._asked_at, self.stopping, self._tidy = 0.0, False, False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name="keeper", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self.stopping = True
        self.wake()
        self._thread.join()

    def wake(self) -> None:
        self._wake.set()

    def ask_for_snapshot(self) -> int:
        """Returns the position that the snapshot will reach."""
        with self._service.writing:
            backlog = self._journal.backlog
            self._wanted = backlog.head if backlog.entries else self._journal.catalogue.position
        self.wake()
        return self._wanted

    def _run(self) -> None:
        trim_at = 0.0
        while not self.stopping:
            self._wake.clear()
            if time.monotonic() >= trim_at:
                _return_free_memory()
                trim_at = time.monotonic() + _SECONDS_BETWEEN_TRIMS
            try:
                rest = 0 if self._step() else _REST
            except Exception as error:  # the server goes on with what it has
                task, rest = self.task or "snapshot", _REST_AFTER_FAILURE
                self.errors[task] = str(error) or type(error).__name__
                self.failures[task] += 1
                logger.error(f"The {task} failed: {self.errors[task]}")
            self.task = None
            self._wake.wait(rest)

    def _step(self) -> bool:
        """Do what is most urgent. False if nothing is."""
        if not self._tidy:
            with self._service.writing:
                scrubbed = self._journal.scrub()
            if scrubbed:  # now a commit that failed cannot come back and name these files
                self._service.folder.sweep(self._journal.catalogue)
                self._tidy = True
        with self._service.writing:
            backlog, catalogue = self._journal.backlog, self._journal.catalogue
        if self._tidy:
            self.settled = catalogue.position
        if backlog.refit and not self._gives_way(backlog):
            self._refit(backlog.refit)
        elif backlog.erasure or self._snapshot_is_due(backlog, catalogue):
            self._snapshot(backlog)
        elif self._refit_is_due(catalogue):
            self._asked_at = time.time()
            self._service.ask_for_refit()
        else:
            return False
        return True

    def _gives_way(self, backlog: Backlog) -> bool:
        return bool(backlog.erasure) and self._restarts < _MOST_RESTARTS

    def _snapshot_is_due(self, backlog: Backlog, catalogue: Catalogue) -> bool:
        replay = max(backlog.events, backlog.entries * _EVENTS_LIKE_AN_ENTRY)
        return replay >= self.schedule.snapshot_events or self._wanted > catalogue.position

    def _refit_is_due(self, catalogue: Catalogue) -> bool:
        every, last = self.schedule.refit_seconds, max(catalogue.fitted_at, self._asked_at)
        news = catalogue.training is not None and self._journal.accepted > catalogue.fitted_events
        return news and every is not None and time.time() >= last + every

    def _snapshot(self, backlog: Backlog) -> None:
        self.task, service = "snapshot", self._service
        with service.folder.workplace() as work:
            if catalogue := self._made(work, backlog.head, refit=False):
                # A refit that gave way starts again. A model that cannot forget needs one.
                owed = backlog.erasure and "forget" not in service.live.abilities
                refit = bool(backlog.refit or owed) and catalogue.training is not None
                with service.writing:
                    self._journal.advance(catalogue, refit)
                self._restarts += bool(backlog.refit)
                self.errors.pop("snapshot", None)

    def _refit(self, position: int) -> None:
        self.task, service = "refit", self._service
        try:
            with service.folder.workplace() as work:
                catalogue = self._made(work, position, refit=True)
            if catalogue is None:
                return
            live = Live(service.folder.path / catalogue.snapshot, position)
            live.lists([""], Wish(seen="allow"))  # builds the indexes that a list needs
            service.catch_up(live)
            with service.writing:
                if self._gives_way(self._journal.backlog):
                    return
                service.catch_up(live)
                self._journal.advance(catalogue)
                service.live = live
        except Exception:
            self._restarts = 0
            with suppress(DriftrecError), service.writing:
                self._journal.retract(Kind.REFIT, 0, position)
            self.wake()
            raise
        self._restarts, self.refitted = 0, position
        self.errors.pop("refit", None)
        notice(f"A refit is in service, with {catalogue.events:,} accepted events.")

    def _made(self, work: Path, position: int, refit: bool) -> Catalogue | None:
        """Run a job, and move its files in. None if it had to be stopped."""
        folder = self._service.folder
        # A group of its own keeps Ctrl-C away from it, and the pipe ends it with this process.
        with subprocess.Popen(
            job.command(folder.path, work, position, refit),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"OPENBLAS_NUM_THREADS": "1", **os.environ},
            process_group=0,
        ) as process:
            while process.poll() is None:
                if self.stopping or (refit and self._gives_way(self._journal.backlog)):
                    process.kill()
                    process.wait()
                    return None
                time.sleep(_GLANCE)
            if process.returncode:
                said = process.communicate()[0].decode(errors="replace").strip()
                raise DriftrecError(said or f"Its process ended with {process.returncode}.")
        self._tidy = False
        catalogue = Catalogue.model_validate_json((work / job.RESULT).read_bytes())
        folder.install(work, catalogue)
        return catalogue


def _return_free_memory() -> None:
    """glibc keeps the pages of replaced models and outgrown arrays until it is asked for them."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
