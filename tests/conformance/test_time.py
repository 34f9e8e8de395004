"""Order, shifts, gaps and stray dates."""

from datetime import UTC, datetime

import polars as pl
import pytest

from tests.conformance import logs
from tests.conformance.logs import DAY, SECOND
from tests.conformance.quick import FOLLOW_TASTE
from tests.conformance.subject import (
    assert_close,
    assert_same,
    assert_sound,
    everything,
    listed,
    needs,
)


def with_event(log, time):
    return pl.concat([log, log.head(1).with_columns(time=time)])


def test_shuffled_rows_give_the_same_model(subject):
    tables = (subject.log(logs.shop()), logs.shop_users(), logs.shop_items())
    shuffled = [table.sample(fraction=1, shuffle=True, seed=1) for table in tables]
    assert_same(everything(subject.fit(*shuffled)), everything(subject.shop()))


def test_moving_every_time_by_whole_weeks_gives_the_same_model(subject):
    moved = logs.shop().with_columns(pl.col("time") - 1003 * 7 * DAY)
    assert_close(everything(subject.fit_shop(moved)), everything(subject.shop()))


def test_times_one_second_apart_keep_their_order(subject):
    """Single precision tells such times apart in January 1970, and not today."""
    today = logs.shop().with_columns(time=logs.START + pl.duration(seconds=pl.int_range(pl.len())))
    weeks = (logs.START - datetime(1970, 1, 1, tzinfo=UTC)).days // 7
    model = subject.fit(today)
    assert model.ledger.clock.moment(model.ledger.now) == today["time"].max()
    early = subject.fit(today.with_columns(pl.col("time") - weeks * 7 * DAY))
    assert_close(everything(model), everything(early))


def test_a_gap_of_ten_thousand_half_lives_gives_no_nan(subject):
    before = pl.col("time") < logs.day(28)
    ancient = pl.when(before).then(pl.col("time") - 40 * 365 * DAY).otherwise("time")
    log = logs.shop().filter(before | (pl.col("user") != "u50")).with_columns(time=ancient)
    lists = everything(subject.fit(log, horizon="1h"))
    assert_sound(lists)
    assert len(lists) == 14 * logs.SHOP_ITEMS  # a NaN would be left out of its list


def test_looking_centuries_ahead_gives_no_nan(subject):
    lists = everything(subject.shop(), ["u50", "described", "nobody"], at="2900-01-01")
    assert_sound(lists)
    assert len(lists) == 3 * logs.SHOP_ITEMS


@pytest.mark.parametrize(("year", "near_end"), [(1970, 0), (2099, 55)])
def test_a_stray_date_counts_at_the_near_end_with_a_notice(subject, year, near_end, caplog):
    stray = subject.fit(with_event(logs.shop(), datetime(year, 1, 1, tzinfo=UTC)))
    assert str(year) in caplog.text
    assert (stray.describe()["start"], stray.describe()["now"]) == ("2024-01-01", "2024-02-25")
    plain = subject.fit(with_event(logs.shop(), logs.day(near_end)))
    assert_close(everything(stray), everything(plain))


@needs("update")
def test_a_stray_date_in_an_update_does_not_become_now(subject, caplog):
    stray, plain = subject.fit_shop(), subject.fit_shop()
    stray.update(subject.log(logs.events([("u50", "i80", 75 * 365)])))
    plain.update(subject.log(logs.events([("u50", "i80", 55)])))
    assert "2098" in caplog.text
    assert stray.describe()["now"] == "2024-02-25"
    assert_same(everything(stray), everything(plain))


@needs(lambda subject: subject.name in FOLLOW_TASTE)
@pytest.mark.parametrize("step", [DAY, SECOND], ids=["days", "seconds"])
def test_three_times_lately_beats_ten_times_long_ago(subject, step):
    model = subject.fit(logs.moving_on(step))
    for user in range(12):
        items = listed(model, f"u{user}", seen="allow")
        assert items.index(f"B{user % 3}") < items.index(f"A{user % 3}")
