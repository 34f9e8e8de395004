"""The service on loopback: its start, and each endpoint, one request at a time."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from itertools import count, cycle
from tempfile import TemporaryDirectory

from benchmarks.common import peak_memory
from benchmarks.serving_process import Server
from benchmarks.suite.commands import driftrec, implicit_program
from benchmarks.suite.samples import BATCH, NEWCOMER, TOPIC, Sample
from benchmarks.suite.timing import Job, single

_LIST = "GET /v1/recommendations"


class Start(ExitStack):
    """Calling it starts a server and waits for its first answer. The last one stays up."""

    def __init__(self, server: Callable[[], Server], first: str) -> None:
        super().__init__()
        self._server, self._first = server, first

    def __call__(self) -> None:
        server = self.enter_context(self._server())
        # httpx would take longer than most answers do.
        self._connection = HTTPConnection(server.url.removeprefix("http://"))
        self.enter_context(closing(self._connection))
        self.ask(self._first)
        self.pid, self.peak = server.process.pid, peak_memory(server.process.pid)

    def ask(self, request: str, body: object = None) -> None:
        sent = None if body is None else json.dumps(body).encode()
        self._connection.request(*request.split(), sent, {"content-type": "application/json"})
        response = self._connection.getresponse()
        answer = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{request}: {response.status} {answer.decode()}")

    def each(
        self, request: str, ids: list[str], query: str = "", body: object = None, note: str = ""
    ) -> Job:
        """A job that sends this request, with each id in turn for its `{}`."""
        name = request.replace("{}", "ID") + (note and f", {note}")
        return single(
            name, lambda one: self.ask((request + query).format(one), body), ids, pid=self.pid
        )


def ours(sample: Sample) -> Iterator[Job]:
    with TemporaryDirectory(dir=sample.folder) as state:
        log = ("--events", sample / "log.csv")
        with Start(lambda: Server.of(sample / "drift", state, *log), "GET /healthz") as server:
            yield Job("serve, a first start that imports the log", server, once=True)
            yield from _asking(server, sample)
            yield from _changing(server, sample)
        with Start(lambda: Server.of(sample / "drift", state), "GET /healthz") as server:
            yield Job("serve, a restart", server, once=True)
        yield Job("export, with the log", driftrec("export", state, "--training"))
    with (
        TemporaryDirectory(dir=sample.folder) as state,
        Start(lambda: Server.of(sample / "rt", state), "GET /healthz") as server,
    ):
        server()
        body = {"pairs": next(_events(sample, BATCH))}
        yield server.each("POST /v1/predictions", [""], body=body, note=f"{BATCH} pairs")


def _asking(server: Start, sample: Sample) -> Iterator[Job]:
    users, items = sample.users, sample.items
    for request in ("GET /healthz", "GET /metrics", "GET /v1/status"):
        yield server.each(request, [""])
    yield server.each(_LIST, users, "?user={}")
    filters = f"&seen=exclude&where=topic={TOPIC.replace(' ', '+')}"
    yield server.each(_LIST, users, "?user={}" + filters, note="filtered")
    yield server.each(_LIST, ["stranger"], "?user={}", note="a stranger")
    for note, body in {
        f"{BATCH} users": {"users": users[:BATCH]},
        "from attributes": {"users": ["new"], "attributes": NEWCOMER},
    }.items():
        yield server.each("POST /v1/recommendations", [""], body=body, note=note)
    yield server.each("GET /v1/explanations", users, "?user={}")
    yield server.each("GET /v1/similar", items, "?item={}")
    yield server.each("GET /v1/history", users, "?user={}")
    yield server.each("GET /v1/users", users, "?search={}")
    yield server.each("GET /v1/items", items, "?search={}")


def _changing(server: Start, sample: Sample) -> Iterator[Job]:
    numbers, pid = count(), server.pid

    def send(events: list[dict[str, str]]) -> None:
        named = [{"id": str(next(numbers)), **event} for event in events]
        server.ask("POST /v1/events", {"events": named})

    for size in (1, BATCH):
        yield single(f"POST /v1/events, {size} at a time", send, _events(sample, size), pid=pid)
    yield server.each("PUT /v1/users/{}", sample.users, body={"attributes": NEWCOMER})
    yield server.each("PUT /v1/items/{}", sample.items, body={"attributes": {"topic": TOPIC}})
    for request, query in {
        "GET /v1/events": "?training=true",
        "POST /v1/snapshot": "?wait=true",
        "DELETE /v1/users/ID": "",
        "POST /v1/refit": "?wait=true",
    }.items():
        sent = request.replace("ID", sample.users[0]) + query
        yield Job(request + query, lambda sent=sent: server.ask(sent), pid=pid, once=True)


def _events(sample: Sample, size: int) -> Iterator[list[dict[str, str]]]:
    users, items = cycle(sample.users), cycle(sample.items[1:])  # so that pairs seldom recur
    for _ in range(10_000 // size):
        yield [{"user": next(users), "item": next(items)} for _ in range(size)]


def implicit(sample: Sample) -> Iterator[Job]:
    if not (sample / "als.npz").exists():
        implicit_program("fit", sample, sample / "log.csv")()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as implicit asks

    def started() -> Server:
        return Server("serve", sample.folder, module="benchmarks.implicit_program")

    with Start(started, f"GET /async?user={sample.users[0]}") as server:
        yield Job("serve, a restart", server, once=True)
        yield single(
            _LIST, lambda user: server.ask(f"GET /async?user={user}"), sample.users, pid=server.pid
        )
