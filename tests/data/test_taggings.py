"""The Last.fm taggings of HetRec 2011."""

import shutil
from datetime import UTC, datetime

import pytest

import driftrec as dr
from driftrec.data.datasets import holds

HEADER = "userID\tartistID\ttagID\tday\tmonth\tyear\r\n"


@pytest.fixture
def file(tmp_path):
    folder = tmp_path / "hetrec2011-lastfm-2k"
    folder.mkdir()
    (folder / "user_friends.dat").write_text("userID\tfriendID\n2\t3\n")
    return folder / "user_taggedartists.dat"


def test_from_its_zip_its_folder_or_its_file(file, tmp_path):
    file.write_bytes(f"{HEADER}2\t52\t13\t1\t4\t2009\r\n3\t7\t13\t9\t5\t2011\r\n".encode())
    archive = shutil.make_archive(str(tmp_path / "packed"), "zip", file.parent)
    rows = [
        ("2", "52", datetime(2009, 4, 1, tzinfo=UTC)),
        ("3", "7", datetime(2011, 5, 9, tzinfo=UTC)),
    ]
    for path in (file, file.parent, tmp_path, archive):
        assert dr.load_dataset("lastfm-2k", path).to_frame().rows() == rows


@pytest.mark.parametrize("text", ["user,item\n1,2\n", f"{HEADER}2\t52\t13\t1\t13\t2009\n"])
def test_another_layout_or_a_bad_date_is_refused(file, text):
    file.write_text(text)
    with pytest.raises(dr.InputError, match=r"user_taggedartists\.dat"):
        dr.load_dataset("lastfm-2k", file)


def test_a_sample_does_not_count_as_the_data_set(file, tmp_path):
    (tmp_path / "lastfm-1k-sample").mkdir()
    assert holds(tmp_path, "lastfm-2k")
    assert not holds(tmp_path, "lastfm-1k")


def test_the_real_archive(data_path):
    log = dr.load_dataset("lastfm-2k", data_path("hetrec2011-lastfm-2k.zip"))
    assert (len(log), len(log.users)) == (186_479, 1892)
