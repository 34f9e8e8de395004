"""Fits on one of PyTorch's devices. The card's refusals are tested on a mock of `torch.cuda`."""

import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import torch
from polars.testing import assert_frame_equal

import driftrec as dr
from driftrec.cli import main
from driftrec.models import eupd_ctf
from driftrec.tensor import similarity
from driftrec.tensor.device import choose_device, require_room
from driftrec.tensor.device.objective import DeviceObjective
from tests.tensor.test_device import DEVICES

LOG = dr.simulate(1500, 150, 40, seed=0)
COUPLED = [("upd-ctf", {}), ("eupd-ctf1", {}), ("eupd-ctf2", {}), ("eupd-ctf2", {"neighbours": 4})]


def fitted(name="eupd-ctf2", device="cpu", **settings):
    settings = {"rank": 3, "iterations": 6, "period": "1y"} | settings
    return dr.create(name, **settings).fit(LOG, device=device, threads=1)


def forbid(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *_, **__: pytest.fail(f"{name} was called"))


@pytest.fixture
def two_cards(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("name", "settings"), COUPLED)
def test_a_fit_on_a_device_follows_the_default_one(name, settings, device, monkeypatch):
    usual = fitted(name, None, **settings)
    forbid(monkeypatch, eupd_ctf, "CoupledObjective")
    model, again = (fitted(name, device, **settings) for _ in range(2))
    assert model.convergence.values == pytest.approx(usual.convergence.values, rel=1e-4)
    for found, repeated, wanted in zip(model.factors, again.factors, usual.factors, strict=True):
        assert found.dtype == wanted.dtype and found.tobytes() == repeated.tobytes()
        assert np.linalg.norm(found - wanted) <= 1e-4 * np.linalg.norm(wanted)
    assert model.describe().keys() == usual.describe().keys()
    assert model.settings == usual.settings


def test_a_model_from_a_device_lists_without_torch(tmp_path):
    (model := fitted()).save(tmp_path / "model")
    script = (
        "import sys; sys.modules['torch'] = None; import driftrec as dr\n"
        "dr.load('model').recommend().write_parquet('lists')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_frame_equal(pl.read_parquet(tmp_path / "lists"), model.recommend())


def test_the_command_takes_a_device(tmp_path, monkeypatch, capsys):
    def command(device):
        line = "fit log.csv -o model --model eupd-ctf1 --set iterations=3 --threads 1 --device"
        with pytest.raises(SystemExit) as ending:
            main([*line.split(), device])
        return ending.value.code

    monkeypatch.chdir(tmp_path)
    LOG.to_frame().write_csv("log.csv")
    forbid(monkeypatch, eupd_ctf, "CoupledObjective")
    assert command("cpu") == 0 and dr.load("model").convergence.iterations == 3
    assert command("gpu") == 2 and "no device called 'gpu'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "mode", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")]
)
def test_the_callers_torch_changes_nothing_and_is_left_as_it_was(mode):
    threads, wanted = torch.get_num_threads(), fitted().convergence.values
    with mode():
        assert fitted().convergence.values == wanted
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize("name", ["rrn", "deeprec", "gru4rec"])
def test_the_neural_models_take_a_device(name):
    assert dr.create(name, epochs=1).fit(LOG, device="cpu").describe()["device"] == "cpu"
    with pytest.raises(dr.DriftrecError, match=r"cuda:99|CUDA|no cuda"):
        dr.create(name, gpu=False).fit(LOG, device="cuda:99")


def test_a_missing_torch_is_named_before_the_log_is_read(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(dr.UnsupportedError, match=r'on cuda needs PyTorch.*install "\.\[torch\]"'):
        dr.EUPDCTF().fit("absent.csv", device="cuda")


@pytest.mark.parametrize("name", ["gpu", "", "cuda:", "cuda:-1", "cuda:0,1", "meta", 0])
def test_an_unknown_name_is_refused(name):
    with pytest.raises(dr.InputError, match=r"no device called .* cuda:N"):
        choose_device(name, "eupd-ctf2")


def test_a_name_may_have_capitals_and_spaces():
    assert choose_device(" CPU ", "eupd-ctf2") == torch.device("cpu")


def test_a_build_without_cuda_is_told_from_a_machine_without_it(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for built, message in ((False, "built without CUDA"), (True, "no cuda device on this machine")):
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda built=built: built)
        with pytest.raises(dr.UnsupportedError, match=message):
            fitted(device="cuda")


@pytest.mark.parametrize("index", [2, 256])  # PyTorch itself would read 256 as 0
def test_a_card_past_the_last_is_refused(two_cards, index):
    with pytest.raises(dr.InputError, match=f"no cuda:{index}. The last here is cuda:1"):
        fitted(device=f"cuda:{index}")


def test_a_device_without_float64_is_refused(monkeypatch):
    def ones(size, dtype, device):
        if dtype == torch.float64:
            raise TypeError("The framework doesn't support float64.")
        return torch.zeros(size)

    monkeypatch.setattr(torch, "ones", ones)
    assert choose_device("cpu", "rrn").type == "cpu"
    with pytest.raises(dr.UnsupportedError, match="eupd-ctf2 needs float64 arithmetic"):
        dr.EUPDCTF().fit("absent.csv", device="cpu")


def test_a_cards_free_memory_includes_what_pytorch_has_cached(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (1e9, 8e9))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda device: 5e9)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda device: 3e9)
    require_room(torch.device("cuda:1"), 2.9e9, "It", "")
    with pytest.raises(dr.TooLargeError, match=r"3\.1 GB on cuda:1, which has 3\.0 GB free"):
        require_room(torch.device("cuda:1"), 3.1e9, "It", "")


def test_a_z_too_large_for_the_card_is_refused_before_it_is_built(monkeypatch):
    monkeypatch.setattr(eupd_ctf, "choose_device", lambda *_, **__: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (4e5, 4e5))
    forbid(monkeypatch, similarity, "Similarities")
    with pytest.raises(dr.TooLargeError, match=r"GB on cuda, .* rank or neighbours"):
        fitted()


def test_a_card_that_fills_up_gives_a_clear_error_and_keeps_the_old_model(monkeypatch):
    def overflow(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    model = fitted()
    before = model.recommend()
    monkeypatch.setattr(DeviceObjective, "value", overflow)
    with pytest.raises(dr.TooLargeError, match="ran out of memory on cpu"):
        model.fit(LOG, device="cpu", threads=1)
    assert_frame_equal(model.recommend(), before)
