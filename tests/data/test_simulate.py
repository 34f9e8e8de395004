import sys

import numpy as np
import pytest

from driftrec import InputError, simulate
from driftrec.data.habits import REPEATING, repeat_share


def test_a_seed_fixes_the_log():
    one, same, other = (simulate(2000, seed=seed).to_frame() for seed in (1, 1, 2))
    assert one.equals(same) and not one.equals(other)
    assert one.height == 2000 and one["time"].is_sorted()
    assert set(one["rating"]) == {1, 2, 3, 4, 5}


def test_the_size_of_a_chunk_changes_nothing(monkeypatch):
    whole = simulate(2000).to_frame()
    monkeypatch.setattr(sys.modules[simulate.__module__], "_CHUNK", 7)
    assert simulate(2000).to_frame().equals(whole)


def test_popularity_has_a_long_tail():
    counts = np.sort(np.bincount(simulate(50_000).item))[::-1]
    assert counts[: len(counts) // 10].sum() > 0.3 * counts.sum()
    assert counts[0] > 10 * np.median(counts)


def test_repeats_follow_their_setting():
    rare, common = (simulate(20_000, items=5000, repeats=share).ordered() for share in (0, 0.8))
    assert repeat_share(rare) < REPEATING < 0.4 < repeat_share(common)


@pytest.mark.parametrize("sizes", [(1, 1, 1), (20, 3, 5), (10, 100, 1000)])
def test_any_size_works(sizes):
    log = simulate(*sizes)
    assert (len(log), len(log.users), len(log.items)) == sizes


def test_impossible_sizes_are_refused():
    with pytest.raises(InputError, match="at least 1"):
        simulate(0)
    with pytest.raises(InputError, match="GB"):
        simulate(10**13)
