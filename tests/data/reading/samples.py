"""One small log, and the means to save it in other ways."""

import csv
import io
from datetime import UTC, datetime

from driftrec.data.reading import read_events

HEADER = ["user", "item", "time", "rating"]
ROWS = [
    ("007", "café", datetime(2024, 1, 31, 9, 30, tzinfo=UTC), 4.5),
    ("7", "a, b", datetime(2024, 2, 3, 22, 5, 7, tzinfo=UTC), 3.0),
    ("NA", "null", datetime(2023, 9, 1, tzinfo=UTC), None),
    ("9223372036854775809", '12" pan', datetime(2024, 12, 13, 12, 0, 1, tzinfo=UTC), 1.0),
]


def cells(time=lambda moment: f"{moment:%Y-%m-%d %H:%M:%S}"):
    return [[u, i, time(t), "" if r is None else f"{r:g}"] for u, i, t, r in ROWS]


def text(rows=None, header=HEADER, **dialect):
    out = io.StringIO()
    rows = cells() if rows is None else rows
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows([header] * bool(header) + rows)
    return out.getvalue()


def stream(content):
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def read(content, **options):
    return read_events(stream(content), **options)


def rows(log):
    return log.to_frame().rows()
