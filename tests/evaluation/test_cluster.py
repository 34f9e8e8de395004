"""`evaluate` on a real scheduler and two worker processes."""

import logging
import os
import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftrec as dr
from driftrec.cluster.connection import local_cluster
from driftrec.errors import InputError, TooLargeError
from driftrec.evaluation import runs
from driftrec.evaluation.report import page
from driftrec.models.settings import Settings
from tests.models.toy import Flat, Toy


class MarkSettings(Settings):
    folder: str = ""


class Mortal(Flat):
    """Its first fit kills the worker."""

    name, settings_type = "mortal", MarkSettings

    def _fit(self, log, executor):
        try:
            Path(self.settings.folder, "died").touch(exist_ok=False)
        except FileExistsError:
            return
        os.kill(os.getpid(), signal.SIGKILL)


class Endless(Flat):
    name, settings_type = "endless", MarkSettings

    def _fit(self, log, executor):
        (mark := Path(self.settings.folder, "fitting")).touch()
        try:
            for _ in range(6000):
                executor.map(time.sleep, [0.01])
        finally:
            mark.unlink(missing_ok=True)


class Refusing(Flat):
    """Fails at every cut, and soonest at the last."""

    name = "refusing"

    def _fit(self, log, executor):
        time.sleep(0.3 * (log.time[-1] < log.clock.tick(FIRST_CUT)))
        raise TooLargeError("Too much.")


FIRST_CUT = "2024-06-01"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    events = dr.simulate(3000, 60, 80).to_frame().rename({"user": "who"})
    events = events.with_columns(
        time=pl.datetime(2024, 1, 1) + pl.duration(hours=2 * pl.row_index())
    )
    folder = tmp_path_factory.mktemp("log")
    pl.concat([events, events.clear(1).with_columns(who=pl.lit("a"))]).with_columns(
        part=pl.row_index() // 1000
    ).write_parquet(folder, partition_by="part")
    return folder


def assert_same(found, expected):
    assert (found.verdict, found.design) == (expected.verdict, expected.design)
    assert (found.shown, list(found.tables)) == (expected.shown, list(expected.tables))
    for name, table in expected.tables.items():
        untimed = pl.exclude("fit_s")
        assert_frame_equal(found[name].select(untimed), table.select(untimed), check_exact=True)


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_idle(cluster):
    return not any(cluster.run(lambda dask_worker: len(dask_worker.state.tasks)).values())


LISTS = {"models": [Toy, "popular"], "search": {"own": [-1.0]}, "sparsity": 0.5, "cuts": 2}
RATINGS = {"models": "item-mean", "search": {"seed": [1]}, "seed": 3}


@pytest.mark.parametrize(
    ("protocol", "options"),
    [("rolling", LISTS), ("periods", LISTS)]
    + [(p, RATINGS) for p in ("stream", "random", "ordered")],
)
def test_results_and_notices_are_the_local_ones(
    cluster, folder, protocol, options, caplog, monkeypatch
):
    options = options | {"protocol": protocol, "user_col": "who"}
    monkeypatch.chdir(folder.parent)
    with caplog.at_level(logging.WARNING, "driftrec"):
        expected = dr.evaluate(folder.name, **options)
        notices = [text for text in caplog.messages if text.startswith(("Reading", "Set aside"))]
        caplog.clear()
        monkeypatch.setattr("driftrec.data.reading.read_log", None)  # only workers may read
        found = dr.evaluate(folder.name, cluster=cluster, **options)
    assert_same(found, expected)
    assert caplog.messages[:2] == notices
    assert len(notices) == 2
    assert found.log is None
    assert found.inspection.facts["events"] == 3000


def test_a_log_in_memory_is_sent_once_and_described(cluster, folder, monkeypatch):
    judged = runs.Conductor.judged

    def after_a_sweep(self, *arguments, **options):
        found = judged(self, *arguments, **options)
        cluster.amm.run_once()  # as the scheduler does every two seconds
        time.sleep(0.1)
        return found

    def received(dask_worker):
        return [key for sent in dask_worker.transfer_incoming_log for key in sent["keys"]]

    monkeypatch.setattr(runs.Conductor, "judged", after_a_sweep)
    log = dr.read_events(folder, user_col="who")
    cluster.run(lambda dask_worker: dask_worker.transfer_incoming_log.clear())
    found = dr.evaluate(log, cluster=cluster, **LISTS)
    keys = [key for keys in cluster.run(received).values() for key in keys]
    assert sum("read" in key[0] for key in keys) == 1
    assert_same(found, dr.evaluate(log, **LISTS))
    assert "How fast" in page(found)
    until(lambda: is_idle(cluster))


def test_results_are_kept_by_the_client_for_either_kind_of_run(cluster, folder, tmp_path, fits):
    options = {"user_col": "who", "cuts": 2, "keep": tmp_path}
    first = dr.evaluate(folder, Toy, cluster=cluster, **options)
    assert len(list(tmp_path.iterdir())) == 2
    for where in (None, cluster):
        again = dr.evaluate(folder, Toy, cluster=where, **options)
        assert again["cuts"].equals(first["cuts"])  # with the seconds that the fits took
    assert not fits


def test_errors_arrive_as_themselves(cluster, folder):
    cuts = [FIRST_CUT, "2024-07-01", "2024-08-01"]
    with pytest.raises(TooLargeError, match=f"refusing, on the events before {FIRST_CUT}: Too"):
        dr.evaluate(folder, Refusing, cluster=cluster, user_col="who", cuts=cuts)
    with pytest.raises(InputError, match="no column that is clearly the user"):
        dr.evaluate(folder, Toy, cluster=cluster)
    with pytest.raises(InputError, match="cannot read standard input"):
        dr.evaluate("-", Toy, cluster=cluster)


def test_ctrl_c_stops_the_fits_and_keeps_those_that_ended(cluster, folder, tmp_path, monkeypatch):
    def interrupt(status):
        until((tmp_path / "fitting").exists)
        raise KeyboardInterrupt

    monkeypatch.setattr(runs, "progress", lambda *_: nullcontext(interrupt))
    models, keep = [Toy, Endless(folder=str(tmp_path))], tmp_path / "kept"
    with pytest.raises(KeyboardInterrupt):
        dr.evaluate(folder, models, cluster=cluster, user_col="who", cuts=1, keep=keep)
    until(lambda: is_idle(cluster))
    assert [file.name.partition("-")[0] for file in tmp_path.rglob("*") if file.is_file()] == [
        "toy"
    ]


def test_the_command_starts_a_cluster_of_its_own(folder):
    options = "--cluster local --model popular --user-col who --shares .5 --table sparsity"
    command = [sys.executable, "-m", "driftrec", "evaluate", folder, *options.split()]
    done = subprocess.run(command, capture_output=True, check=True)
    expected = dr.evaluate(folder, "popular", user_col="who", sparsity=0.5)["sparsity"]
    assert_frame_equal(pl.read_csv(done.stdout), expected)
    assert done.stderr.count(b"Set aside") == 1


def test_a_killed_worker_changes_only_the_time(folder, tmp_path):
    models = [Toy, Mortal(folder=str(tmp_path))]
    with local_cluster(2, 1) as started, started.get_client() as client:
        found = dr.evaluate(folder, models, cluster=client, user_col="who")
    assert (tmp_path / "died").exists()
    assert_same(found, dr.evaluate(folder, models, user_col="who"))
