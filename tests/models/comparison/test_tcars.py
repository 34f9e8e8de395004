"""TCARS."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from driftrec.kernels.executor import Threads
from driftrec.models.tcars import TCARS, matrices
from driftrec.models.tcars.communities import memberships, similarity_graph
from driftrec.models.tcars.rules import mine, premises
from tests.models.comparison.planted import events, grid, hit_share


def thin(random, *shape):
    return (random.random(shape) * (random.random(shape) < 0.4)).astype(np.float32)


def top(matrix, k):
    return matrix * (matrix >= np.sort(matrix, axis=1)[:, [-k]])


@pytest.mark.parametrize("seed", range(3))
def test_the_graph_links_each_user_to_their_nearest(seed, monkeypatch):
    monkeypatch.setattr(matrices, "_PRODUCTS_IN_A_BLOCK", 50)
    weights = thin(np.random.default_rng(seed), 15, 30)
    unit = weights / np.linalg.norm(weights, axis=1, keepdims=True)
    nearest = top(unit @ unit.T * (1 - np.eye(15)), 3)
    graph = similarity_graph(csr_array(weights), 3, Threads(2))
    np.testing.assert_allclose(graph.toarray(), np.maximum(nearest, nearest.T), atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_rules_have_their_literal_confidence(seed):
    random = np.random.default_rng(seed)
    weights, members = thin(random, 12, 9), thin(random, 12, 3)
    held = np.einsum("uc,ui->uci", members, weights).reshape(12, -1)
    held = held[:, (held > 0).sum(axis=0) >= 2]
    found = premises(csr_array(weights), csr_array(members))
    np.testing.assert_allclose(found.toarray(), held, atol=1e-6)
    confidence = held.T @ weights / (held.sum(axis=0)[:, None] + 0.5)
    rules = mine(found, csr_array(weights), 4, 0.5, Threads(1))
    np.testing.assert_allclose(rules.toarray(), top(confidence, 4), atol=1e-6)


def test_a_user_between_two_cliques_is_in_both():
    graph = np.zeros((22, 22), np.float32)  # the last user has no edge
    graph[:10, :10] = graph[10:20, 10:20] = 1 - np.eye(10)
    graph[20, [0, 1, 2, 10]] = graph[[0, 1, 2, 10], 20] = 1
    members = memberships(csr_array(graph), 3, np.random.default_rng(0)).toarray()
    left, right = members[0].argmax(), members[10].argmax()
    assert (members[:10, left] == 1).all()
    assert (members[10:20, right] == 1).all()
    assert members[20, [left, right]].tolist() == [0.75, 0.25]
    assert not members[21].any()


def test_communities_find_what_no_rule_of_everyone_can():
    """Two shelves together, and neither alone, say which of items 40 and 41 comes next."""
    user, item, time = grid(160, 10, 2, 8, np.random.default_rng(0))
    shelf = np.where(time == 1, user % 2, 2 + user // 2 % 2)

    def following(user):
        return 40 + (user + user // 2) % 2

    others = np.arange(40, 160)
    log = events(np.append(user, others), np.append(10 * shelf + item, following(others)), 1)

    def share(model):
        lists = model.fit(log).recommend(range(40), k=1, allow=[40, 41])
        return (lists["item"].cast(int) == following(lists["user"].cast(int))).mean()

    assert share(TCARS()) == 1
    assert share(TCARS(crowd=1)) < 0.7


def test_a_recent_rule_beats_an_old_one_and_not_without_time():
    rows = [(user, item, 1) for user in range(20) for item in (0, 1)]
    rows += [(user, item, 24) for user in range(20, 28) for item in (0, 2)] + [(99, 0, 24)]
    log = events(*np.array(rows).T)
    for half_life, best in (("3", 2), ("100000", 1)):
        model = TCARS(half_life=half_life, crowd=1)
        assert hit_share(model, log, lambda _, item: item == best, [99], seen="exclude")  # noqa: B023
