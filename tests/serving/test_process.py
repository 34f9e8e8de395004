"""The command, as a process with a socket on loopback."""

import os
import resource
import signal
import socket
import subprocess
import sys

import polars as pl
import psutil
import pytest

import driftrec as dr
from benchmarks.serving_kills import survive
from benchmarks.serving_process import Server
from driftrec.cli import main, serve
from tests.serving.calls import event, frame, refused, send, served, until


def test_kills_lose_nothing_and_change_no_list():
    assert survive(kills=3, longest=0.8)["events"] > 0


def test_a_job_dies_with_its_server_and_a_file_limit_is_a_507(model_file, state, monkeypatch):
    # Under the limit, Python would cache truncated bytecode, which breaks every later import.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    with Server.of(model_file("item-mean"), state) as server:
        client, process = server.client, psutil.Process(server.process.pid)
        send(client, event(0))
        if hasattr(process, "rlimit"):
            lists, usual = served(client), process.rlimit(resource.RLIMIT_FSIZE)
            process.rlimit(resource.RLIMIT_FSIZE, (4096, usual[1]))
            assert refused(send(client, *map(event, range(1, 500)))) == (507, None)
            assert (server.status()["events"], served(client)) == (1, lists)
            process.rlimit(resource.RLIMIT_FSIZE, usual)
        assert send(client, *map(event, range(500))).json()["events"] == 500
        client.post("/v1/snapshot")
        until(process.children)
        (job,) = process.children()
        process.kill()
        until(lambda: not job.is_running() or job.status() == psutil.STATUS_ZOMBIE)
        assert not [*state.glob("work-*/*")]


def test_it_stops_cleanly_and_schemathesis_finds_no_server_error(model_file, log, state, tmp_path):
    pytest.importorskip("schemathesis")
    log.to_frame().write_csv(tmp_path / "log.csv")
    with Server.of(model_file(), state, "--events", tmp_path / "log.csv") as server:
        checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
        command = [sys.executable, "-c", "from schemathesis.cli import schemathesis as s; s()"]
        command += ["run", f"{server.url}/openapi.json", "--checks", checks, "--seed", "1"]
        command += ["--phases", "fuzzing", "-n", os.environ.get("DRIFTREC_FUZZ", "8")]
        command += ["--exclude-path-regex", "refit|snapshot"]  # each would start a process
        command += ["--request-timeout", "300"]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait() == 0
        assert "Traceback" not in server.output
    assert not (state / "journal.sqlite-wal").exists()


def failure(capsys, *arguments):
    with pytest.raises(SystemExit, match="2"):
        main(list(map(str, arguments)))
    return capsys.readouterr().err


def test_start_up_refuses_before_it_makes_a_state(model_file, state, capsys, monkeypatch):
    monkeypatch.delenv("DRIFTREC_TOKEN", raising=False)
    command = ("serve", model_file(), "--state", state)
    assert "needs a bearer token" in failure(capsys, *command, "--host", "0.0.0.0")
    assert "--refit-every" in failure(capsys, *command, "--refit-every", "daily")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in failure(capsys, *command, "--port", taken.getsockname()[1])
    monkeypatch.setattr(serve, "find_spec", lambda name: None)
    assert 'pip install ".[serve]"' in failure(capsys, *command)
    assert not state.exists()


def test_an_export_reads_back_as_the_log(start, state, log, tmp_path, capsys):
    client, events = start(refits=True), [event(n) for n in range(5)]
    send(client, *events)
    (tmp_path / "http.jsonl").write_bytes(client.get("/v1/events?training=true").content)
    with pytest.raises(SystemExit, match="0"):
        main(["export", str(state), "--training", "-o", str(tmp_path / "command.csv")])
    for name in ("http.jsonl", "command.csv"):
        read = dr.read_events(tmp_path / name).to_frame()
        assert read.equals(pl.concat([log.to_frame(), frame(*events)]))
    assert "not a state directory" in failure(capsys, "export", tmp_path)
