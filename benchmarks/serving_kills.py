"""Kills a busy server again and again, and compares it with a model that was never interrupted.

    python -m benchmarks.serving_kills [KILLS]

One client sends events, refits and erasures while another asks for lists. After each restart, the
service must hold exactly the events sent, and give exactly the lists of the library.
"""

import json
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import count, islice
from pathlib import Path

import httpx
import polars as pl

import driftrec as dr
from benchmarks.common import print_table
from benchmarks.serving_process import Server
from driftrec.progress import quiet

_PAUSE = 0.02


class Uninterrupted:
    """Makes up the next step, and takes each step with the library."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.random, self.numbers = random.Random(seed), count()
        self.training = dr.simulate(5000, ratings=False).to_frame()
        self.model = dr.Drift().fit(self.training)
        self.model.save(folder / "model.driftrec")
        self.training.write_parquet(folder / "log.parquet")
        self.users = [*self.training["user"].unique().sort(), *(f"new{n}" for n in range(20))]
        self.items = self.training["item"].unique().sort().to_list()
        self.now, self.accepted, self.events = int(self.training["time"].max().timestamp()), 0, []

    def batch(self) -> list[dict]:
        self.now += 60
        choose = self.random.choice
        numbers = islice(self.numbers, self.random.randint(1, 40))
        return [
            {
                "id": f"e{n}",
                "user": choose(self.users),
                "item": choose(self.items),
                "time": self.now,
            }
            for n in numbers
        ]

    def take(self, kind: str, body: object) -> None:
        if kind == "events":
            self.model.update(_frame(body))
            self.events += body
            self.accepted += len(body)
        elif kind == "refit":
            self.model = dr.Drift().fit(pl.concat([self.training, _frame(self.events)]))
        else:
            self.model.forget(body)
            self.training = self.training.filter(pl.col("user") != body)
            self.events = [event for event in self.events if event["user"] != body]


def _frame(events: list[dict]) -> pl.DataFrame:
    frame = pl.DataFrame(events, {"user": pl.String, "item": pl.String, "time": pl.Int64})
    return frame.with_columns((pl.col("time") * 10**6).cast(pl.Datetime("us", "UTC")))


def _send(server: Server, kind: str, body: object) -> None:
    if kind == "events":
        answer = server.client.post("/v1/events", json={"events": body})
        assert answer.json()["accepted"] in (0, len(body)), "a batch was taken in part"
    elif kind == "refit":
        answer = server.client.post("/v1/refit")
    else:
        answer = server.client.delete(f"/v1/users/{body}", params={"wait": False})
    answer.raise_for_status()


def _steps(reference: Uninterrupted, task: str):
    """Events without end, and among the first of them the step that sets off this task."""
    for _ in range(reference.random.randint(1, 10)):
        yield "events", (batch := reference.batch())
    if task == "refit":
        yield task, None
    elif task == "erasure":
        yield task, batch[0]["user"]
    while True:
        yield "events", reference.batch()


def _load_and_kill(server: Server, reference: Uninterrupted, task: str, seconds: float):
    """Returns what the server was doing, the steps it answered, and the one it did not."""
    doing, failed, deadline = [None], [], time.monotonic() + seconds

    def read_then_kill() -> None:
        try:
            while time.monotonic() < deadline:
                asked = {"user": random.choice(reference.users)}
                server.client.get("/v1/recommendations", params=asked).raise_for_status()
                doing[0] = server.status()["task"]
                time.sleep(_PAUSE * random.random())
        except httpx.HTTPError as error:
            failed.append(error)
        server.process.kill()

    killer, answered = threading.Thread(target=read_then_kill), []
    killer.start()
    with suppress(httpx.TransportError):
        for step in _steps(reference, task):
            _send(server, *step)
            answered.append(step)
            time.sleep(_PAUSE * random.random())
    killer.join()
    assert not failed, failed
    return doing[0], answered, step


def survive(kills: int, longest: float, seed: int = 0) -> dict[str, int]:
    """Raises AssertionError on the first difference. Returns what the kills interrupted.

    A server is under load for up to `longest` times its start-up, which a job takes about once.
    """
    counts, unanswered, start_up = Counter(), None, 5.0
    with tempfile.TemporaryDirectory() as name, quiet():
        folder = Path(name)
        reference = Uninterrupted(folder, seed)
        options = ("--events", folder / "log.parquet", "--snapshot-every", 1000)
        for turn in range(kills + 1):
            began = time.monotonic()
            with Server.of(folder / "model.driftrec", folder / "state", *options) as server:
                start_up = min(start_up, time.monotonic() - began)
                if unanswered:
                    held = server.status()["events"] - reference.accepted
                    assert held in (0, len(unanswered[1]) if unanswered[0] == "events" else 0)
                    counts["stored but not answered"] += held > 0
                    _send(server, *unanswered)
                    reference.take(*unanswered)
                    _compare(server, reference)
                    print(f"Whole after kill {turn}: {dict(counts)}", file=sys.stderr)
                if turn < kills:
                    task = ("refit", "snapshot", "erasure")[turn % 3]
                    seconds = start_up * reference.random.uniform(0.05, longest)
                    doing, answered, unanswered = _load_and_kill(server, reference, task, seconds)
                    counts[f"killed during a {doing}" if doing else "killed between jobs"] += 1
                    for step in answered:
                        reference.take(*step)
    return {"kills": kills, "events": reference.accepted, **counts}


def _compare(server: Server, reference: Uninterrupted) -> None:
    while (status := server.status())["refits"]["pending"] or status["journal"]["erasure_pending"]:
        time.sleep(0.05)
    assert status["events"] == reference.accepted, "events were lost or doubled"
    held = [json.loads(line)["id"] for line in server.client.get("/v1/events").iter_lines()]
    assert held == [event["id"] for event in reference.events], "the journal holds other events"
    lists = server.client.post("/v1/recommendations", json={"users": reference.users}).json()
    served = [(one["user"], *item.values()) for one in lists["lists"] for item in one["items"]]
    expected = reference.model.recommend(reference.users).select("user", "item", "score").rows()
    assert served == expected, "the lists differ"


if __name__ == "__main__":
    found = survive(int(sys.argv[1]) if sys.argv[1:] else 50, longest=2)
    print_table([found], "No event was lost or doubled, and every list was the same.")
