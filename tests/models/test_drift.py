"""What `drift` promises beyond the conformance suite."""

import copy
import io
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import driftrec as dr

END = datetime(2025, 1, 1, tzinfo=UTC)


def events(rows, columns=("user", "item", "time")):
    """Rows whose time is a number of days before `END`."""
    dated = [(user, item, END - timedelta(days), *rest) for user, item, days, *rest in rows]
    return pl.DataFrame(dated, list(columns), orient="row")


def listed(model, user, k=10, **filters):
    return model.recommend(user, k, **filters)["item"].to_list()


@pytest.fixture(scope="module")
def log():
    return dr.simulate(30_000, ratings=False)


@pytest.fixture
def model(log):
    return dr.Drift().fit(log)


def test_it_beats_each_simple_model_on_planted_drift():
    log = dr.simulate(100_000, ratings=False)
    result = dr.evaluate(log, ["drift", "recent", "neighbours", "popular"], cuts=2)
    assert result.verdict.startswith("drift")
    assert "not significant" not in result.verdict


def test_twenty_events_are_enough():
    model = dr.Drift().fit(dr.simulate(20))
    assert model.recommend(k=2, seen="allow").group_by("user").len()["len"].to_list() == [2] * 3


def test_a_one_star_is_not_a_liking():
    rows = [(f"u{n}", "loved", n, 5) for n in range(10)] + [("u0", "rare", 3, 4)]
    rows += [(f"u{n}", "hated", n, 1) for n in range(20)] + [("u0", "hated", 1, 1)]
    model = dr.Drift().fit(events(rows, ("user", "item", "time", "rating")))
    assert listed(model, "nobody")[0] == "loved"
    assert listed(model, "u0", seen="allow")[-1] == "hated"


@pytest.mark.parametrize("denied", [5, 60, 250])
@pytest.mark.parametrize(("name", "least"), [("popular", 1), ("drift", 0.95)])
def test_denying_the_best_items_gives_the_next_best(name, least, denied):
    model = dr.create(name).fit(dr.simulate(40_000, items=4000, ratings=False))
    users, deny = ["u001", "u002", "u003", "nobody"], listed(model, "nobody", 1000)[:denied]
    assert denied < len(model.ledger.items) / 10  # or else every item would be scored
    ranked = model.recommend(users, 1000, seen="exclude").filter(~pl.col("item").is_in(deny))
    best, lists = (
        ranked.group_by("user").head(10),
        model.recommend(users, seen="exclude", deny=deny),
    )
    assert len(lists.join(best, on=["user", "item"])) >= least * len(best)


def test_a_long_list_of_what_is_popular_is_right_to_its_end():
    model = dr.create("popular").fit(dr.simulate(40_000, items=4000, ratings=False))
    assert listed(model, "nobody", 900) == listed(model, "nobody", 4000)[:900]


def test_a_flag_places_a_stranger_however_it_is_spelled(log):
    users = log.user_attributes.table.select(user=pl.first(), young=pl.col("age") < 40)
    model = dr.Drift().fit(log, users)
    lists = [
        model.recommend(attributes=[{"user": "new", "young": young}])["score"].to_list()
        for young in (True, "True", "FALSE")
    ]
    assert lists[0] == lists[1] != lists[2]


def test_a_year_of_updates_keeps_taste_as_a_fit_would_have_it(log):
    def size(model):
        taste = model._signals.taste
        return np.linalg.norm(taste.users @ taste.items.T)

    early = log.time < np.median(log.time)
    updated = dr.Drift().fit(log.take(early)).update(log.take(~early))
    assert size(updated) < 1.5 * size(dr.Drift().fit(log))


def test_a_copy_goes_on_learning_taste_to_the_last_bit(log):
    model = dr.Drift().fit(log.take(slice(20_000))).update(log.take(slice(20_000, 25_000)))
    model.forget("u007")
    model.update(users=[{"user": "new", "segment": "A"}])
    for twin in (models := (model, copy.deepcopy(model))):
        twin.update(log.take(slice(25_000, None)))
    assert models[0].recommend().equals(models[1].recommend())


def test_a_long_silence_does_not_stretch_the_horizon(log, model):
    frame = log.to_frame()
    later = frame.tail(200).with_columns(pl.col("time").dt.offset_by("15y"))
    resumed = dr.Drift().fit(pl.concat([frame, later]))
    assert resumed.describe()["now"].startswith("2039")
    assert resumed._signals.scale.unit == pytest.approx(model._signals.scale.unit, rel=0.1)


def test_counts_matter():
    rows = [("ann", "a", 1, 1), ("ann", "b", 1, 50), ("bob", "a", 1, 50), ("bob", "b", 1, 1)]
    model = dr.Drift().fit(events(rows, ("user", "item", "time", "count")))
    assert [listed(model, user, seen="allow")[0] for user in ("ann", "bob")] == ["b", "a"]


def test_it_finds_whether_people_repeat(log):
    once = log.to_frame().unique(["user", "item"], keep="first")
    assert dr.Drift().fit(log).describe()["people repeat"]
    assert not dr.Drift().fit(once).describe()["people repeat"]


def topics(log, items):
    return log.item_attributes.rows(items)["topic"].to_list()


def test_a_new_user_is_placed_by_attributes_alone(model, log):
    lists = model.recommend(attributes=pl.DataFrame({"user": ["x", "y"], "segment": ["A", "D"]}))
    assert lists["cold"].all()
    for user, home in (("x", 0), ("y", 3)):
        numbers = [int(t.split()[1]) - 1 for t in topics(log, lists.filter(user=user)["item"])]
        assert np.mean(np.array(numbers) % 6 == home) >= 0.7


def test_a_few_events_place_a_new_user(model, log):
    table = log.item_attributes.table.filter(topic="Topic 5")
    model.update(events([("new", item, 0) for item in table[3:7, 0]]))
    assert topics(log, listed(model, "new", 5, seen="exclude")).count("Topic 5") >= 4


def test_a_new_item_is_recommended_from_its_first_events(model):
    others = model.similar(user="u001", k=500)["user"]
    model.update(events([(user, "novelty", 0) for user in others[:8]]))
    alike, unlike = "u001", others[-1]
    ranks = [listed(model, user, 2000, seen="exclude").index("novelty") for user in (alike, unlike)]
    assert ranks[0] < 60 and ranks[0] < ranks[1] / 2


def test_looking_ahead_fades_a_spike():
    rows = [(f"u{n}", "classic", 300 - n) for n in range(290)]
    rows += [(f"v{n}", "craze", n / 40) for n in range(60)]
    model = dr.Drift(cuts=0).fit(events(rows))
    assert listed(model, "nobody")[0] == "craze"
    assert listed(model, "nobody", at=END + timedelta(200))[0] == "classic"


def test_years_of_silence_leave_the_lists_sound(model):
    before = set(listed(model, "u001", 20))
    model.update(events([(f"late{n}", "novelty", -2000) for n in range(100)]))
    assert model.describe()["now"].startswith("2030")
    assert len(before & set(listed(model, "u001"))) >= 6


def test_evidence_is_in_days_and_labels_and_names_no_other_user(log):
    rows = [("ann", "tea", days) for days in (60, 40, 20, 9)] + [
        ("bob", "jam", 0),
        ("bob", "tea", 0),
    ]
    labels = pl.DataFrame({"item": ["tea", "jam"], "title": ["Green tea", "Plum jam"]})
    explanation = dr.Drift().fit(events(rows), items=labels).explain("ann", seen="allow")
    reasons = explanation.reasons
    assert reasons.filter(signal="memory")["evidence"].item() == "had it 4 times, last 9 days ago"
    assert "Green tea" in reasons.filter(item="jam", signal="streams")["evidence"].item()
    assert "bob" not in str(explanation)


def test_the_story_tells_what_came_and_went():
    rows = [("ann", "tea", days) for days in range(200, 300, 10)]
    rows += [("ann", "coffee", days) for days in range(0, 100, 10)]
    explanation = dr.Drift().fit(events(rows)).explain("ann")
    assert "More of late: coffee. Less than before: tea." in explanation.summary
    assert [name for name in explanation.history["took up"] if name] == ["tea", "coffee"]


@pytest.mark.parametrize("signal", ["memory", "neighbours", "streams", "taste", "trend"])
def test_a_signal_can_be_left_out(log, signal):
    reasons = dr.Drift(without=signal).fit(log.take(slice(4000))).explain("u001").reasons
    assert signal not in reasons["signal"] and reasons["signal"].n_unique() >= 3


def test_similar_items_share_a_topic(model, log):
    item = listed(model, "nobody")[0]
    assert set(topics(log, model.similar(item, k=3)["item"])) == set(topics(log, [item]))


def test_one_stray_rating_does_not_make_the_rest_dislikes():
    rows = [(f"u{n}", "loved", n, 4) for n in range(10)] + [("u1", "odd", 3, 99)]
    model = dr.Drift().fit(events(rows, ("user", "item", "time", "rating")))
    memory = model.explain("u0", seen="allow").reasons.filter(signal="memory")
    assert memory["contribution"].item() > 0 and "low" not in memory["evidence"].item()


def test_a_copy_is_a_model_of_its_own(model):
    before, twin = model.recommend(), copy.deepcopy(model)
    assert twin.recommend().equals(before)
    twin.update(events([("u001", "novelty", 0)]))
    assert model.recommend().equals(before)
    assert copy.deepcopy(dr.Drift(rank=8)).settings.rank == 8


@pytest.mark.parametrize("seed", range(12))
def test_any_run_of_updates_and_erasures_leaves_full_finite_lists(seed):
    random = np.random.default_rng(seed)

    def batch(ids):
        size, reach = random.choice([1, 5, 700]), random.choice([1e-5, 30, 3000])
        columns = (*random.integers(ids, size=(2, size)), random.uniform(-reach, reach, size))
        rows = zip(
            *(column.tolist() for column in (*columns, random.integers(1, 6, size))), strict=True
        )
        return events(rows, ("user", "item", "time", "rating"))

    model = dr.Drift().fit(batch(random.choice([1, 4, 200])))
    for ids in (2, 30, 400):
        model.update(batch(ids))
        user = model.recommend(k=1, seen="allow")["user"][-1]
        reasons = model.explain(user, 3, seen="allow").reasons
        totals = reasons.group_by("item").agg(pl.sum("contribution"), pl.first("score"))
        np.testing.assert_allclose(totals["contribution"], totals["score"], atol=1e-3)
        if ids > 2:
            model.forget(user)
        lists, facts = model.recommend(k=5, seen="allow"), model.describe()
        assert lists.height == facts["users"] * min(5, facts["items"])
        assert lists["score"].is_finite().all()


def test_explain_reads_a_newcomers_attributes_once(model):
    table = b"user,segment\nx,A\n"
    reasons = model.explain("x", 3, attributes=io.BytesIO(table)).reasons
    expected = listed(model, "x", 3, attributes=io.BytesIO(table))
    assert reasons["item"].unique(maintain_order=True).to_list() == expected
