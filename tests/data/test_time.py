"""Clocks, lengths, periods, and the rule for stray dates."""

from datetime import date, datetime, timedelta, timezone

import numpy as np
import pytest

from driftrec.data.clock import DAY, YEAR, Clock, Duration
from driftrec.data.ids import Ids
from driftrec.data.log import EventLog
from driftrec.data.periods import Periods
from driftrec.data.timeline import Timeline
from driftrec.errors import InputError

CLOCK = Clock.INSTANTS


def test_every_spelling_of_a_moment_gives_one_tick():
    east = datetime(2024, 1, 31, 2, tzinfo=timezone(timedelta(hours=2)))
    spellings = [east, date(2024, 1, 31), "2024-01-31", "20240131", 1706659200, "1706659200"]
    spellings += [np.datetime64("2024-01-31", unit) for unit in ("D", "s", "ns")]
    assert {CLOCK.tick(moment) for moment in spellings} == {1706659200 * 10**6}


@pytest.mark.parametrize(
    "moment", ["soon", float("nan"), float("inf"), 1e18, None, np.datetime64("NaT", "s")]
)
def test_a_moment_that_is_none_is_refused(moment):
    for clock in Clock:
        with pytest.raises(InputError, match="Cannot read the time"):
            clock.tick(moment)


def test_lengths():
    assert Duration.parse("2 Weeks").ticks(CLOCK) == 14 * DAY
    assert Duration.parse(3).ticks(Clock.PERIODS) == 3
    for text in ("3m", "0d", "-1d", "5000y"):
        with pytest.raises(InputError, match="such as 30d"):
            Duration.parse(text)
    with pytest.raises(InputError, match="needs a unit"):
        Duration.parse("30").ticks(CLOCK)


def test_months_follow_the_calendar():
    periods = Periods(CLOCK, Duration.parse("1mo"), CLOCK.tick("2024-04-01"))
    days = [date(2019, 1, 1) + timedelta(day) for day in range(1917)]
    ages = periods.ages(np.array([CLOCK.tick(day) for day in days]))
    assert ages.tolist() == [(2024 - day.year) * 12 + 3 - day.month for day in days]


def test_empty_periods_get_no_number():
    numbers, ages = Periods.covering(Clock.PERIODS, 0, 5000, "1").occupied(
        np.array([0, 4999, 5000])
    )
    assert (numbers.tolist(), ages.tolist()) == ([0, 1, 2], [5000, 1, 0])


def timeline_of(days):
    users = np.arange(len(days), dtype=np.int32)
    return Timeline.of(EventLog(Ids(), Ids(), users, users, np.array(days) * DAY, clock=CLOCK))


def test_strays_at_either_end_do_not_set_the_span(caplog):
    timeline = timeline_of([-20000, *range(50), 30000])
    assert (timeline.start, timeline.now) == (0, 49 * DAY)
    assert caplog.text.count("far outside") == 2


def test_a_gap_with_a_quorum_beyond_it_is_real(caplog):
    assert timeline_of([*range(100), 3000, 3001, 3002]).now == 3002 * DAY
    assert "silent" in caplog.text


def test_in_a_busy_log_a_wrong_year_is_a_stray():
    days = [n // 10 for n in range(10_000)]
    timeline = timeline_of([*days, 999 + 340])
    assert timeline.now == timeline.admit(1, (999 + 340) * DAY) == 999 * DAY
    assert Timeline.restore(timeline.state()) == timeline
    assert timeline.admit(1, 1200 * DAY) == 1200 * DAY
    assert timeline_of([365 * (day // 100) for day in days]).admit(1, 3650 * DAY) == 3650 * DAY


def test_a_stream_crosses_a_gap_only_with_a_quorum():
    timeline = timeline_of(list(range(50)))
    for _ in range(10):  # one visit, however many lines it has
        assert timeline.admit(1, 80 * YEAR) == 49 * DAY
    assert timeline.admit(2, 5 * YEAR) == 49 * DAY
    assert timeline.admit(3, 5 * YEAR) == 5 * YEAR == timeline.now


@pytest.mark.parametrize("seed", range(10))
def test_a_batch_is_admitted_as_its_events_would_be(seed):
    random = np.random.default_rng(seed)
    users = random.integers(5, size=40, dtype=np.int32)
    times = random.integers(100, size=40) * DAY + (random.random(40) < seed / 15) * 9 * YEAR
    batch, single = Timeline(CLOCK), Timeline(CLOCK)
    admitted = [single.admit(*event) for event in zip(users.tolist(), times.tolist(), strict=True)]
    assert batch.admit_all(users, times).tolist() == admitted
    assert batch == single
