"""Each signal against a literal sum over the events."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import spearmanr

from driftrec import Drift, simulate
from driftrec.data.clock import DAY
from driftrec.data.simulate import plant
from driftrec.kernels.executor import Threads
from driftrec.kernels.team import ALONE
from driftrec.signals import memory, streams, trend
from driftrec.signals.blend import _PULL, Block, Examples, fit_weights
from driftrec.signals.features import COLUMNS, NAMES
from driftrec.signals.rehearsal import Rehearsal
from driftrec.signals.taste_fit import TasteOptions
from driftrec.signals.training import REQUEST
from driftrec.signals.votes import strongest

UNIT = 60 * DAY


@pytest.fixture(scope="module")
def log():
    """Events on whole days, so that an occasion is a distinct (user, item, day)."""
    log = simulate(1200, users=15, items=30, ratings=False)
    return replace(log, time=log.time // DAY * DAY).ordered()


def described(signals, user, moment):
    request = REQUEST._replace(given=np.arange(signals.item_count, dtype=np.int32))
    features = signals.describe(np.array([user], np.int32), moment, request).features
    return dict(zip(NAMES, features.T.astype(float), strict=True))


@pytest.mark.parametrize("late", [False, True])
def test_memory_and_trend_are_decayed_counts_of_occasions(log, late):
    occasions = np.unique(np.column_stack([log.user, log.item, log.time]), axis=0)
    held = np.isin(log.time // DAY % 10, [3]) & (log.time < log.time[-1]) & late
    model = Drift(horizon="60d").fit(log.take(~held))
    distinct = np.unique(np.column_stack([log.user, log.item, log.time])[held], axis=0)
    users, items, times = distinct.T
    model.update(replace(log, user=users.astype(np.int32), item=items.astype(np.int32), time=times))
    signals = model._signals
    found = described(signals, 3, signals.scale.moment(int(log.time[-1])))
    ages = (log.time[-1] - occasions[:, 2]) / UNIT
    for half_life in memory.HALF_LIVES:
        weights = np.exp2(-ages / half_life) * (occasions[:, 0] == 3)
        expected = np.log2(1 + 20 * np.bincount(occasions[:, 1], weights))
        np.testing.assert_allclose(found[f"had, half-life {half_life:g}"], expected, atol=1e-3)
    for half_life in trend.HALF_LIVES:
        expected = np.log2(1 + np.bincount(occasions[:, 1], np.exp2(-ages / half_life)))
        np.testing.assert_allclose(found[f"popular, half-life {half_life:g}"], expected, atol=1e-3)


def test_the_likelihood_of_a_pace_is_its_sum_over_pairs(log):
    signals = Rehearsal(log, UNIT, (), Threads(1)).finish()
    items, times = np.unique(np.column_stack([log.item, log.time])[log.user == 3], axis=0).T
    lags = (times[:, None] - times) / UNIT
    same = (items[:, None] == items) & (lags > 0)
    rates = memory.GRID_RATES.astype(float)
    everything = np.exp2(-lags[lags > 0, None] * rates).sum(axis=0)
    expected = (-np.log(2) * lags[same].mean() * rates - np.log(everything)) * same.any(
        axis=1
    ).sum()
    np.testing.assert_allclose(signals.memory.pace_evidence(np.array([3]))[0], expected, rtol=1e-3)


def test_planted_paces_are_recovered_and_are_not_activity():
    planted = plant(100_000, users=400, items=4000, repeats=0.6, ratings=False)
    log = planted.log.ordered()
    found, truth = (
        memory.user_half_lives(log, UNIT),
        planted.half_lives[np.unique(planted.log.user)],
    )
    known, activity = ~np.isnan(found), np.bincount(log.user)
    assert spearmanr(found[known], truth[known]).statistic > 0.8
    assert abs(spearmanr(found[known], activity[known]).statistic) < 0.2
    assert 2 / 3 < np.median(found[known] / truth[known]) < 3 / 2


def test_links_are_cosines_of_nearby_occurrences(log):
    room = (np.bincount(log.user), np.bincount(log.item))
    held, weights = streams.Streams(*room, np.array([0, 30]), ALONE), np.ones(len(log), np.float32)
    held.note(log.item, weights, held.extend(log.user, log.item, weights))
    links = held.links(np.arange(30), Threads(2))
    near, counts = Counter(), np.bincount(log.item)
    for user in range(15):
        history = log.item[log.user == user].tolist()
        for place, item in enumerate(history):
            near.update((item, other) for other in history[max(0, place - 10) : place + 11])
    for item in range(30):
        found = dict(zip(links.row(item), links.arrays.values[links.span(item), 0], strict=True))
        expected = {
            other: count / np.sqrt((counts[item] + 3) * (counts[other] + 3))
            for (one, other), count in near.items()
            if one == item != other
        }
        assert found == pytest.approx(expected, rel=1e-5)


def test_neighbours_vote_with_their_likeness_and_their_recent_items(log):
    log = log.take(slice(-300, None)).ordered()
    signals = Rehearsal(log, UNIT // 2, ("neighbours",), Threads(1)).finish()
    shape, occasions = (len(log.users), len(log.items)), {}
    for user, item, time in zip(log.user, log.item, log.time, strict=True):
        occasions[user, item, time] = 2 ** ((time - log.time[-1]) / signals.scale.unit / 8)
    lately, counts = np.zeros((2, *shape))
    for (user, item, _), weight in occasions.items():
        lately[user, item] += weight
        counts[user, item] += 1
    own = np.zeros(shape[1])
    mine = [(item, weight) for (user, item, _), weight in occasions.items() if user == 3]
    for back, (item, weight) in enumerate(mine[::-1]):
        own[item] += weight * 2 ** (-back / 48)
    likeness = lately @ (own / np.sqrt(1 + counts.sum(axis=0))) / np.sqrt(counts.sum(axis=1) + 10)
    likeness[3] = 0
    votes = likeness @ lately
    found = described(signals, 3, signals.scale.moment(int(log.time[-1])))["neighbours, linear"]
    np.testing.assert_allclose(found / 2, (votes / votes[own == 0].max()).clip(max=4), rtol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_the_strongest_are_found_to_within_a_bin(seed):
    random = np.random.default_rng(seed)
    strengths = (random.lognormal(0, 2, 500) * (random.random(500) < 0.5)).astype(np.float32)
    for wanted in (1, 40, 400):
        found = np.empty(wanted, np.int32)
        found = found[: strongest(np.arange(500, dtype=np.int32), strengths, found)]
        assert len(set(found)) == min(wanted, np.count_nonzero(strengths))
        assert np.delete(strengths, found).max() <= 1.07 * strengths[found].min()


def test_a_cut_sees_nothing_of_what_follows_it(log):
    future = log.time > log.time[-1] - UNIT
    edited, seen = replace(log, item=np.where(future, 29 - log.item, log.item)), []
    for version in (log, edited):
        taste = TasteOptions(32, 4.0, 18.0, 0.0, 0.1, 0)
        rehearsal = Rehearsal(version, UNIT, COLUMNS, Threads(1), taste)
        cut = next(rehearsal.cuts(1, seed=0))
        seen.append(rehearsal.signals.describe(cut.users, cut.moment, REQUEST))
    np.testing.assert_array_equal(seen[0].slate.items, seen[1].slate.items)
    np.testing.assert_array_equal(seen[0].features, seen[1].features)


def test_the_blend_finds_planted_weights_whatever_each_users_appetite():
    random, planted, blocks = np.random.default_rng(0), np.array([1.0, -0.5, 0.0]), []
    for _ in range(3):
        user = np.repeat(np.arange(100), 200)
        appetite = random.normal(-2, 1, 100)[user]
        features = (random.normal(size=(len(user), 3)) + appetite[:, None]).astype(np.float32)
        chance = 1 / (1 + np.exp(-(features @ planted + appetite / 2)))
        taken = (random.random(len(user)) < chance).astype(np.float32)
        importance = np.full(len(user), _PULL, np.float32)
        blocks.append(Block(100, [Examples(np.arange(3), features, user, taken, importance)]))
    found = fit_weights(blocks, np.full((1, 4), 0.25, np.float32), Threads(2))
    np.testing.assert_allclose(found[0], [*planted, 0.25], atol=0.06)
