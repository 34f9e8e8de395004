"""Fits and lists on a real scheduler and two worker processes, all on 127.0.0.1."""

import gc
import os
import signal
import socket
import threading
import time
from contextlib import closing, nullcontext
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from distributed import Client
from polars.testing import assert_frame_equal

import driftrec as dr
from driftrec.cli import main
from driftrec.cluster import connection, seats
from driftrec.cluster.hosted import Hosted
from driftrec.data.attributes import ID
from driftrec.data.log import EventLog
from driftrec.serving.service import Service
from tests.cluster.states import assert_same

MODELS = {
    "drift": {},
    "ctf-als": {"rank": 32, "iterations": 3},
    "upd-ctf": {"rank": 4, "iterations": 8},
    "eupd-ctf1": {"rank": 4, "iterations": 8},
    "eupd-ctf2": {"rank": 4, "iterations": 8},
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A log as Parquet that is partitioned by year, and its tables of attributes."""
    folder, log = tmp_path_factory.mktemp("log"), dr.simulate(9000, users=400)
    events = log.to_frame().with_columns(year=pl.col("time").dt.year())
    events.write_parquet(folder / "events", partition_by="year")
    log.user_attributes.table.rename({ID: "user"}).write_csv(folder / "users.csv")
    log.item_attributes.table.rename({ID: "item"}).write_csv(folder / "items.csv")
    return folder / "events", folder / "users.csv", folder / "items.csv"


@pytest.fixture(scope="module")
def local(files):
    return dr.Drift().fit(*files)


@pytest.fixture(scope="module")
def remote(files, cluster):
    return dr.Drift().fit(*files, cluster=cluster)


def seated(client):
    def events():
        kept = [seat.kept.model for seat in seats._seats.values() if seat.kept]
        return [int(m.ledger.history.activity(len(m.ledger.users)).sum()) for m in kept]

    return list(client.run(events).values())


@pytest.mark.parametrize("name", MODELS)
def test_the_clusters_model_is_the_local_one(name, files, cluster, tmp_path):
    here = dr.create(name, **MODELS[name]).fit(*files)
    there = dr.create(name, **MODELS[name]).fit(*files, cluster=cluster)
    assert there.describe() == here.describe()
    assert_frame_equal(there.recommend(), here.recommend())
    there.save(tmp_path / "model")
    assert len(list((tmp_path / "model").glob("users-*.shard"))) == 2
    assert_same(dr.load(tmp_path / "model")._whole_state(), here._whole_state())
    assert_frame_equal(dr.load(tmp_path / "model", cluster=cluster).recommend(), here.recommend())


def test_the_client_holds_no_event_and_each_worker_about_half(files, cluster, monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("a log was made in the client")

    gc.collect()
    before = seated(cluster)
    for made_or_unpickled in ("__init__", "__setstate__"):
        monkeypatch.setattr(EventLog, made_or_unpickled, refuse, raising=False)
    model = dr.CTFALS(rank=32, iterations=1).fit(*files, cluster=cluster)
    assert model.recommend()["user"].n_unique() == 400
    held = [(set(now) - set(old)).pop() for now, old in zip(seated(cluster), before, strict=True)]
    assert sum(held) == 9000 and held == pytest.approx([4500, 4500], rel=0.05)


def test_named_users_filters_and_newcomers_are_served_there(remote, local):
    asks = [
        {"users": ["u399", "nobody", 7, "u001", "u399"], "k": 3, "seen": "exclude"},
        {"users": "u200", "where": {"topic": "Topic 2"}, "at": "2025-03-01"},
        {"users": []},
        {"allow": ["i001", "i002", "i003"], "deny": "i002"},
        {"attributes": [{"user": "new", "segment": "B"}, {"user": "u002", "segment": "A"}]},
    ]
    for ask in asks:
        assert_frame_equal(remote.recommend(**ask), local.recommend(**ask))
    with pytest.raises(dr.InputError, match="seen is auto"):
        remote.recommend(seen="never")
    assert remote._remote, "an error must not cost the model"


def test_anything_else_brings_the_model_home_and_frees_the_workers(files, cluster, local):
    model = dr.Drift().fit(*files, cluster=cluster)
    before = sum(map(len, seated(cluster)))
    assert_frame_equal(model.explain("u007").reasons, local.explain("u007").reasons)
    model.update([{"user": "u007", "item": "i001", "time": "2025-01-02"}])
    assert model.describe()["events"] == 9001
    while sum(map(len, seated(cluster))) > before - 2:
        time.sleep(0.05)


def test_a_fitted_models_factors_come_home_too(files, cluster):
    here, there = (dr.UPDCTF(rank=2, iterations=3).fit(*files, cluster=c) for c in (None, cluster))
    assert there.convergence.values == here.convergence.values
    assert_same(there.factors._asdict(), here.factors._asdict())


def test_any_model_file_can_be_listed_there(files, cluster, tmp_path):
    model = dr.create("recent").fit(*files)
    model.forget("u003")
    model.save(tmp_path / "one")
    there = dr.load(tmp_path / "one", cluster=cluster)
    assert_frame_equal(there.recommend(), model.recommend())
    assert_frame_equal(there.recommend(["u400", "u001"]), model.recommend(["u400", "u001"]))
    there.save(tmp_path / "again")
    assert_same(dr.load(tmp_path / "again")._whole_state(), model._whole_state())


def test_a_frame_of_one_user_is_fitted_by_one_worker(cluster):
    frame = pl.DataFrame({"who": ["a"] * 3, "item": ["x", "y", "x"], "time": [1, 2, 3]})
    lists = (dr.Drift().fit(frame, cluster=c, user_col="who").recommend() for c in (None, cluster))
    assert_frame_equal(*lists)


def test_workers_that_are_threads_of_this_process_share_no_array(files, local):
    def build(executor, _):
        sent = np.zeros(3)
        arrived = executor.team.gather(sent)
        executor.team.gather(sent.fill(1))
        return None, arrived[1].tolist()

    options = {"n_workers": 2, "processes": False, "host": None, "dashboard_address": "127.0.0.1:0"}
    with Client(**options, worker_dashboard_address="127.0.0.1:0") as client:
        assert Hosted(client, build, lambda size: [None] * size).summary == [0, 0, 0]
        assert_frame_equal(dr.Drift().fit(*files, cluster=client).recommend(), local.recommend())


def test_the_commands_fit_list_update_and_serve_a_folder(
    files, cluster, local, tmp_path, monkeypatch
):
    def run(*words):
        with pytest.raises(SystemExit) as ending:
            main(list(map(str, words)))
        assert ending.value.code == 0

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("driftrec.cluster.connect", lambda *_: nullcontext(cluster))
    run("fit", files[0], "--users", files[1], "--items", files[2], "-o", "model", "--cluster", "it")
    run("recommend", "model", "--where", "topic=Topic 1", "-o", "lists.parquet", "--cluster", "it")
    assert_frame_equal(
        pl.read_parquet("lists.parquet"), local.recommend(where={"topic": "Topic 1"})
    )
    run("inspect", "model")
    with closing(Service(tmp_path / "state", tmp_path / "model")) as service:
        assert service.live.model.describe() == local.describe()
    run("update", "model", files[0])
    assert dr.load("model").describe()["events"] == 18_000


def test_a_folder_that_a_worker_does_not_see_is_refused(cluster, tmp_path, monkeypatch):
    connection.check_shared(cluster, tmp_path)
    monkeypatch.setattr(connection, "os", SimpleNamespace(path=SimpleNamespace(exists=str.isspace)))
    with pytest.raises(dr.ClusterError, match="does not see"):
        connection.check_shared(cluster, tmp_path)


def test_the_workers_notices_and_errors_reach_the_client(cluster, tmp_path, caplog, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"user": ["a", "b", None], "item": "x", "time": 1}).write_parquet("log.parquet")
    dr.Drift().fit("log.parquet", cluster=cluster)
    assert caplog.text.count("Set aside 1 of 3 rows") == 1
    with pytest.raises(dr.InputError, match=r"no file at .*missing\.parquet"):
        dr.Drift().fit("missing.parquet", cluster=cluster)
    with pytest.raises(dr.ModelFileError, match="not a driftrec model"):
        dr.load("log.parquet", cluster=cluster)


def test_what_a_cluster_cannot_do_is_refused(files, monkeypatch):
    with pytest.raises(dr.UnsupportedError, match="rt cannot be fitted on a cluster"):
        dr.RT().fit(*files, cluster="local")
    with pytest.raises(dr.InputError, match="either a cluster or a device"):
        dr.EUPDCTF().fit(*files, cluster="local", device="cpu")
    with pytest.raises(dr.InputError, match="an address"):
        dr.Drift().fit(*files, cluster=2)
    monkeypatch.setattr(connection, "_SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as unanswered, pytest.raises(dr.ClusterError, match="No Dask scheduler"):
        unanswered.bind(("127.0.0.1", 0))
        dr.Drift().fit(*files, cluster=f"tcp://127.0.0.1:{unanswered.getsockname()[1]}")


def test_a_port_that_is_no_schedulers_is_refused(files, monkeypatch):
    monkeypatch.setattr(connection, "_SECONDS_TO_CONNECT", 0.5)
    silent = socket.create_server(("127.0.0.1", 0))
    with silent, pytest.raises(dr.ClusterError, match="is no Dask scheduler"):
        dr.Drift().fit(*files, cluster=f"127.0.0.1:{silent.getsockname()[1]}")


def test_workers_of_another_release_are_refused(files, cluster, monkeypatch):
    monkeypatch.setattr(connection, "__version__", "9.9")
    with pytest.raises(dr.ClusterError, match=r"has driftrec 0.*Install 9\.9"):
        dr.Drift().fit(*files, cluster=cluster)


def test_a_killed_worker_changes_only_the_time(files, local, caplog, tmp_path):
    def stall(flag):
        """Makes the next fit on this worker stop for good in its third sweep."""
        from driftrec.tensor.als import CoupledALS

        sweep, calls = CoupledALS.sweep, []

        def stalling(*arguments):
            calls.append(1)
            if len(calls) == 3:
                flag.touch()
                time.sleep(600)
            sweep(*arguments)

        CoupledALS.sweep = stalling
        return os.getpid()

    def kill(pid):
        while not (tmp_path / "stalled").exists():
            time.sleep(0.02)
        os.kill(pid, signal.SIGKILL)

    with connection.local_cluster(2, 1) as started, started.get_client() as client:
        victim = sorted(client.nthreads())[1]
        pid = client.run(stall, tmp_path / "stalled", workers=[victim])[victim]
        threading.Thread(target=kill, args=(pid,), daemon=True).start()
        model = dr.Drift().fit(*files, cluster=client)
        assert caplog.text.count("A worker was lost") == 1
        assert_same(model._whole_state(), local._whole_state())

        # One that is lost after the fit takes its users with it, so they are fitted again.
        os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
        assert_frame_equal(model.recommend(), local.recommend())
    with pytest.raises(dr.ClusterError, match="Save a model before"):
        model.recommend()
