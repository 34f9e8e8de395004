"""The service under wrk on loopback, with `drift` on the Complete Journey log.

    python -m benchmarks.serving [--seconds 10] [--keep DIR] [--only prepare|lists|events|soak]

Users are drawn uniformly. Events are pairs of the log, drawn anew, with random ids and new times.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import driftrec as dr
from benchmarks import implicit_program
from benchmarks.common import data_path, hardware, print_table
from benchmarks.serving_process import Server

LOG = "complete-journey/transactions.parquet"
CONNECTIONS = 8
BATCH = 100

_LISTS = """
local requests = {}
function init(args)
  for user in io.lines(args[1]) do
    table.insert(requests, wrk.format("GET", wrk.path .. "?k=10&user=" .. user))
  end
end
function request() return requests[math.random(#requests)] end
"""
_EVENTS = """
local bodies, headers = nil, {["Content-Type"] = "application/json"}
function init(args) bodies = io.lines(args[1]) end
function request() return wrk.format("POST", nil, headers, bodies()) end
"""


class Shop:
    """The files of a run, and a source of events."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.model = folder, folder / "model.driftrec"
        log = dr.read_events(data_path(LOG))
        if not self.model.exists():
            implicit_program.fit(folder, log.to_frame())
            dr.Drift().fit(log).save(self.model)
        (folder / "users.txt").write_text("\n".join(log.users.texts))
        self._pairs, self._random = log.to_frame().select("user", "item"), np.random.default_rng(0)
        self._now = int(log.time.max()) // 10**6

    def batch(self) -> str:
        self._now += 1
        rows = self._pairs[self._random.integers(len(self._pairs), size=BATCH)]
        ids = pl.Series("id", [str(uuid.uuid4()) for _ in range(BATCH)])
        return f'{{"events":{rows.with_columns(ids, time=self._now).write_json()}}}'

    @contextmanager
    def server(self, *options: object) -> Iterator[Server]:
        with (
            tempfile.TemporaryDirectory(dir=self.folder) as state,
            Server.of(self.model, Path(state), "--events", data_path(LOG), *options) as server,
        ):
            _post(server, self.batch())
            yield server

    def wrk(self, url: str, seconds: int, script: str = "", lines: str = "users.txt") -> dict:
        (self.folder / "script.lua").write_text(script)
        command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}s", "--latency"]
        command += ["-s", "script.lua", url, "--", lines]
        said = subprocess.run(command, cwd=self.folder, capture_output=True, text=True).stdout
        assert "Requests/sec" in said and not re.search("Non-2xx|Socket errors", said), said
        figures = {"requests/s": float(re.search(r"Requests/sec: +(\S+)", said)[1])}
        for share, amount, unit in re.findall(r"^ +(50|99)% +([\d.]+)(us|ms|s)", said, re.M):
            figures[f"p{share}, ms"] = float(amount) * {"us": 1e-3, "ms": 1, "s": 1e3}[unit]
        return figures


def _post(server: Server, body: str) -> None:
    headers = {"content-type": "application/json"}
    server.client.post("/v1/events", content=body, headers=headers).raise_for_status()


@contextmanager
def repeating(job, per_second: float) -> Iterator[None]:
    stop, failures = threading.Event(), []

    def repeat() -> None:
        due = time.monotonic()
        try:
            while not stop.wait(max(0, due - time.monotonic())):
                job()
                due = max(due + 1 / per_second, time.monotonic() - 1)
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert not failures, failures


def lists(shop: Shop, seconds: int) -> None:
    rows = {}
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as implicit asks
    with (
        shop.server() as ours,
        Server("serve", shop.folder, module=implicit_program.__name__) as peer,
    ):
        url = f"{ours.url}/v1/recommendations"
        for warming in (url, f"{peer.url}/def"):
            shop.wrk(warming, 1, _LISTS)
        for route in ("def", "async"):
            rows[f"implicit, {route} route"] = shop.wrk(f"{peer.url}/{route}", seconds, _LISTS)
        best = max(row["requests/s"] for row in rows.values())
        rows["/healthz"] = shop.wrk(f"{ours.url}/healthz", seconds)
        rows["drift, no events"] = shop.wrk(url, seconds, _LISTS)
        with repeating(lambda: _post(ours, shop.batch()), 10):
            rows["drift, 1,000 events/s"] = shop.wrk(url, seconds, _LISTS)
            ours.client.post("/v1/refit")
            rows["drift, 1,000 events/s and a refit"] = shop.wrk(url, seconds, _LISTS)
    for row in rows.values():
        row["× implicit"] = row["requests/s"] / best
        row["× /healthz"] = row["requests/s"] / rows["/healthz"]["requests/s"]
    print_table(({"": name, **row} for name, row in rows.items()), "Lists")


def events(shop: Shop, seconds: int) -> None:
    rows = []
    for size, most in ((BATCH, 700), (1, 6000)):
        with (shop.folder / "bodies.txt").open("w") as bodies:
            for _ in range(seconds * most * size // BATCH):
                sent = json.loads(shop.batch())["events"]
                for first in range(0, BATCH, size):
                    print(json.dumps({"events": sent[first : first + size]}), file=bodies)
        with shop.server() as server:
            figures = shop.wrk(f"{server.url}/v1/events", seconds, _EVENTS, "bodies.txt")
            rate = size * figures["requests/s"]
            assert server.status()["events"] > 0.97 * rate * seconds, "some were duplicates"
            rows.append({"batch": size, "events/s": rate, **figures})
    print_table(rows, "Durable events")


def soak(shop: Shop, rounds: int = 10) -> None:
    """Each round has 12,000 events and 3,000 lists. There are snapshots, and a refit halfway."""
    users, rows = cycle((shop.folder / "users.txt").read_text().split()), []
    with shop.server("--snapshot-every", 20_000) as server:
        for done in range(1, rounds + 1):
            for _ in range(120):
                _post(server, shop.batch())
                for user in islice(users, 25):
                    server.client.get(f"/v1/recommendations?user={user}").raise_for_status()
            status, held = server.status(), psutil.Process(server.process.pid).memory_info().rss
            counts = {"events": status["events"], "refits": status["refits"]["completed"]}
            rows.append({**counts, "MiB": held / 2**20})
            if done == rounds // 2:
                server.client.post("/v1/refit?wait=true").raise_for_status()
    print_table(rows, "Resident memory")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the fitted models")
    parser.add_argument("--only", choices=["prepare", "lists", "events", "soak"])
    given = parser.parse_args()
    print(hardware())
    with tempfile.TemporaryDirectory() as scratch:
        shop = Shop((given.keep or Path(scratch)).resolve())
        for part in (lists, events):
            if given.only in (None, part.__name__):
                part(shop, given.seconds)
        if given.only == "soak":
            soak(shop)
