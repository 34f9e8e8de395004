"""Input past the limits, and odd bytes: a result or a clear error, never a traceback."""

import gzip
import random
from contextlib import suppress

import numpy as np
import pytest

import driftrec as dr
from driftrec.data.reader_settings import ReaderSettings
from driftrec.data.reading import files, read_attributes
from driftrec.kernels import memory
from tests.data.reading.samples import read, stream
from tests.data.reading.test_formats import CLEAN, SAVED, workbook, zipped

ODD = [b"\0", b"\xff", b'"', b"\r", b"\n", b",", b";", b"\t", b"::", b"%", b"{", b"[", b"-", b"e99"]


def damaged(content, chance):
    content = bytearray(content)
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(content) + 1)
        new = chance.choice([b"", chance.choice(ODD), chance.randbytes(2), b"9" * 20])
        content[start : start + chance.choice([0, 1, len(new), 12, 12, 10**6])] = new
    return bytes(content)


def test_odd_bytes_give_a_log_or_a_clear_error():
    chance, logs = random.Random(0), 0
    for content in [*SAVED.values()] * 8:
        content = damaged(stream(content).getvalue(), chance)
        with suppress(dr.InputError):
            log = read(content)
            assert log.to_frame().select("user", "item", "time").null_count().row(0) == (0, 0, 0)
            assert log.rating is None or not np.isinf(log.rating).any()
            logs += 1
        with suppress(dr.InputError):
            assert read_attributes(stream(content), "user", ReaderSettings()).state()
    assert 50 < logs < 8 * len(SAVED) - 50


def test_odd_bytes_give_a_model_or_a_clear_error(toys, tmp_path):
    path, chance = tmp_path / "model", random.Random(0)
    model = dr.create("toy").fit(read(CLEAN))
    model.save(path)
    whole = path.read_bytes()
    for _ in range(300):
        path.write_bytes(damaged(whole, chance))
        with suppress(dr.ModelFileError):
            assert dr.load(path).describe() == model.describe()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: gzip.compress(b"a,b\n" * 1_000_000), "200 times its size"),
        (lambda: zipped(log=b"a,b\n" * 1_000_000), "200 times its size"),
        (lambda: "x" * 1_100_000, "line longer than the limit"),
        (lambda: CLEAN + "x" * 2_200_000, "line longer than the limit"),
        (lambda: "user,item,time" + ",x" * 6000, "6,003 columns"),
        (lambda: f"user,item,time\n{'u' * 5000},i,1", "row 2.* limit of 4,096 characters"),
        (lambda: '{"a":' * 20 + "1" + "}" * 20, "nested deeper"),
        (lambda: workbook(s=[["user"], *[[]] * 99_999, [*[None] * 999, 1]]), "50,000,000 cells"),
    ],
)
def test_input_past_a_limit_is_refused(content, message, monkeypatch):
    monkeypatch.setattr(files, "_ALWAYS_UNPACKED", 1_000_000)
    with pytest.raises(dr.TooLargeError, match=message):
        read(content())


def test_endless_nesting_is_a_clear_error():
    with pytest.raises(dr.InputError, match="recursion limit"):
        read("[" * 100_000)


@pytest.mark.parametrize("way", ["clean", "json", "parquet"])
def test_a_file_that_would_not_fit_in_memory_is_refused(way, monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 100)
    with pytest.raises(dr.TooLargeError, match="GB of memory"):
        read(SAVED[way])
