"""The service answers as the library does, for every model."""

import re

import pytest

import driftrec as dr
from driftrec.models.registry import model_names
from tests.conformance.quick import NEURAL
from tests.serving.calls import END, USERS, event, expected, frame, refused, send, served, status


@pytest.mark.parametrize("name", model_names())
def test_every_model_is_served_takes_events_and_hides_an_erased_user(name, start, model_file):
    if name in NEURAL:
        pytest.importorskip("torch")
    client, model = start(name), dr.load(model_file(name))
    client.keeper.close()
    client.service.warm_up()
    assert served(client) == expected(model)

    events = [event(1), event(2, user="stranger", item="novelty", rating=5)]
    assert send(client, *events).json()["accepted"] == 2
    learns = "update" in model.abilities()
    assert served(client) == expected(model.update(frame(*events)) if learns else model)
    assert (status(client)["model"], status(client)["events"]) == (name, 2)
    assert status(client)["learns"] == ("at once" if learns else "never")

    for ability, answer in {
        "explain": client.get("/v1/explanations?user=u01"),
        "similar": client.get("/v1/similar?item=i01"),
        "predict": client.post("/v1/predictions", json={"pairs": [{"user": "u01", "item": "i01"}]}),
    }.items():
        assert answer.status_code == (200 if ability in model.abilities() else 400), answer.text

    assert client.delete("/v1/users/u01?wait=false").json()["known"]
    assert [row[1:] for row in served(client, ["u01"])] == [r[1:] for r in served(client, ["who"])]
    assert "u01" not in client.get("/v1/users?k=100").text


def test_one_list_takes_the_librarys_filters(start, model_file, log):
    client, model = start(), dr.load(model_file())
    topics = log.item_attributes.table["topic"].unique().sort().to_list()[:2]
    for query, options in [
        ({"k": 3}, {"k": 3}),
        ({"seen": "exclude", "k": 1000}, {"seen": "exclude", "k": 1000}),
        ({"allow": ["i01", "i02", "i03"], "deny": "i02"}, {"allow": ["i01", "i03"]}),
        ({"where": [f"topic={topic}" for topic in topics]}, {"where": {"topic": topics}}),
        ({"at": "2025-06-01"}, {"at": "2025-06-01"}),
    ]:
        answer = client.get("/v1/recommendations", params={"user": "u01", **query}).json()
        items = model.recommend("u01", **options).select("item", "score", "label").to_dicts()
        assert answer == {"items": items, "cold": False}
        assert served(client, **options) == expected(model, **options)


def test_a_long_batch_keeps_its_order(start, model_file):
    users = [f"u{number:02}" for number in range(80, 0, -1)]
    assert served(start(), users) == expected(dr.load(model_file()), users)


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("", "user"),
        ("user=", "user"),
        ("user=a&user=b", "user"),
        ("user=%ff", "query"),
        ("user=a&k=0", "k"),
        ("user=a&k=1001", "k"),
        ("user=a&seen=no", "seen"),
        ("user=a&at=2001-01-01", "at"),
        ("user=a&where=colour=red", "where"),
        ("user=a&where=red", "where[0]"),
        ("user=a&exclude=i01", "exclude"),
    ],
)
def test_a_bad_query_names_its_field(start, query, field):
    client = start()
    for path in ("recommendations", "explanations"):
        assert refused(client.get(f"/v1/{path}?{query}")) == (422, field)


def test_batches_have_limits(start):
    client = start()
    for body, field in [
        ({"users": ["a"] * 1001}, "users"),
        ({"users": ["a"] * 101, "k": 1000}, "k"),
    ]:
        assert refused(client.post("/v1/recommendations", json=body)) == (422, field)


def test_predictions_and_similar_items_are_the_librarys(start, model_file, tmp_path):
    pairs = [{"user": "u01", "item": "i01", "time": END + 5}, {"user": "who", "item": "i02"}]
    answer = start("rt").post("/v1/predictions", json={"pairs": pairs}).json()["predictions"]
    own = dr.load(model_file("rt")).predict(pairs)
    assert [(row["rating"], row["cold"]) for row in answer] == own.select("rating", "cold").rows()

    client = start(folder=tmp_path / "other")
    alike = dr.load(model_file()).similar("i01", k=4).drop("rank").to_dicts()
    assert client.get("/v1/similar?item=i01&k=4").json() == {"items": alike}
    assert refused(client.get("/v1/similar?item=nothing")) == (404, "item")


def test_an_explanation_adds_up_and_names_nobody_else(start):
    client = start()
    for user in USERS:
        answer = client.get("/v1/explanations", params={"user": user})
        assert set(re.findall(r"\bu\d\d\b", answer.text)) <= {user}
        items = answer.json()["items"]
        assert [one["item"] for one in items] == [row[1] for row in served(client, [user])]
        for one in items:
            parts = [reason["contribution"] for reason in one["reasons"]]
            assert sum(parts) == pytest.approx(one["score"], abs=1e-4)


@pytest.mark.parametrize("name", ["drift", "ctf-als"])
def test_attributes_place_a_new_user_and_outlast_a_restart(name, start, model_file, log):
    values = log.user_attributes.rows(["u03"]).row(0, named=True)
    client, model = start(name), dr.load(model_file(name))
    placed = expected(model, ["new"], attributes=[{"user": "new", **values}])
    assert placed != served(client, ["new"])
    assert served(client, ["new"], attributes=values) == placed
    assert client.put("/v1/users/new", json={"attributes": values}).status_code == 200
    assert served(client, ["new"]) == served(start(name), ["new"]) == placed


@pytest.mark.parametrize("name", ["drift", "ctf-als"])
def test_attributes_label_an_item(name, start):
    client = start(name)
    served(client)
    client.put("/v1/items/i01", json={"attributes": {"title": "Tea", "topic": "drinks"}})
    items = client.get("/v1/recommendations?user=u01&seen=allow&where=topic=drinks").json()["items"]
    assert [(one["item"], one["label"]) for one in items] == [("i01", "Tea")]
    assert client.get("/v1/items?search=TEA").json()["items"] == [{"item": "i01", "label": "Tea"}]
    wrong = client.put("/v1/items/i01", json={"attributes": {"colour": "red"}})
    assert refused(wrong) == (422, "attributes.colour")


def test_a_flag_is_an_attribute(start, log, tmp_path):
    items = {"item": ["i01", "i02"], "sold": [True, False]}
    dr.Drift().fit(log, items=items).save(tmp_path / "flags.driftrec")
    start(tmp_path / "flags.driftrec").put("/v1/items/i03", json={"attributes": {"sold": True}})
    listed = served(start(tmp_path / "flags.driftrec"), ["u01"], seen="allow", where={"sold": True})
    assert {row[1] for row in listed} == {"i01", "i03"}


def test_history_has_the_training_log_and_the_journal(start, log):
    client = start(refits=True)
    send(client, event(user="u01", item="novelty"))
    periods = client.get("/v1/history?user=u01").json()["periods"]
    had = log.to_frame().filter(user="u01")
    assert sum(period["events"] for period in periods) == len(had) + 1
    assert sum(period["new"] for period in periods) == had["item"].n_unique() + 1
    assert len(periods) > 3


def test_metrics_count_events_and_requests(start):
    client = start()
    send(client, event(1), event(2))
    client.get("/v1/recommendations")
    text = client.get("/metrics").text
    assert "driftrec_events_total 2.0" in text
    assert 'driftrec_request_seconds_count{endpoint="recommend",status="422"} 1.0' in text


def test_put_stores_values_that_filters_match(start, log, tmp_path):
    items = {"item": ["i01", "i02", "i03"], "brand": ["a"] * 3, "stock": [True, False, None]}
    dr.create("popular").fit(log, items=items).save(path := tmp_path / "model.driftrec")
    client = start(path)

    def matching(**where):
        return {row[1] for row in served(client, ["u01"], seen="allow", where=where)}

    assert matching(stock=[True, False]) == {"i01", "i02"}
    client.put("/v1/items/i01", json={"attributes": {"brand": " Cafe\u0301 "}})
    assert matching(brand="Caf\xe9") == {"i01"}
    client.put("/v1/items/i02", json={"attributes": {"brand": ["x", " z"]}})
    client = start(path)
    assert matching(brand=["z", "a"]) == {"i02", "i03"}
