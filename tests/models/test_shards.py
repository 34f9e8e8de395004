"""A model's folder of shards, on one machine."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftrec as dr
from driftrec.models import remote, shards
from tests.teams import together

LOG = dr.simulate(3000)


@pytest.fixture(scope="module")
def parts():
    def member(executor):
        share = remote._slices(LOG, 3)[executor.team.member]
        return remote._fit(dr.Drift, dr.Drift().settings, executor, share)[0]

    return together(3, member)


def save(parts, path):
    with shards.replacing_folder(path) as folder:
        remote._write_shared(folder, [remote._write_shard(folder, p) for p in parts], parts[0])


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize("size", [1, 2, 3])
def test_fewer_members_than_shards_take_several_each(parts, tmp_path, size):
    save(parts, tmp_path / "model")
    whole = dr.Drift().fit(LOG).recommend()
    loaded = together(size, lambda executor: remote._load(executor, tmp_path / "model")[0])
    lists = [part.model.recommend() for part in loaded]
    assert_frame_equal(pl.concat(lists), whole)


def test_the_shared_file_names_no_user(parts, tmp_path):
    save(parts, tmp_path / "model")
    holders = [path.suffix for path, held in contents(tmp_path).items() if b'"u07"' in held]
    assert holders == [".shard"]


@pytest.mark.parametrize("name", ["model", "model/shared.driftrec"])
def test_saving_over_a_folder_leaves_no_old_shard(parts, tmp_path, name):
    for path in ("model", name):
        save(parts, tmp_path / path)
    assert len(contents(tmp_path)) == 4
    model = dr.load(tmp_path / "model")
    model.forget("u07")
    model.save(tmp_path / name)
    assert not any(b'"u07"' in held for held in contents(tmp_path).values())
    assert_frame_equal(dr.load(tmp_path / "model").recommend(), model.recommend())


def test_a_folder_replaces_a_file_and_stays_as_private(parts, tmp_path):
    dr.Popular().fit(LOG).save(tmp_path / "model")
    (tmp_path / "model").chmod(0o600)
    save(parts, tmp_path / "model")
    assert dr.load(tmp_path / "model").name == "drift"
    assert [(p.name, p.stat().st_mode & 0o777) for p in tmp_path.iterdir()] == [("model", 0o700)]


@pytest.mark.parametrize("before", ["nothing", "file", "folder"])
def test_a_failed_save_changes_nothing(parts, tmp_path, before):
    if before == "folder":
        save(parts, tmp_path / "model")
    elif before == "file":
        dr.Popular().fit(LOG).save(tmp_path / "model")
    kept, names = contents(tmp_path), set(tmp_path.iterdir())
    with (
        pytest.raises(dr.InputError, match="do not all see"),
        shards.replacing_folder(tmp_path / "model") as folder,
    ):
        written = remote._write_shard(folder, parts[0])
        remote._write_shared(folder, [written, "users-elsewhere.shard"], parts[0])
    assert (contents(tmp_path), set(tmp_path.iterdir())) == (kept, names)


def test_a_folder_of_other_things_is_left_alone(parts, tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(dr.InputError, match="neither a file nor the folder of a model"):
        save(parts, tmp_path)


def test_a_missing_or_damaged_shard_is_named(parts, tmp_path):
    save(parts, tmp_path / "model")
    shutil.copy(tmp_path / "model" / "shared.driftrec", tmp_path)
    with pytest.raises(dr.ModelFileError, match="lacks its shard users-0000"):
        dr.load(tmp_path / "shared.driftrec")
    shard = max((tmp_path / "model").glob("*.shard"))
    with pytest.raises(dr.ModelFileError, match="one shard"):
        dr.load(shard)
    shard.write_bytes(shard.read_bytes()[:-9])
    with pytest.raises(dr.ModelFileError, match=f"{shard.name}.*cut short"):
        dr.load(tmp_path / "model")
