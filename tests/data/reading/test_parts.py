"""A folder of parts is one table, and a team reads what one machine would."""

import io
import logging
import os
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal

from driftrec.data.reading import (
    id_columns,
    partitions,
    paths_of,
    read_events,
    read_share,
    shares,
)
from driftrec.errors import InputError
from tests.teams import together

ROWS = 60
LOG = pl.DataFrame(
    {
        "user": [f"u/{n % 7} é" for n in range(ROWS)],
        "item": [None if n == 11 else f"{n % 13:03}" for n in range(ROWS)],
        "time": [datetime(2024, 1, 1) + timedelta(hours=5 * n) for n in range(ROWS)],
        "rating": [None if n < 30 else n % 5 + 1.0 for n in range(ROWS)],
    }
)


@pytest.fixture(autouse=True)
def short_pieces(monkeypatch):
    monkeypatch.setattr(shares, "_PIECE_ROWS", 1)
    monkeypatch.setattr(partitions, "SHEET_ROWS", 10)


def written(folder, *parts):
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(parts):
        pl.DataFrame(part).write_parquet(folder / f"part.{number}.parquet")
    return folder


def shared(size, source, **options):
    return together(size, lambda executor: read_share(source, executor, **options))


def assert_read_as(expected, source, **options):
    for size in (1, 2, 5):
        logs = shared(size, source, **options)
        assert_frame_equal(pl.concat(log.to_frame() for log in logs), expected.to_frame())
        for log in logs:
            assert (log.clock, log.reader) == (expected.clock, expected.reader)
            assert log.set_aside == expected.set_aside
            assert log.users.texts == log.to_frame()["user"].unique(maintain_order=True).to_list()


def assert_refused_by_all(source, match, **options):
    def attempt(executor):
        with pytest.raises(InputError, match=match) as caught:
            read_share(source, executor, **options)
        return str(caught.value)

    assert len({*together(1, attempt), *together(3, attempt)}) == 1


def by_spark(folder):
    for (user,), part in LOG.group_by("user"):
        (inner := folder / f"user={user.replace('/', '%2F')}").mkdir(parents=True)
        part.drop("user").write_parquet(inner / "part-00000-c000.snappy.parquet")
        part.drop("user").clear().write_parquet(inner / "part-00001-c000.snappy.parquet")
        (inner / ".part-00000-c000.snappy.parquet.crc").write_bytes(b"crc\0")
        (inner / "part-00002").touch()
    (folder / "_SUCCESS").touch()
    written(folder / "_temporary", LOG)
    pq.write_metadata(LOG.to_arrow().schema, folder / "_metadata")


def by_dask(folder):
    frames = pytest.importorskip("dask.dataframe")
    parts = frames.from_pandas(LOG.to_pandas(), npartitions=3)
    parts.to_parquet(folder, partition_on=["time"], write_metadata_file=True)


def by_duckdb(folder):
    with pytest.importorskip("duckdb").connect() as database:
        database.register("log", LOG.to_arrow())
        database.execute(f"COPY log TO '{folder}' (FORMAT parquet, PARTITION_BY (item, user))")


WRITERS = {
    "spark": by_spark,
    "dask": by_dask,
    "duckdb": by_duckdb,
    "polars": lambda folder: LOG.write_parquet(folder, partition_by=["item"]),
    "arrow": lambda folder: pq.write_to_dataset(LOG.to_arrow(), folder, ["rating", "item"]),
    "by time": lambda folder: pq.write_to_dataset(LOG.to_arrow(), folder, ["time"]),
    "by day": lambda folder: pq.write_to_dataset(
        LOG.with_columns(date=pl.col("time").dt.date()).to_arrow(), folder, ["date"]
    ),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_folder_of_parts_is_one_log(tmp_path, writer):
    WRITERS[writer](tmp_path / "log")
    log = read_events(tmp_path / "log")
    assert_frame_equal(log.to_frame().sort("time"), read_events(LOG).to_frame())
    assert log.set_aside == {"no item": 1}


def test_parts_row_groups_frames_and_logs_are_shared_out_evenly(tmp_path, monkeypatch):
    monkeypatch.setattr(id_columns, "LONG_COLUMN", 20)
    parts = list(LOG.iter_slices(5))
    LOG.write_parquet(tmp_path / "one.parquet", row_group_size=5)
    folder = written(tmp_path / "log", *parts)
    paths = [folder / f"part.{number}.parquet" for number in range(len(parts))]
    for source in (folder, paths, tmp_path / "one.parquet", parts, [*map(read_events, parts)]):
        assert_read_as(read_events(LOG), source)
        assert [len(log) for log in shared(3, source)] == [19, 20, 20]
    for source in (LOG, read_events(LOG)):
        assert sorted(len(log) for log in shared(3, source)) == [0, 0, 59]


@pytest.mark.parametrize(
    ("column", "parts"),
    [
        ("time", [[10, 20], [25_000, 29_000], [31_000, 32_000]]),  # the last alone are serials
        ("time", [[5, 6], [7, 8], [240_131, 240_130]]),  # the last alone are unclear
        ("time", [[9 * 10**7, 9 * 10**7], [10**9, 10**9], [10**9, 10**9]]),
        ("time", [[45_000.123456789, 45_000.5], [45_001 + 1 / 86_400_000, 45_001.0]]),
        ("time", [["01/02/2024", "03/02/2024"], ["12/02/2024", "13/02/2024"]]),
        ("user", [["1.0", "2.0"], ["1.0", "1.5"]]),
        ("user", [["1.0", "2.0"], ["a", "b"]]),
        ("user", [["1.0", "2.0"], ["1", "2"]]),
        ("count", [["1.200", "1.500"], ["1.200", "1.234.567"]]),
        ("count", [["1,200", "3"], ["2", "1.5"]]),
    ],
)
def test_parts_are_read_as_their_whole_column_would_be(tmp_path, column, parts):
    frames = [LOG.head(2).with_columns(pl.Series(column, cells)) for cells in parts]
    assert_read_as(read_events(pl.concat(frames)), written(tmp_path, *frames))


def test_parts_may_store_a_column_differently_or_lack_it(tmp_path, monkeypatch):
    first = {"user": [1], "item": ["a"], "time": pl.Series([datetime(2024, 1, 1)]).cast(pl.Date)}
    second = {"user": ["x"], "item": ["a"], "time": [datetime(2024, 1, 2)], "rating": [4]}
    expected = read_events([pl.DataFrame(first), pl.DataFrame(second)])
    for rows in (1, 100):
        monkeypatch.setattr(shares, "_PIECE_ROWS", rows)
        log = read_events(written(tmp_path, first, second))
        assert_frame_equal(log.to_frame(), expected.to_frame())


@pytest.mark.parametrize("rows", [1, 100])
@pytest.mark.parametrize("other", [["7", "guest"], [7, 2**60 + 1]])
def test_a_part_of_floats_has_the_ids_of_the_others(tmp_path, monkeypatch, other, rows):
    monkeypatch.setattr(shares, "_PIECE_ROWS", rows)
    parts = [LOG.head(2).with_columns(user=pl.Series(ids)) for ids in ([7.0, 8.0], other)]
    users = read_events(written(tmp_path, *parts)).to_frame()["user"]
    assert users.to_list() == ["7", "8", *map(str, other)]


@pytest.mark.parametrize("below", ["day=1", "2024"])
def test_an_empty_file_at_the_top_is_passed_over(tmp_path, below):
    written(tmp_path / below, LOG)
    LOG.clear().write_parquet(tmp_path / "schema.parquet")
    assert len(read_events(tmp_path)) == len(read_events(LOG))


def test_a_part_is_no_licence_for_its_name(tmp_path):
    written(tmp_path / "licenses", LOG)
    (written(tmp_path / "games", LOG) / "LICENSE.txt").write_text("Use it freely.")
    LOG.write_parquet(tmp_path / "games/license_sales.parquet")
    assert len(read_events(tmp_path)) == 3 * len(read_events(LOG))


def test_one_file_settles_the_dates_of_another_member(tmp_path, caplog):
    for name, day in (("a", "01"), ("b", "13")):
        (tmp_path / name).write_text(f"customer,item,time\n1,2,{day}/02/2024\n,2,{day}/02/2024\n")
    files = [tmp_path / "a", tmp_path / "b"]
    with caplog.at_level(logging.WARNING, "driftrec"):
        alone = read_events(files)
        notices = list(caplog.messages)
        assert_read_as(alone, files)
    assert set(caplog.messages) == set(notices)
    assert notices[1] == "Set aside 2 of 4 rows: 2 with no user."
    assert_refused_by_all([files[0]] * 2, "could be day-first or month-first")


def test_every_member_has_the_attributes_whole(tmp_path):
    table = written(
        tmp_path / "users", {"id": ["u/6 é"], "age": ["7"]}, {"id": ["z"], "age": ["x"]}
    )
    for log in shared(3, [LOG[:3], LOG[3:6], LOG[6:9]], users=table):
        assert log.user_attributes.table.rows() == [("u/6 é", "7"), ("z", "x")]
    assert_refused_by_all([LOG[:3], LOG[3:6]], "matches no user", users=table)
    (tmp_path / "u.data").write_text("1\t2\t3\t881250949\n")
    (tmp_path / "u.user").write_text("1|24|M|technician|85711\n")
    assert [log.user_attributes.table["age"][0] for log in shared(3, tmp_path)] == [24] * 3


def test_errors_name_the_part_and_reach_every_member(tmp_path):
    late = LOG[6:9].with_columns(rating=pl.Series([1, np.inf, 2], dtype=pl.Float64))
    folder = written(tmp_path / "log", LOG[:3], LOG[3:6], late)
    assert_refused_by_all(folder, r"part\.2\.parquet, row 2, column 'rating'")
    (folder / "part.1.parquet").write_bytes(b"cut short")
    assert_refused_by_all(folder, r"Cannot read .*part\.1\.parquet")
    assert_refused_by_all(written(tmp_path / "none", LOG[:0], LOG[11]), "has no events, only rows")
    assert_refused_by_all(written(tmp_path / "empty", LOG[:0], LOG[:0]), "empty has no events")
    assert_refused_by_all([LOG, tmp_path / "missing"], "There is no file")
    mixed = [LOG[:1].with_columns(time=pl.lit(t)) for t in (10**9, 10**12, 10**12)]
    assert_refused_by_all(written(tmp_path / "units", *mixed), r"part\.0.* in another unit")


def test_a_folder_that_is_not_one_table_is_refused(tmp_path):
    two = written(tmp_path / "two", LOG, {"user": ["a"], "age": [3]})
    assert_refused_by_all(two, "holds different tables")
    (written(tmp_path / "mixed", LOG, LOG) / "more.csv").write_text("user,item,time\n")
    assert_refused_by_all(tmp_path / "mixed", "other files, such as .*more.csv")
    (written(tmp_path / "delta", LOG, LOG) / "_delta_log").mkdir()
    assert_refused_by_all(tmp_path / "delta", "Delta Lake")
    LOG.write_parquet(tmp_path / "twice", partition_by="user")
    assert_refused_by_all(written(tmp_path / "twice", LOG), "both at its top")
    for key in ("user", "item"):
        LOG.write_parquet(tmp_path / "ways", partition_by=key)
    assert_refused_by_all(tmp_path / "ways", "partitioned in two ways")
    written(written(tmp_path / "years", LOG) / "2023", LOG)
    assert_refused_by_all(tmp_path / "years", "both at its top, as part.0.parquet, .* as 2023/")
    (tmp_path / "slash/user=a").mkdir(parents=True)
    written(tmp_path / "slash/user=a/b", LOG.drop("user"))
    assert_refused_by_all(tmp_path / "slash", "whether the folders a/b are all part")


def test_members_that_see_different_files_stop(tmp_path):
    folders = [written(tmp_path / "a", LOG, LOG), written(tmp_path / "b", LOG, LOG, LOG)]
    with pytest.raises(InputError, match="do not see the same files"):
        together(2, lambda executor: read_share(folders[executor.team.member], executor))


def test_paths_are_made_absolute_and_streams_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert paths_of(["a.zip/b", "~/c"]) == [str(tmp_path / "a.zip/b"), str(tmp_path / "home/c")]
    assert paths_of(LOG) is paths_of([LOG, "a.csv"]) is paths_of(read_events(LOG)) is None
    os.mkfifo("pipe")
    for stream in ("-", ["a.csv", "-"], io.BytesIO(), "pipe"):
        with pytest.raises(InputError, match="cannot read standard input"):
            paths_of(stream)
