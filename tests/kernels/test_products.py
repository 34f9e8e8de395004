import numpy as np
import pytest

from driftrec.kernels.products import ItemVectors
from driftrec.kernels.rows import SortedRows
from driftrec.kernels.topk import select

ALL, NO_KEYS = np.empty(0, bool), np.empty(0, np.int32)


def check(users, items, k, allowed=ALL, seed=0):
    """Require the search to agree with a selection from all scores. Returns the share scored."""
    random, vectors = np.random.default_rng(seed), ItemVectors(items)
    pairs = (random.integers(size, size=300, dtype=np.int32) for size in (len(users), len(items)))
    barred = SortedRows.of_pairs(*pairs, len(users)).arrays
    filters = (allowed, barred, np.arange(len(users), dtype=np.int32) - 1)
    found, expected = ([np.zeros((len(users), k), kind) for kind in ("i4", "f4")] for _ in "ab")
    scored = vectors.search(users, *filters, *found)
    starts = np.arange(len(users) + 1) * len(items)
    select(starts, NO_KEYS, vectors.scores(users).ravel(), *filters, *expected)
    assert np.array_equal(found[0], expected[0]) and found[1].tobytes() == expected[1].tobytes()
    return scored / starts[-1]


@pytest.mark.parametrize("seed", range(40))
def test_a_search_finds_what_scoring_everything_does(seed):
    random = np.random.default_rng(seed)
    count, rank = random.choice([1, 64, 127, 128, 129, 900]), random.choice([1, 3, 21])
    items = random.normal(size=(count, rank)) * random.lognormal(0, 2, (count, 1))
    users = random.normal(size=(30, rank))
    if seed % 2:  # many ties, and vectors of zeros
        users, items = users.round(), items.clip(-2, 2).round()
    allowed = random.random(count) < random.choice([0.01, 0.5]) if seed % 3 else ALL
    check(users, items, random.choice([1, 10, 200]), allowed, seed)


def test_a_long_tail_is_not_scored():
    random = np.random.default_rng(0)
    items = random.normal(size=(20_000, 8)) * random.lognormal(0, 1, (20_000, 1))
    assert check(random.normal(size=(50, 8)), items, 10) < 0.05


@pytest.mark.parametrize("scale", [1e-22, 1, 1e19])
def test_rounding_loses_no_item_that_points_the_users_way(scale):
    random = np.random.default_rng(0)
    for user in random.normal(size=(10, 1, 64)) * scale:
        check(user, user * (1 + 1e-7 * random.normal(size=(1000, 64))), 5)


def test_values_that_are_not_finite_hide_no_other_item():
    random = np.random.default_rng(0)
    users, items = random.normal(size=(9, 4)), random.normal(size=(700, 4))
    users[1, 0], users[2, 0], users[3] = np.nan, np.inf, 0
    items[::3, 1], items[500, 2], items[1, 0] = np.nan, np.inf, -np.inf
    check(users, items, 10)
