"""The metrics against trec_eval, through ir-measures."""

import ir_measures
import numpy as np
import pytest
from ir_measures import RR, P, Qrel, R, ScoredDoc, SetF, nDCG

from driftrec.backtest.cuts import Truth
from driftrec.backtest.ranking import coverage, ranking_metrics

NOBODY = (np.empty(0, np.int32), np.empty(0, np.int32))


@pytest.mark.parametrize("k", [1, 3, 8, 12])
def test_metrics_equal_those_of_an_independent_library(k):
    random = np.random.default_rng(k)
    users, items = (random.integers(0, size, 500).astype(np.int32) for size in (70, 25))
    truth = Truth.of(NOBODY, (users * 3, items), repeats=True)
    lengths = random.integers(1, 16, len(truth.users))
    lists = np.array([random.permutation(25)[:10] for _ in truth.users], np.int32)
    lists[np.arange(10) >= lengths[:, None]] = -1
    ours = ranking_metrics(truth.hits(lists), truth.sizes(), k)

    right = [Qrel(str(user * 3), str(item), 1) for user, item in zip(users, items, strict=True)]
    run = [  # a short list is filled up with wrong items, which is how F1 at k counts it
        ScoredDoc(str(user), str(item) if item >= 0 else f"wrong {rank}", -float(rank))
        for user, row in zip(truth.users, lists.tolist(), strict=True)
        for rank, item in enumerate((row + [-1] * k)[:k])
    ]
    measures = {"ndcg": nDCG @ k, "recall": R @ k, "precision": P @ k, "f1": SetF, "mrr": RR}
    assert list(measures) == list(ours)
    for name, measure in measures.items():
        theirs = {m.query_id: m.value for m in ir_measures.iter_calc([measure], right, run)}
        assert ours[name] == pytest.approx([theirs[str(user)] for user in truth.users])
        assert 0 < ours[name].mean() < 1


def test_an_empty_list_scores_nothing():
    scores = ranking_metrics(np.zeros((2, 0), bool), np.array([1, 4]), 10)
    assert [values.tolist() for values in scores.values()] == [[0, 0]] * 5


def test_coverage_counts_distinct_items_in_the_first_places():
    lists = np.array([[4, 0, 2], [4, -1, -1]], np.int32)
    assert [coverage(lists, 8, k) for k in (1, 2, 5)] == [1 / 8, 2 / 8, 3 / 8]
