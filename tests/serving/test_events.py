"""An event counts once, in whole batches, at a sensible time."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import polars as pl
import pytest

import driftrec as dr
from driftrec.cli.output import write_table
from driftrec.serving.intake import checked
from driftrec.serving.state import archive
from tests.serving.calls import event, expected, exported, frame, refused, send, served, status


@pytest.mark.parametrize("name", ["drift", "rt", "srec"])
def test_an_event_shows_at_once_and_after_a_restart(name, start, model_file):
    client, model = start(name), dr.load(model_file(name))
    for batch in ([event(0)], [event(n, rating=1 + n % 5) for n in range(1, 60)], [event(60)]):
        before = served(client)
        send(client, *batch)
        assert before != served(client) == expected(model.update(frame(*batch)))
    assert served(start(name)) == expected(model)


def test_a_repeated_id_counts_once(start):
    client, untimed = start(), event(2, time=None)
    receipt = {"accepted": 2, "duplicates": 1, "redated": 0, "events": 2}
    assert send(client, event(1), untimed, event(1)).json() == receipt
    lists, client = served(client), start()
    same = event(1, time="2025-01-01T01:00:01+01:00", rating=4.0)
    assert send(client, same, untimed).json()["duplicates"] == 2
    assert served(client) == lists
    assert send(client, event(1, id=None), event(1, id=None)).json()["events"] == 4


@pytest.mark.parametrize("change", [{"user": "x"}, {"item": "x"}, {"time": 0}, {"rating": None}])
def test_an_id_with_other_content_is_a_conflict(start, change):
    client = start()
    assert refused(send(client, event(1), event(1, **change))) == (409, "events[1].id")
    send(client, event(1))
    assert refused(send(client, event(2), event(1, **change))) == (409, "events[1].id")
    assert send(client, event(2)).json()["events"] == 2


def test_a_refused_request_does_not_spoil_those_stored_with_it(start):
    client = start()
    service = client.service
    requests = [[event(1)], [event(2), event(1, item="x")], [event(2), event(1)]]
    batches = [checked(sent, service.live, service.journal.catalogue) for sent in requests]
    first, conflict, last = service.accept(batches)
    assert (first["accepted"], conflict.status, last["accepted"], last["events"]) == (1, 409, 1, 2)


def test_clients_that_race_leave_each_event_once(start):
    client = start()
    with ThreadPoolExecutor(8) as pool:
        receipts = list(pool.map(lambda n: send(client, event(n // 3)).json(), range(120)))
    assert sum(receipt["accepted"] for receipt in receipts) == len(exported(client)) == 40
    assert served(client) == served(start())


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *(("rt", {"rating": rating}) for rating in (7, 3.3, None, "4", True)),
        *(("drift", {"time": time}) for time in ("soon", "01/02/2025", 1.7e12, True, [1])),
        *(("drift", {"user": user}) for user in ("", " ", None, True, "x" * 1001, 2.0**60)),
        ("drift", {"rating": 500}),
        ("drift", {"count": 0}),
        ("drift", {"timestamp": 0}),
    ],
)
def test_a_bad_event_refuses_its_whole_batch(start, name, change):
    client = start(name, refits=True)
    lists = served(client)
    (field,) = change
    assert refused(send(client, event(1), event(2, **change))) == (422, f"events[1].{field}")
    assert (status(client)["events"], exported(client), served(client)) == (0, [], lists)


def test_a_bad_body_is_refused(start):
    client, json = start(), {"content-type": "application/json"}
    one = '{"events": [{"user": "%s", "item": "i", "rating": %s}]}'
    for content, outcome in [
        ("{", (422, "body")),
        ("[" * 100_000, (422, "body")),
        ("{}", (422, "events")),
        (one % ("\\ud800", 1), (422, "body")),
        (one % ("u", "NaN"), (422, "events[0].rating")),
        (" " * (4 * 2**20 + 1), (413, "body")),
        ((b" " * 2**20 for _ in range(5)), (413, "body")),
    ]:
        assert refused(client.post("/v1/events", content=content, headers=json)) == outcome
    assert refused(send(client, *[event()] * 10_001)) == (422, "events")
    assert send(client).json()["accepted"] == 0


def test_ids_are_text(start):
    client, users = start(), [7, "007", 2**53 + 1, "NA", 'a"\\/\n\0é']
    send(client, *(event(n, user=user) for n, user in enumerate(users)))
    assert [row["user"] for row in exported(client)] == list(map(str, users))
    assert not any(cold for *_, cold in served(client, users))
    assert client.delete("/v1/users/a%22%5C%2F%0A%00é?wait=false").json()["events"] == 1


def test_a_missing_time_is_stamped_once_on_a_log_that_ended_years_ago(start, tmp_path):
    old = tmp_path / "old.driftrec"
    log = dr.simulate(1500, users=30, items=60).to_frame()
    dr.Drift().fit(log.with_columns(log["time"].dt.offset_by("-15y"))).save(old)
    client = start(old)
    for number in range(30):  # enough for the model's clock to cross the gap
        send(client, {"user": f"new{number}", "item": "novelty"})
        assert not served(client, [f"new{number}"])[0][-1]
    assert served(client, ["new29"], k=1)[0][1] == "novelty"
    stamps = [datetime.fromisoformat(row["time"]).timestamp() for row in exported(client)]
    assert time.time() - 300 < stamps[0] < stamps[-1] < time.time()
    before, client = (exported(client), served(client)), start(old)
    assert (exported(client), served(client)) == before


def test_a_date_that_is_written_as_a_number_is_not_taken_for_1970(start):
    client = start()
    assert refused(send(client, event(time=20241231))) == (422, "events[0].time")
    send(client, event(time="20241231"))
    assert [row["time"][:10] for row in exported(client)] == ["2024-12-31"]


def test_on_a_clock_of_periods_a_missing_time_is_the_latest_period(start, tmp_path):
    rows = [{"user": f"u{n % 3}", "item": f"i{n % 5}", "time": 1 + n % 4} for n in range(20)]
    dr.create("popular").fit(rows).save(tmp_path / "periods.driftrec")
    client = start(tmp_path / "periods.driftrec")
    send(client, event(1, time=6))
    send(client, event(2, time=None))
    assert [row["time"] for row in exported(client)] == [6, 6]
    assert refused(send(client, event(3, time="2025-01-01"))) == (422, "events[0].time")
    assert client.get("/v1/history?user=u02").json()["periods"][0]["from"] == 6


@pytest.mark.parametrize("count", [1, 300])
def test_events_dated_2099_age_nobody(start, model_file, count):
    client, model = start(), dr.load(model_file())
    now = status(client)["details"]["now"]
    strays = [event(n, time=4_070_908_800 + n) for n in range(count)]
    assert send(client, *strays).json()["redated"] == count
    assert status(client)["details"]["now"] == now
    if count == 1:
        assert served(client) == expected(model.update(frame(*strays)))


def test_a_full_disk_is_an_error_and_loses_nothing(start):
    client = start()
    send(client, event(0))
    lists, database = served(client), client.service.journal._database
    database.execute("PRAGMA max_page_count = 1")  # SQLite takes this for its present size
    batch = [event(n) for n in range(1, 500)]
    assert refused(send(client, *batch)) == (507, None)
    assert (status(client)["events"], served(client)) == (1, lists)
    database.execute("PRAGMA max_page_count = 1000000")
    assert send(client, *batch).json()["accepted"] == 499


def test_an_entry_that_breaks_the_model_is_taken_back(start, monkeypatch):
    client = start()
    send(client, event(0))
    lists = served(client)
    monkeypatch.setattr(client.service.live.model, "_update", lambda log: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        send(client, event(1, user="stranger"))
    assert (status(client)["events"], served(client)) == (1, lists)
    assert send(client, event(1)).json()["accepted"] == 1
    assert served(client) == served(start())


def test_the_zero_time_of_go_can_be_explained_exported_and_fitted(start, state, tmp_path):
    client = start(refits=True)
    assert send(client, event(item="novelty", time="0001-01-01T00:00:00Z")).json()["accepted"]
    for path in ("explanations", "history"):
        assert client.get(f"/v1/{path}?user=u01").status_code == 200
    events = pl.concat(archive.events(state, training=True))
    for name in ("log.csv", "log.jsonl", "log.xlsx"):
        write_table(events, tmp_path / name)
        assert dr.read_events(tmp_path / name).to_frame()["time"].dt.year().min() == 1
    assert dr.Drift(cuts=0).fit(tmp_path / "log.csv").describe()["events"] == len(events)


def test_a_date_is_not_taken_for_seconds_as_a_float_either(start):
    assert refused(send(start(), event(time=20241231.0))) == (422, "events[0].time")
