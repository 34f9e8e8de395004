"""A team of any size learns what one machine learns. These teams are threads."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftrec as dr
from driftrec.data.clock import DAY, YEAR
from driftrec.data.whole import WholeLog
from driftrec.models import remote, shards
from tests.cluster.states import assert_same
from tests.teams import together


def usual():
    return dr.simulate(12_000, users=500, seed=1)


def unrated_with_ties():
    log = dr.simulate(6000, ratings=False, seed=2)
    return replace(log, time=log.time // (20 * DAY) * 20 * DAY, user_attributes=None)


def counted_with_gaps_and_strays():
    log = dr.simulate(6000, seed=3)
    time = log.time + (np.arange(6000) > 4000) * 300 * DAY
    time[:2], time[-1] = 0, time[-1] + 30 * YEAR
    return replace(log, time=time, count=1.0 + np.arange(6000) % 5)


def one_user_does_nearly_all():
    log = dr.simulate(3000, users=40, seed=4)
    return replace(log, user=np.where(np.arange(3000) % 50, 39, log.user).astype(np.int32))


def users_arrive_in_turn():
    """The first member has no event after any cut, and the last has none before one."""
    log = dr.simulate(3000, users=30, seed=5)
    late = np.searchsorted(log.time, log.time[-1] - 20 * DAY)
    user = np.where(np.arange(3000) < late, np.arange(3000) // 150, 20 + np.arange(3000) % 10)
    more = np.r_[:3000, np.tile(np.arange(late, 3000), 20)]
    return replace(log, user=user.astype(np.int32)).take(more)


def four_events():
    rows = [("a", "x", 1), ("b", "x", 2), ("c", "y", 2), ("d", "x", 9)]
    return dr.read_events(pl.DataFrame(rows, ["user", "item", "time"], orient="row"))


def crowded():
    """Items and periods have more cells than are sampled, and queues and rings wrap around."""
    return dr.simulate(120_000, users=20_000, items=12, span="10d", seed=6)


LOGS = [
    usual,
    unrated_with_ties,
    counted_with_gaps_and_strays,
    one_user_does_nearly_all,
    users_arrive_in_turn,
    four_events,
    crowded,
]
MODELS = {"drift": {}, "ctf-als": {"rank": 32, "iterations": 3}}


def on_a_team(model, log, size):
    log = log.take(np.random.default_rng(0).permutation(len(log)))

    def member(executor):
        share = remote._slices(log, size)[executor.team.member]
        part, _ = remote._fit(type(model), model.settings, executor, share)
        return remote._split(part), part.model.recommend()

    return zip(*together(size, member), strict=True)


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize("make", LOGS)
@pytest.mark.parametrize("name", MODELS)
def test_a_team_learns_and_lists_as_one_machine_does(name, make, size):
    log = make()
    local = dr.create(name, **MODELS[name]).fit(log)
    states, lists = on_a_team(local, log, size)
    for shared, _ in states[1:]:
        assert_same(states[0][0], shared)
    assert_same(local._whole_state(), shards.joined(states[0][0], [own for _, own in states]))
    assert_frame_equal(local.recommend(), pl.concat(lists))


@pytest.mark.parametrize("without", ["neighbours", "streams,taste"])
def test_so_does_drift_without_some_signals(without):
    local = dr.Drift(without=without).fit(usual())
    assert_frame_equal(local.recommend(), pl.concat(list(on_a_team(local, usual(), 3))[1]))


def test_rounds_change_nothing(monkeypatch):
    """Few items and many events are what makes windows travel instead of whole streams."""
    log = dr.simulate(30_000, items=4, span="30y")
    local = dr.Drift().fit(log)
    monkeypatch.setattr("driftrec.kernels.team._ROWS_IN_A_PARCEL", 500)
    monkeypatch.setattr("driftrec.kernels.team._BYTES_IN_A_PARCEL", 9000)
    monkeypatch.setattr("driftrec.signals.item_side._EVENTS_IN_A_ROUND", 700)
    monkeypatch.setattr("driftrec.signals.streams._OCCURRENCES_IN_A_ROUND", 300)
    assert_frame_equal(local.recommend(), pl.concat(list(on_a_team(local, log, 2))[1]))


def test_each_member_holds_its_share_of_the_events_and_their_places_in_the_whole():
    log = counted_with_gaps_and_strays()
    whole, times = log.ordered().to_frame(), np.sort(log.time)

    def member(executor):
        own = remote.dealt(remote._slices(log, 3)[executor.team.member], executor.team).ordered()
        assert_frame_equal(own.to_frame(), whole[own.position])
        ends = np.flatnonzero(np.diff(times) > DAY // 2) + 1
        gaps = WholeLog(own).gaps(DAY // 2)
        np.testing.assert_array_equal(gaps, [ends, times[ends - 1], times[ends]])
        return len(own)

    assert together(3, member) == pytest.approx([2000] * 3, rel=0.1)
