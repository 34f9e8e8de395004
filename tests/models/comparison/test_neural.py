"""The neural models on planted structure, and how they treat PyTorch."""

import subprocess
import sys

import numpy as np
import pytest

import driftrec as dr
from driftrec.models.neural.deeprec import DeepRec
from driftrec.models.neural.gru4rec import GRU4Rec
from driftrec.models.neural.rrn import RRN
from tests.models.comparison.planted import (
    events,
    flipping_tastes,
    grid,
    hit_share,
    next_period_rmse,
)

torch = pytest.importorskip("torch")
NAMES = ("rrn", "deeprec", "gru4rec")
SMALL = flipping_tastes(0, users=6, periods=3)


def test_listing_and_loading_models_do_not_import_torch(tmp_path):
    for name in NAMES:
        dr.create(name, epochs=1).fit(SMALL).save(tmp_path / name)
    script = (
        "import sys, driftrec as dr\n"
        "dr.list_models()\n"
        f"assert all(len(dr.load(name).recommend(seen='allow')) for name in {NAMES})\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("name", NAMES)
def test_a_fit_without_torch_says_how_to_install_it(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(dr.UnsupportedError, match=rf'{name} needs PyTorch.*install "\.\[torch\]"'):
        dr.create(name).fit(SMALL)


def test_a_fit_leaves_the_callers_torch_as_it_was():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    with torch.no_grad():
        GRU4Rec(epochs=1).fit(SMALL)
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


def test_a_gpu_is_chosen_when_there_is_one_unless_declined(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    asked = [(True, None), (False, None), (True, "cpu")]
    chosen = [RRN(gpu=gpu).settings.device("rrn", device).type for gpu, device in asked]
    assert chosen == ["cuda", "cpu", "cpu"]


def test_bpr_max_is_its_formula_without_the_target_itself():
    from driftrec.models.neural.networks.gru4rec import bpr_max

    own, others = 0.3, np.array([-1.0, 0.5, 2.0])
    shares = np.exp(others) / np.exp(others).sum()
    wanted = -np.log(shares @ (1 / (1 + np.exp(others - own)))) + 0.7 * shares @ others**2
    same = torch.tensor([[False, False, False, True]])
    loss = bpr_max(torch.tensor([[own]]), torch.tensor([[*others, own]]).float(), same, 0.7)
    assert loss.item() == pytest.approx(wanted, 1e-5)


def test_gru4rec_finds_a_sequence_two_items_deep_and_not_when_shuffled():
    """Users walk a ring one way or the other, so the last item alone is not enough."""

    def place(user, time):
        return (user // 2 + time * (2 * (user % 2) - 1)) % 20

    user, time = np.divmod(np.arange(80 * 25), 25)
    log, settings = events(user, place(user, time), time), {"hidden": 24, "window": 8, "epochs": 25}

    def is_next(user, item):
        return item == place(user, 25)

    assert hit_share(GRU4Rec(**settings), log, is_next) > 0.9
    assert hit_share(GRU4Rec(sequences=False, **settings), log, is_next) < 0.25


def test_deeprec_finds_each_users_shelf_and_not_without_pooling():
    user, item, time = grid(120, 20, 1, 8, np.random.default_rng(0))
    log = events(user, 4 * item + user % 4, time)

    def share(**settings):
        model = DeepRec(embedding=16, negatives=32, **settings)
        return hit_share(model, log, lambda user, item: item % 4 == user % 4, k=5, seen="exclude")

    assert share() > 0.95
    assert share(pooling=False) < 0.35


def test_deeprecs_weighted_loss_lists_rarer_items():
    random = np.random.default_rng(0)
    log = events(np.arange(3000) % 300, random.zipf(1.3, 3000) % 60, 1)
    popular = log["item"].value_counts(sort=True)["item"][:6].to_numpy()

    def share(novelty):
        model = DeepRec(embedding=16, negatives=32, novelty=novelty, epochs=5)
        return hit_share(model, log, lambda _, item: np.isin(item, popular), k=3)

    assert share(0) > 0.9
    assert share(1) < 0.5


def test_rrn_finds_how_tastes_move_and_static_factors_do_not():
    log = flipping_tastes(0, users=100, periods=9)
    assert next_period_rmse(RRN(hidden=16, rank=4, epochs=20), log) < 0.5
    assert next_period_rmse(RRN(hidden=16, rank=4, epochs=20, recurrent=False), log) > 0.7


def test_a_state_of_rrn_has_not_read_its_own_period():
    from driftrec.models.neural.networks.rrn import Tower
    from driftrec.models.paths import Steps

    owner, period = np.array([[1, 0, 0, 0, 1], [0, 2, 0, 1, 2]], np.int32)

    def states(value):
        torch.manual_seed(0)
        steps, settings = Steps.of(owner, period, 2), RRN().settings
        tensor = lambda a: torch.as_tensor(np.float32(a) if a.dtype.kind == "f" else np.int64(a))  # noqa: E731
        return Tower(steps, np.arange(5), np.array(value), 5, settings, tensor).all_states()

    moved = (states([1.0, 1, 1, 1, 1]) != states([1.0, 1, 1, -1, 1])).any(dim=1)
    assert moved.tolist() == [False, False, True, True, False, False, False, False]
