"""The quick ways through long text give what the careful ones give, or leave the text to them."""

import json
import random

import polars as pl
import pytest

from driftrec.data.reading import delimited, frames, id_columns, read_events
from driftrec.data.reading.files import Document
from driftrec.data.reading.header import Wanted
from driftrec.data.reading.json_records import regular_records
from driftrec.data.reading.names import NEEDED
from driftrec.errors import InputError


def document(text):
    return Document("log", lambda: text.encode())


def outcome(job):
    try:
        return job()
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("separator", ",\t ")
def test_arrow_splits_text_as_csv_does(separator):
    rng, taken = random.Random(0), 0
    odd = ['12" pan', '"a""b"', f'"a{separator}b"', '"a\nb"', "", '""', '"a"b', '"a', ' "a"', " a"]
    for _ in range(200):
        end = rng.choice(["\n", "\r", "\r\n"])
        rows = [[rng.choice(odd) if rng.random() < 0.15 else "é" for _ in NEEDED] for _ in "abc"]
        rows.insert(rng.randrange(4), rng.choice([[], ["a"], [*"abcd"], *[[*"abc"]] * 9]))
        text = end.join(separator.join(row) for row in [NEEDED, *rows]) + rng.choice([end, ""])
        layout = delimited._Layout.of("log", text, separator, Wanted(NEEDED))
        body = delimited._Body(document(text), layout)
        if (quick := body._by_arrow(NEEDED)) is not None:
            bare = pl.all().str.strip_chars().replace("", None)
            assert quick.select(bare).equals(body._by_csv(NEEDED).select(bare)), text
            taken += 1
    assert 40 < taken < 160


WRITINGS = {
    "lines": lambda records: "\n".join(map(json.dumps, records)) + "\n",
    "list": json.dumps,
    "tight list": lambda records: json.dumps(records, separators=",:"),
    "indented list": lambda records: json.dumps(records, indent=2) + "\n",
}


@pytest.mark.parametrize("writing", WRITINGS)
def test_arrow_reads_records_as_the_careful_parser_does(writing, monkeypatch):
    monkeypatch.setattr("driftrec.data.reading.json_records._HEAD_BYTES", 600)
    usual = {"a": "x", "n": 7, "f": 0.5, "who": {"id": 1}, "tags": ["t"], "new": True, "no": None}
    odd = [None, "2024-01-01", "}, {", "},{", 3, 2.5, 2**53 + 1, 2**70, False, [1], {}, {"b": 1}]
    taken = 0
    for key in (*usual, "other"):
        for value in odd:
            text = WRITINGS[writing]([*[usual] * 8, usual | {key: value}, {}, usual])
            if (quick := regular_records(text.encode())) is not None:
                assert quick.to_dicts() == frames.open_json(document(text)).head.to_dicts(), text
                taken += 1
    assert taken >= len(usual)
    text = WRITINGS[writing]([usual] * 9)
    for damaged in (text[:-3], text + "]", text.replace("\n", "\n\n", 1) * 2, text + text[:-9]):
        assert regular_records(damaged.encode()) is None


@pytest.mark.parametrize(
    "odd", ["", " a", "a ", "e\u0301", "1.0", "1,00", "1E+02", "1e5", "#N/A", "a.b+c", "x" * 5000]
)
def test_long_columns_of_ids_are_tidied_as_short_ones_are(odd, monkeypatch):
    frame = pl.DataFrame({"user": ["1", odd, None, "100", "1"], "item": [*"abcd", None], "time": 1})
    short = outcome(lambda: read_events(frame).to_frame().rows())
    monkeypatch.setattr(id_columns, "LONG_COLUMN", 1)
    assert outcome(lambda: read_events(frame).to_frame().rows()) == short
