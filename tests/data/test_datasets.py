"""Public data sets: small imitations of their layouts, and the real files if at hand."""

import functools
import hashlib
import shutil
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from driftrec.data import datasets
from driftrec.data.clock import Clock
from driftrec.data.datasets import load_dataset
from driftrec.data.reading import read_events
from driftrec.errors import InputError

FLAGS = "|0|1|0|0|0|1" + "|0" * 13
FILES = {
    "ml-1m": {
        "ratings.dat": "1::20::5::978300760\n2::30::3::978302109\n",
        "users.dat": "1::F::1::10::48067\n2::M::56::16::70072\n",
        "movies.dat": '20::Été: "Hot (1995)::Action|Comedy\n30::Rain (1990)::Drama\n',
    },
    "ml-100k": {
        "u.data": "1\t20\t5\t978300760\n2\t30\t3\t978302109\n",
        "u.user": "1|1|F|10|T8H1N\n2|56|M|writer|70072\n",
        "u.item": f'20|Été: "Hot (1995)|01-Jan-1995||{FLAGS}\n30|Rain|||{"|0" * 8}|1{"|0" * 10}\n',
    },
    "lastfm-1k": {
        "userid-timestamp-artid-artname-traid-traname.tsv": (
            'u1\t2009-05-04T23:08:57Z\tf1b1\tDeep\t\t"Open\n'
            'u2\t2009-05-04T13:54:10Z\t\t"Al" Y\t\t12"\n'
        ),
        "userid-profile.tsv": "#id\tgender\tage\tcountry\tregistered\nu1\tm\t\tPeru\tMay 1, 2006\n",
    },
}


@pytest.fixture
def data(tmp_path):
    for name, files in FILES.items():
        (tmp_path / name).mkdir()
        for file, content in files.items():
            (tmp_path / name / file).write_bytes(content.encode("latin-1"))
    return tmp_path


def packed(data, name, kind="zip"):
    return Path(shutil.make_archive(str(data / f"packed-{name}"), kind, data, name))


@pytest.mark.parametrize("name", ["ml-1m", "ml-100k"])
def test_movielens_from_its_zip_its_folder_or_its_ratings(name, data):
    paths = [packed(data, name), data / name, data / name / next(iter(FILES[name]))]
    logs = [*map(read_events, paths), *(load_dataset(name, path) for path in [*paths, data])]
    for log in logs:
        assert log.to_frame().drop("time").rows() == [("1", "20", 5), ("2", "30", 3)]
        assert log.time[0] == 978300760 * 10**6
        person = {"gender": "F", "age": 1.0, "occupation": "10"}
        assert log.user_attributes.rows(["1"]).to_dicts() == [person]
        assert log.item_attributes.rows(["20"])["genres"].to_list() == [["Action", "Comedy"]]
        assert log.item_attributes.labels()["20"] == 'Été: "Hot (1995)'


@pytest.mark.parametrize("name", ["ml-1m", "ml-100k"])
def test_genres_as_items(name, data):
    log = load_dataset(name, data, items="genres")
    pairs = [("1", "Action"), ("1", "Comedy"), ("2", "Drama")]
    assert log.to_frame().drop("time").rows() == pairs
    assert (log.clock, log.user_attributes.columns[-1]) == (Clock.INSTANTS, "occupation")


def test_published_attributes_can_be_given_for_any_log(data):
    events = {"user": [2], "item": [30], "time": [1]}
    log = read_events(events, users=data / "ml-1m/users.dat", items=data / "ml-100k/u.item")
    assert log.user_attributes.rows(["2"]).row(0) == ("M", 56.0, "16")
    assert log.item_attributes.labels()["30"] == "Rain"


def test_a_file_that_only_shares_a_name_is_read_as_any_other(tmp_path):
    (tmp_path / "ratings.dat").write_text("item,user,time\nx,a,1")
    assert read_events(tmp_path / "ratings.dat").users.texts == ["a"]


def test_lastfm_has_artists_by_id_or_else_by_name(data):
    for path in (data, packed(data, "lastfm-1k", "gztar")):
        log = load_dataset("lastfm-1k", path)
        assert log.item_attributes.labels() == {"f1b1": "Deep", '"Al" Y': '"Al" Y'}
        assert log.items.texts == ["f1b1", '"Al" Y']
        assert log.user_attributes.rows(["u1"]).row(0) == ("m", None, "Peru")


def test_epinions_has_period_numbers(tmp_path):
    savemat(tmp_path / "rating_with_timestamp.mat", {"rating": np.array([[1.0, 2, 3, 4, 5, 6]])})
    log = load_dataset("epinions", tmp_path)
    assert log.to_frame().rows() == [("1", "2", 6, 4.0)]
    assert log.item_attributes.table.rows() == [("2", ["3"])]


def test_what_cannot_be_loaded_is_explained(data):
    for arguments, options, message in [
        (("netflix", data), {}, "There are ml-100k, "),
        (("ml-1m", data / "ml-100k" / "u.data"), {}, "does not hold the ratings.dat"),
        (("ml-1m", data / "ml-100k"), {}, "does not hold the ratings.dat"),
        (("lastfm-1k", data), {"items": "genres"}, "MovieLens only"),
        (("epinions",), {}, "Give the path"),
    ]:
        with pytest.raises(InputError, match=message):
            load_dataset(*arguments, **options)


def test_a_download_is_checked_and_made_once(data, monkeypatch):
    archive = packed(data, "ml-1m")
    checksum = f"md5:{hashlib.md5(archive.read_bytes()).hexdigest()}"
    monkeypatch.setenv("DRIFTREC_CACHE", str(data / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=data)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

        def offer(file, checksum):
            url = f"http://127.0.0.1:{server.server_port}/{file}"
            monkeypatch.setattr(
                datasets, "_DOWNLOADS", {"ml-1m": datasets._Download(url, checksum, "")}
            )

        for wrong in (("missing.zip", checksum), (archive.name, "md5:" + "0" * 32)):
            offer(*wrong)
            with pytest.raises(InputError, match="Cannot download ml-1m"):
                load_dataset("ml-1m")
        assert not list((data / "cache").iterdir())
        offer(archive.name, checksum)
        assert len(load_dataset("ml-1m")) == 2
        archive.unlink()
        assert len(load_dataset("ml-1m")) == 2
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("ml-100k.zip", (100_000, 943, 1_682)),
        ("ml-1m.zip", (1_000_209, 6_040, 3_706)),
        ("epinions", (922_267, 22_164, 296_277)),
        ("lastfm-1k-sample", (5_000, 2, 235)),
        ("online-retail.csv.gz", (397_924, 4_339, 3_665)),
    ],
)
def test_real_logs_need_no_preparation(name, sizes, data_path):
    log = read_events(data_path(name))
    assert (len(log), len(log.users), len(log.items)) == sizes
