"""The endpoints that change the state, or say how it stands."""

import asyncio
import math
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import FastAPI, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from driftrec import __version__
from driftrec.serving.intake import checked
from driftrec.serving.keeper import Keeper
from driftrec.serving.refusals import Refusal
from driftrec.serving.service import NO_LOG, Service
from driftrec.serving.state import archive
from driftrec.serving.web import answers, schemas
from driftrec.serving.web.batcher import Batcher
from driftrec.serving.web.routing import as_json

_EVENTS_AT_ONCE = 1000  # lists wait while the model learns
_ERASURE_SECONDS = 8  # a client would take a longer wait for a failure
_LINES = "application/x-ndjson"
_LIMITS = {
    "body_bytes": schemas.MOST_BYTES,
    "events": schemas.MOST_EVENTS,
    "users": schemas.MOST_USERS,
    "k": schemas.MOST_K,
}


class Changing:
    def __init__(self, service: Service, keeper: Keeper) -> None:
        self._service, self._journal, self._keeper = service, service.journal, keeper
        self._batches = Batcher(service.accept, _EVENTS_AT_ONCE)

    def close(self) -> None:
        self._batches.close()

    def add_routes(self, app: FastAPI) -> None:
        def now_or_later(answer: type) -> dict[str, Any]:
            return {"response_model": answer, "responses": {202: {"model": answer}}}

        app.post("/v1/events", response_model=answers.Receipt)(self.add_events)
        lines: dict[int | str, Any] = {200: {"content": {_LINES: {}}}}
        app.get("/v1/events", response_class=Response, responses=lines)(self.export)
        app.get("/v1/status", response_model=answers.Status)(self.status)
        app.put("/v1/users/{user:id}")(self.describe_user)
        app.delete("/v1/users/{user:id}", **now_or_later(answers.Erasure))(self.erase)
        app.put("/v1/items/{item:id}")(self.describe_item)
        app.post("/v1/refit", **now_or_later(answers.Job))(self.refit)
        app.post("/v1/snapshot", **now_or_later(answers.Job))(self.snapshot)

    async def add_events(self, body: schemas.Events) -> Any:
        """Take a batch of events whole or not at all. They are on disk before the answer."""
        batch = checked(body.events, self._service.live, self._journal.catalogue)
        return await self._batches.submit(batch, len(body.events))

    def export(self, query: Annotated[schemas.Export, Query()]) -> Response:
        """The accepted events in order of arrival, as a log with one JSON object a line."""

        def lines() -> Iterator[str]:
            for part in archive.events(self._service.folder.path, query.training):
                yield from (rows.write_ndjson() for rows in part.iter_slices(10_000))

        return StreamingResponse(lines(), media_type=_LINES)

    def describe_user(self, user: str, body: schemas.Description) -> dict[str, str]:
        """Replace a user's attributes, by which a user without events is placed."""
        self._service.describe("user", user, body.attributes)
        return {"user": user}

    def describe_item(self, item: str, body: schemas.Description) -> dict[str, str]:
        """Replace an item's attributes, which give its label and are filtered on."""
        self._service.describe("item", item, body.attributes)
        return {"item": item}

    async def erase(self, user: str, query: Annotated[schemas.Erasing, Query()]) -> Response:
        """Erase a user: from every answer at once, and then from every file of the state."""
        known, events = await run_in_threadpool(self._service.erase, user)
        position = self._service.erased_up_to  # an earlier request for them may be under way
        answer = {"user": user, "known": known, "events": events, "remains": self._remains(known)}
        return await self._job("snapshot", position, answer, query.wait, _ERASURE_SECONDS)

    async def refit(self, query: Annotated[schemas.Waiting, Query()]) -> Response:
        """Fit the model anew on the training log and all accepted events, and swap it in."""
        position = await run_in_threadpool(self._service.ask_for_refit)
        return await self._job("refit", position, {"position": position}, query.wait)

    async def snapshot(self, query: Annotated[schemas.Waiting, Query()]) -> Response:
        """Fold the journal into a snapshot, so that a restart has nothing to replay."""
        position = await run_in_threadpool(self._keeper.ask_for_snapshot)
        return await self._job("snapshot", position, {"position": position}, query.wait)

    def status(self) -> Any:
        """The model, the number of events accepted so far, and the state of refits."""
        keeper = self._keeper
        with self._service.writing:
            live, accepted = self._service.live, self._journal.accepted
            catalogue, backlog = self._journal.catalogue, self._journal.backlog
            details = live.model.describe()
        enabled, last = catalogue.training is not None, catalogue.fitted_at
        return {
            "model": live.model.name,
            "events": accepted,
            "learns": "at once" if live.learns else "at the next refit" if enabled else "never",
            "abilities": live.abilities,
            "clock": catalogue.clock,
            "scale": live.scale and live.scale.values.tolist(),
            "details": details,
            "task": keeper.task,
            "refits": {
                "enabled": enabled,
                "reason": None if enabled else NO_LOG,
                "every_seconds": keeper.schedule.refit_seconds if enabled else None,
                "pending": backlog.refit > 0,
                "completed": catalogue.refits,
                "last": datetime.fromtimestamp(last, UTC) if catalogue.refits else None,
                "error": keeper.errors.get("refit"),
            },
            "journal": {
                "position": backlog.head,
                "snapshot_position": catalogue.position,
                "events_since_snapshot": backlog.events,
                "erasure_pending": keeper.settled < self._service.erased_up_to,
                "error": keeper.errors.get("snapshot"),
            },
            "limits": _LIMITS,
            "version": __version__,
        }

    async def _job(
        self,
        task: str,
        position: int,
        answer: dict[str, Any],
        wait: bool,
        seconds: float = math.inf,
    ) -> Response:
        """200 if the task has reached the position, or does so within the seconds. Or else 202."""
        keeper, deadline = self._keeper, time.monotonic() + seconds
        failures = keeper.failures[task]
        keeper.wake()

        def done() -> bool:
            return (keeper.refitted if task == "refit" else keeper.settled) >= position

        while wait and not (done() or keeper.stopping) and time.monotonic() < deadline:
            if keeper.failures[task] > failures:
                again = " It will be tried again." if task == "snapshot" else ""
                message = f"The {task} failed: {keeper.errors.get(task)}{again}"
                raise Refusal(507 if task == "snapshot" else 409, message)
            await asyncio.sleep(0.02)
        finished = done()
        return as_json({**answer, "done": finished}, 200 if finished else 202)

    def _remains(self, known: bool) -> str | None:
        if not known:
            return None
        refits = self._journal.catalogue.training is not None
        if "forget" in self._service.live.abilities:
            return "Their share in sums over all users" + (", until a refit." if refits else ".")
        until = "until the refit that now follows" if refits else "because refits are off"
        return f"What the model learned about them, without their id, {until}."
