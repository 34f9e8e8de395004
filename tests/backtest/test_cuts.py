import numpy as np
import pytest

from driftrec.backtest.cuts import Truth, Window, last_windows, window_from
from driftrec.data.clock import Clock, Duration

INSTANTS = Clock.INSTANTS


def windows(times, horizon, count=3, clock=Clock.PERIODS):
    return last_windows(clock, np.array(times), Duration.parse(horizon), count)


def test_an_event_at_the_cut_is_a_test_and_one_at_the_end_is_not():
    assert Window(3, 5).rows(np.array([1, 2, 3, 3, 4, 5])) == (slice(2), slice(2, 5))


def test_windows_count_back_from_the_last_event():
    assert windows(range(1, 12), 2) == [(6, 8), (8, 10), (10, 12)]


def test_empty_windows_are_passed_over():
    assert windows([1, 2, 3, 4, 10**9], 1) == [(3, 4), (4, 5), (10**9, 10**9 + 1)]


def test_a_window_needs_a_past():
    assert windows([1, 2], 1) == [(2, 3)]
    assert windows([1, 2], 5) == []
    assert windows([1] + [2] * 20 + [3] * 20, 1) == [(3, 4)]


@pytest.mark.parametrize(
    ("horizon", "cuts"),
    [
        ("1mo", ["2024-02-01", "2024-03-01"]),
        ("1w", ["2024-03-18", "2024-03-25"]),
        ("6h", ["2024-03-31 04:00", "2024-03-31 10:00"]),
    ],
)
def test_cuts_fall_on_whole_days_or_hours(horizon, cuts):
    times = np.linspace(INSTANTS.tick("2023-06-01"), INSTANTS.tick("2024-03-31T15:20"), 5000)
    found = windows(times.astype(np.int64), horizon, 2, INSTANTS)
    assert [INSTANTS.show(window.cut) for window in found] == cuts


def test_a_month_from_a_cut_is_a_calendar_month():
    window = window_from(INSTANTS, INSTANTS.tick("2024-02-01"), Duration.parse("1mo"))
    assert INSTANTS.show(window.end) == "2024-03-01"


@pytest.mark.parametrize("repeats", [True, False])
def test_the_truth_equals_one_made_of_sets(repeats):
    past, test = np.random.default_rng(0).integers(0, 12, (2, 2, 80)).astype(np.int32)
    had, wanted = (set(map(tuple, events.T.tolist())) for events in (past, test))
    truth = Truth.of(past, test, repeats=repeats)
    pairs = list(zip(truth.users[truth.row].tolist(), truth.item.tolist(), strict=True))
    assert pairs == sorted(wanted if repeats else wanted - had)
    assert truth.repeated.tolist() == [pair in had for pair in pairs]
