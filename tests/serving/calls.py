"""Short ways to use a service, and to say what the library would answer."""

import json
import time

import polars as pl

END = 1_735_689_600  # the simulated log ends here, in Unix seconds
USERS = ["u01", "u02", "u17", "stranger"]


def event(number=0, **fields):
    user, item = f"u{1 + number % 20:02}", f"i{1 + number % 50:02}"
    return {
        "id": f"e{number}",
        "user": user,
        "item": item,
        "time": END + number,
        "rating": 4,
    } | fields


def send(client, *events):
    return client.post("/v1/events", json={"events": events})


def frame(*events):
    columns = pl.DataFrame(events).select("user", "item", "time", pl.col("rating").cast(pl.Float64))
    return columns.with_columns((pl.col("time") * 10**6).cast(pl.Datetime("us", "UTC")))


def status(client):
    return client.get("/v1/status").json()


def exported(client, **query):
    return [json.loads(line) for line in client.get("/v1/events", params=query).iter_lines()]


def served(client, users=USERS, **options):
    lists = client.post("/v1/recommendations", json={"users": users, **options}).json()["lists"]
    return [
        (one["user"], i["item"], i["score"], one["cold"]) for one in lists for i in one["items"]
    ]


def expected(model, users=USERS, **options):
    return model.recommend(users, **options).select("user", "item", "score", "cold").rows()


def refused(answer):
    assert answer.json()["error"]
    return answer.status_code, answer.json()["field"]


def until(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
