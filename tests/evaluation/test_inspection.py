import numpy as np
import polars as pl
import pytest

import driftrec as dr
from driftrec.data.clock import DAY
from driftrec.data.simulate import plant
from tests.conformance import logs


def test_activity_worked_by_hand():
    rows = [("ann", "a", 0), ("ann", "b", 1), ("bob", "a", 1), ("ann", "a", 4), ("eve", "c", 5)]
    found = dr.inspect(logs.events(rows), period="2d")
    assert found.activity.rows() == [
        (logs.day(0), 3, 2, 2, 2, 2, 0, None),
        (logs.day(4), 2, 2, 2, 1, 1, 0.5, 0.5),
    ]
    facts = found.facts
    assert (facts["events"], facts["users"], facts["items"], facts["span"]) == (5, 3, 3, "5 days")
    assert facts["taste drift"].startswith("unknown")
    assert "events: 5" in str(found)


def test_rows_set_aside_ratings_and_attributes_are_reported():
    log = logs.rated(logs.shop()).with_columns(pl.col("user").replace("u50", None))
    facts = dr.inspect(log, users=logs.shop_users()).facts
    aside = [count for name, count in facts.items() if name.startswith("set aside")]
    assert aside == [log["user"].null_count()]
    assert facts["ratings"].startswith("1 to 5")
    assert facts["user attributes"] == "age, town (for 13 of 13 users)"


@pytest.mark.parametrize("time", [pl.lit(logs.START), pl.int_range(pl.len()) + 1])
def test_one_moment_and_period_numbers(time):
    assert dr.inspect(logs.small().with_columns(time=time)).activity["events"].sum() == 9


def test_planted_half_lives_are_found_in_order():
    planted = plant(60_000, users=200, ratings=False)
    found = dr.inspect(planted.log).half_lives
    truth = planted.half_lives[planted.log.users.find(found["user"])] / DAY
    assert np.corrcoef(np.log(truth), np.log(found["half_life_days"]))[0, 1] > 0.5


def test_months_are_those_of_the_calendar():
    activity = dr.inspect(logs.shop(), period="1mo").activity
    assert activity["start"].to_list() == [logs.day(0), logs.day(31)]


def test_the_typical_half_life_says_how_many_users_it_rests_on():
    log = plant(3000, users=40, ratings=False).log.to_frame()
    found = dr.inspect(
        pl.concat([log, log[:500].with_columns(user=pl.format("new{}", pl.int_range(500)))])
    )
    assert (
        f"the {len(found.half_lives)} of {found.facts['users']} users" in found.facts["taste drift"]
    )
