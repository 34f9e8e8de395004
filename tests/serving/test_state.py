"""Snapshots, refits and erasures, and what the directory holds after each."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import driftrec as dr
from driftrec.errors import InputError
from driftrec.serving import job
from driftrec.serving.service import Service
from driftrec.serving.snapshots import next_snapshot
from driftrec.serving.state.folder import Folder
from driftrec.serving.state.journal import Journal
from driftrec.serving.web import changing
from tests.conformance.quick import SETTINGS
from tests.serving.calls import (
    event,
    expected,
    exported,
    frame,
    refused,
    send,
    served,
    status,
    until,
)


@pytest.fixture
def inline_jobs(monkeypatch):
    """Does a job's work in this process, which saves the start of another. Gives a list of hooks
    to run just after the work."""
    hooks = []
    monkeypatch.setattr(changing, "_ERASURE_SECONDS", 300)

    def command(state, work, position, refit):
        catalogue = next_snapshot(state, work, position, refit)
        (work / job.RESULT).write_text(catalogue.model_dump_json())
        return hooks.pop(0)() or ["true"] if hooks else ["true"]

    monkeypatch.setattr(job, "command", command)
    return hooks


def refitted(name, log, *events, without=None):
    whole = pl.concat([log.to_frame(), frame(*events)]).filter(pl.col("user") != str(without))
    users = log.user_attributes.without(str(without))
    return dr.create(name).fit(whole, users=users, items=log.item_attributes)


def holds(state, text):
    """The files of a state in which a text can be found, as it lies or once unpacked."""

    def content(path):
        packed = path.suffix == ".parquet"
        return pl.read_parquet(path).write_csv().encode() if packed else path.read_bytes()

    return [path.name for path in state.rglob("*") if text.encode() in content(path)]


def test_snapshots_follow_the_schedule_and_change_nothing(start, model_file, state, inline_jobs):
    client, model = start(snapshot_events=100), dr.load(model_file())
    for first in range(0, 800, 100):
        batch = [event(n) for n in range(first, first + 100)]
        send(client, *batch)
        model.update(frame(*batch))
        client.keeper.wake()
        until(lambda: not status(client)["journal"]["events_since_snapshot"])
    client = start()
    assert served(client) == expected(model)
    assert [row["id"] for row in exported(client)] == [f"e{n}" for n in range(800)]
    assert send(client, event(3)).json()["events"] == 800
    assert len([*state.glob("snapshot-*")]) == 1
    assert len([*state.glob("events-*")]) <= 3


@pytest.mark.parametrize("name", ["drift", "rt", "ctf-als"])
def test_a_refit_swaps_in_at_its_point_in_the_journal(name, start, log, inline_jobs):
    client = start(name, refits=True)
    early, late = [event(n) for n in range(30)], [event(n) for n in range(30, 40)]
    send(client, *early)
    inline_jobs.append(lambda: send(client, *late) and None)
    assert client.post("/v1/refit?wait=true").json() == {"position": 2, "done": True}
    model = refitted(name, log, *early)
    lists = expected(model.update(frame(*late)) if "update" in model.abilities() else model)
    assert (served(client), status(client)["refits"]["completed"]) == (lists, 1)
    client = start(name)
    assert (served(client), status(client)["events"]) == (lists, 40)


def test_refits_follow_the_schedule_once_there_are_events(start, inline_jobs):
    client = start("popular", refits=True, refit_seconds=0)
    assert not status(client)["journal"]["position"]
    send(client, event())
    until(lambda: status(client)["refits"]["completed"] == 1 and not client.keeper.task)
    assert status(client)["journal"]["position"] == 2


def test_without_the_training_log_refits_are_off(start):
    client = start()
    assert not status(client)["refits"]["enabled"]
    assert "--events" in status(client)["refits"]["reason"]
    assert refused(client.post("/v1/refit")) == (409, None)


def test_a_failed_refit_leaves_the_model_in_service(start, inline_jobs):
    client = start(refits=True)
    lists = served(client)
    inline_jobs.append(lambda: ["sh", "-c", "echo No memory.; exit 1"])
    assert "No memory." in client.post("/v1/refit?wait=true").json()["error"]
    refits = status(client)["refits"]
    assert (refits["error"], refits["pending"], served(client)) == ("No memory.", False, lists)
    assert client.post("/v1/refit?wait=true").json()["done"]


def test_a_crash_at_any_step_of_a_job_leaves_a_whole_state(start, state, monkeypatch, inline_jobs):
    client, copies = start(refits=True), []

    def copying(kind, name):
        step = getattr(kind, name)

        def copy_then_step(*arguments):
            copies.append(shutil.copytree(state, state.with_name(f"crash{len(copies)}")))
            return step(*arguments)

        monkeypatch.setattr(kind, name, copy_then_step)

    send(client, *(event(n) for n in range(30)))
    until(lambda: client.keeper._tidy)
    steps = [(Folder, "install"), (Journal, "advance"), (Journal, "scrub"), (Folder, "sweep")]
    for step in steps:
        copying(*step)
    client.delete("/v1/users/u02")
    lists, events, crashes = served(client), exported(client, training=True), copies.copy()
    assert len(crashes) == len(steps)
    for crash in crashes:
        client = start(folder=crash)
        until(lambda: not status(client)["journal"]["erasure_pending"])  # noqa: B023
        assert (served(client), exported(client, training=True)) == (lists, events)
        assert not holds(crash, '"u02"') + holds(crash, ",u02,")


@pytest.mark.parametrize("name", ["drift", "rt", "ctf-als"])
def test_an_erased_user_is_in_no_file(name, start, log, state, tmp_path, inline_jobs):
    secret = "someone-who-left"
    rename = {"u01": secret}
    users = log.user_attributes.table.with_columns(pl.first().replace(rename))
    users, events = type(log.user_attributes)(users), log.to_frame()
    log = dr.read_events(events.with_columns(pl.col("user").replace(rename)), users=users)
    path = tmp_path / "model.driftrec"
    dr.create(name).fit(log).save(path)
    original, client = path.read_bytes(), start(path, refits=log)

    theirs = [event(n, id=f"{secret}-{n}", user=secret) for n in range(60)]
    others = [event(n, user="u02") for n in range(60)]
    for number, pair in enumerate(zip(theirs, others, strict=True)):
        send(client, *pair)
        if number == 30:
            client.post("/v1/snapshot?wait=true")
    assert len(holds(state, secret)) >= 4
    answer = client.delete(f"/v1/users/{secret}").json()
    assert (answer["done"], answer["events"]) == (True, 60 + len(events.filter(user="u01")))
    until(lambda: not status(client)["refits"]["pending"] and not client.keeper.task)
    until(lambda: client.keeper._tidy)
    assert not holds(state, secret)
    assert path.read_bytes() == original

    assert send(client, *theirs).json()["accepted"] == 0  # a late retry
    assert len(exported(client)) == 60
    if name != "ctf-als":  # which cannot forget, and so has been refitted unasked
        client.post("/v1/refit?wait=true")
    assert served(client) == expected(refitted(name, log, *others, without=secret))
    assert not client.delete(f"/v1/users/{secret}").json()["known"]


@pytest.mark.parametrize("name", ["drift", "ctf-als", "eupd-ctf1"])
def test_values_that_only_an_erased_user_had_are_in_no_file(
    name, start, log, state, tmp_path, inline_jobs
):
    users = {
        "user": ["u01", "u02", "u03"],
        "city": ["Rarehamlet", "London", "London"],
        "email": ["ann@example.org", None, None],
        "likes": [["falconry", "tea"], ["tea"], None],
    }
    dr.create(name, **SETTINGS[name]).fit(log, users).save(path := tmp_path / "model.driftrec")
    client = start(path)
    placed = served(client, ["new"], attributes={"city": "London"})
    client.put("/v1/users/u01", json={"attributes": {"city": "Otherhamlet"}})
    assert client.delete("/v1/users/u01").json()["done"]
    for secret in ("hamlet", "ann@example.org", "falconry"):
        assert not holds(state, secret)
    assert served(start(path), ["new"], attributes={"city": "London"}) == placed


def test_an_id_may_be_spelled_as_the_log_spells_it(start, log, tmp_path, inline_jobs):
    floats = pl.col("user", "item").str.slice(1).cast(pl.Float64).cast(pl.String)
    log = dr.read_events(log.to_frame().with_columns(floats))
    dr.Drift(cuts=0).fit(log).save(path := tmp_path / "model.driftrec")
    client, sent = start(path, refits=log), event(user="7.0", item="3.0")
    assert [send(client, sent).json()["accepted"] for _ in range(2)] == [1, 0]
    assert [(row["user"], row["item"]) for row in exported(client)] == [("7", "3")]
    client = start(path)
    assert [row[1::2] for row in served(client, ["7.0"], seen="allow", allow=["3.0"])] == [
        ("3", False)
    ]
    assert client.get("/v1/history?user=7.0").json()["periods"]
    assert client.delete("/v1/users/7.0").json()["known"]
    assert "7" not in {row["user"] for row in exported(client, training=True)}


def test_an_erasure_restarts_a_refit_in_flight(start, log, inline_jobs):
    client = start(refits=True)
    send(client, event(1))
    inline_jobs.append(lambda: client.delete("/v1/users/u01?wait=false") and ["sleep", "300"])
    assert client.post("/v1/refit?wait=true").json()["done"]
    assert status(client)["refits"]["completed"] == 1
    assert served(client) == expected(refitted("drift", log, event(1), without="u01"))


def test_events_after_an_erasure_are_kept_and_a_later_import_leaves_the_user_out(
    start, inline_jobs
):
    client = start()
    client.keeper.close()
    send(client, event(1, user="u01"))
    client.delete("/v1/users/u01?wait=false")
    send(client, event(2, user="u01"))
    assert [row["id"] for row in exported(client)] == ["e2"]
    client = start(refits=True)
    client.post("/v1/snapshot?wait=true")
    assert [r["id"] for r in exported(client, training=True) if r["user"] == "u01"] == ["e2"]


def test_the_log_is_imported_once_and_must_be_whole(start, log):
    with pytest.raises(InputError, match="lacks 500 events"):
        start(refits=log.take(slice(500, None)))
    start(refits=True)
    assert len(exported(start(refits=replace(log, time=log.time + 1)), training=True)) == len(log)


def test_a_state_has_one_server_and_one_model(start, state, model_file, log, tmp_path):
    send(start(), event())
    with pytest.raises(InputError, match="Another server"):
        Service(state, model_file())
    dr.Drift(seed=1).fit(log).save(tmp_path / "other.driftrec")
    with pytest.raises(InputError, match="another model"):
        start(tmp_path / "other.driftrec")
    assert status(start(None))["events"] == 1


def test_a_later_damaged_or_foreign_state_is_refused_and_left_alone(start, state, tmp_path):
    start()
    with pytest.raises(InputError, match="give the MODEL"):
        start(None, folder=tmp_path / "empty")
    journal = state / "journal.sqlite"
    with closing(sqlite3.connect(journal)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="Upgrade driftrec"):
        start()
    journal.write_text("not a database" * 100)
    with pytest.raises(InputError, match="Cannot open"):
        start()
    journal.unlink()
    with pytest.raises(InputError, match="has lost its"):
        start()
    assert len([*state.glob("snapshot-*")]) == 1


def test_only_its_owner_can_read_a_state(start, state):
    send(start(refits=True), event())
    assert not any(path.stat().st_mode & 0o077 for path in (state, *state.iterdir()))


def test_a_state_of_format_1_still_opens(start, state, inline_jobs):
    """The files are frozen. They hold a training log, a segment, and each kind of entry."""
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), state)
    client = start(None)
    until(lambda: status(client)["refits"]["completed"])
    assert (status(client)["model"], status(client)["events"]) == ("item-mean", 4)
    assert [row["id"] for row in exported(client)] == ["e1", "e3", "e4"]
    assert send(client, event(1), event(2), event(4)).json()["duplicates"] == 3
    assert refused(send(client, event(1, rating=2))) == (409, "events[0].id")
    assert client.get("/v1/items?search=tea").json()["items"] == [{"item": "i02", "label": "Tea"}]
