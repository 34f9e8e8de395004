"""Model files, read in this process and in another."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest

import driftrec as dr
from tests.conformance import logs
from tests.conformance.subject import assert_same, everything, held, needs

ELSEWHERE = """
import sys, traceback
from pathlib import Path
import driftrec as dr

for path in Path(sys.argv[1]).glob("*/model"):
    try:
        model, folder = dr.load(path), path.parent
        model.recommend(k=1000, seen="allow").write_ipc(folder / "loaded")
        if "update" in model.abilities():
            model.update(folder / "later.parquet")
            model.recommend(k=1000, seen="allow").write_ipc(folder / "updated")
    except Exception:
        (path.parent / "error").write_text(traceback.format_exc())
"""


@pytest.fixture(scope="module")
def elsewhere(subjects, tmp_path_factory):
    """The lists that one new process got from every model's file."""
    root = tmp_path_factory.mktemp("saved")
    for subject in subjects:
        (root / subject.name).mkdir()
        with suppress(Exception):  # that model's own cases show the error
            subject.shop().save(root / subject.name / "model")
            subject.log(logs.shop_later()).write_parquet(root / subject.name / "later.parquet")
    subprocess.run([sys.executable, "-c", ELSEWHERE, root], check=True)

    def lists(subject, stage):
        error = root / subject.name / "error"
        assert not error.exists(), error.read_text()
        return pl.read_ipc(root / subject.name / stage)

    return lists


def test_a_new_process_gives_identical_scores(subject, elsewhere):
    assert_same(everything(subject.shop()), elsewhere(subject, "loaded"))


@needs("update")
def test_a_new_process_goes_on_updating_identically(subject, elsewhere):
    updated = subject.fit_shop().update(subject.log(logs.shop_later()))
    assert_same(everything(updated), elsewhere(subject, "updated"))


def test_a_loaded_model_holds_and_says_the_same(subject, tmp_path):
    subject.shop().save(tmp_path / "model")
    loaded = dr.load(tmp_path / "model")
    assert type(loaded) is type(subject.shop())
    assert held(loaded) == held(subject.shop())
    assert loaded.describe() == subject.shop().describe()


def test_a_truncated_or_foreign_file_is_a_clear_error(subject, tmp_path):
    subject.shop().save(path := tmp_path / "model")
    whole = path.read_bytes()
    for content in (whole[:-1], whole[: len(whole) // 2], b"", b"user,item,time\n"):
        path.write_bytes(content)
        with pytest.raises(dr.ModelFileError, match="not a driftrec model file"):
            dr.load(path)


def test_a_failed_save_leaves_the_old_file_whole(subject, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_bytes(b"the old model")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(dr.DriftrecError, match="No space"):
        subject.shop().save(tmp_path / "model")
    assert list(map(Path.read_bytes, tmp_path.iterdir())) == [b"the old model"]
