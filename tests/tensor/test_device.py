"""The objective in PyTorch. Tests on `cuda` are skipped on a machine without it."""

import math
import weakref
from collections import Counter

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from driftrec.kernels.executor import Threads
from driftrec.tensor import dense
from driftrec.tensor.device import blocks, parts, sums
from driftrec.tensor.device.objective import DeviceObjective
from driftrec.tensor.device.residence import bytes_needed
from driftrec.tensor.ncg import Limits, minimize
from driftrec.tensor.objective import CoupledObjective
from driftrec.tensor.similarity import similarities
from tests.tensor import reference
from tests.tensor.test_objective import LAYOUTS

CPU = torch.device("cpu")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_cuda)]
REPEATABLE_ON_CUDA = {
    # No arithmetic, or one thread for each number.
    *(
        "view",
        "_unsafe_view",
        "slice",
        "select",
        "split_with_sizes",
        "transpose",
        "expand",
        "alias",
    ),
    *("detach", "_to_copy", "zeros_like", "cat", "stack", "index_select", "sign"),
    *("add", "sub", "sub_", "mul", "mul_", "div", "addcmul"),
    # Trees of a fixed shape, and cuBLAS on one stream.
    *("sum", "linalg_vector_norm", "dot", "mm", "bmm", "addmm_"),
    # One thread for each column of a bag, and one warp for each weight.
    *("_embedding_bag", "_embedding_bag_forward_only"),
    "_embedding_bag_per_sample_weights_backward",
    "index_add_",  # atomic, so the test checks that no row is named twice
}


@pytest.fixture(autouse=True)
def one_thread():
    """On tensors this small, threads only wait for each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def small_parts(monkeypatch):
    """Several parts of each kind, bags of bags of bags, and squares that need filling."""
    monkeypatch.setattr(dense, "_BAND", 64)
    monkeypatch.setattr(blocks, "_SIDE", 24)
    monkeypatch.setattr(sums, "BAG", 3)
    monkeypatch.setattr(parts, "_NUMBERS_ON_A_PROCESSOR", 3000)
    monkeypatch.setattr(parts, "_NUMBERS_ON_A_CARD", 3000)


def random_case(layout, rank, shape=(90, 60, 2), events=450, **options):
    """The counts, and the arguments of an objective."""
    counts = reference.random_counts(rank, shape, events)
    x = reference.cells_of(counts, shape)
    y = csr_array(np.random.default_rng(rank).integers(0, 3, (shape[0], 4)).astype(float))
    return counts, (x, y, similarities(x, 2, Threads(1), **LAYOUTS[layout], **options), rank)


def on(device, case):
    objective = DeviceObjective(*case, torch.device(device))
    point = np.random.default_rng(0).normal(size=objective.layout.size)
    return objective, torch.from_numpy(point).to(device)


class Watch(TorchDispatchMode):
    """Records each call to PyTorch, and the most bytes that their results held at once."""

    def __init__(self):
        super().__init__()
        self.calls, self.held, self.peak = [], {}, 0

    def __torch_dispatch__(self, call, types, args=(), kwargs=None):
        name = call.overloadpacket.__name__
        unreadable = name == "_local_scalar_dense" and args[0].is_meta
        result = 1.0 if unreadable else call(*args, **kwargs or {})
        tensors = [t for t in tree_leaves((args, kwargs, result)) if torch.is_tensor(t)]
        self.calls.append((name, {t.device.type for t in tensors}, {t.dtype for t in tensors}))
        if name == "index_add_" and not args[2].is_meta:
            assert len(args[2].unique()) == len(args[2])
        for storage in (tensor.untyped_storage() for tensor in tensors):
            if id(storage) not in self.held:
                self.held[id(storage)] = storage.nbytes()
                weakref.finalize(storage, self.held.pop, id(storage))
        self.peak = max(self.peak, sum(self.held.values()))
        return result


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rank", [1, 20])
def test_the_objective_equals_the_literal_loops(small_parts, device, layout, rank):
    counts, case = random_case(layout, rank)
    objective, point = on(device, case)
    factors, z = objective.layout.factors(point.cpu().numpy()), reference.unpacked(case[2])
    terms, expected = reference.objective(counts, case[1].toarray(), z, factors)
    assert not math.isfinite(objective.evaluate(point * 1e30)[0])  # and nothing of it lingers
    value, gradient = objective.evaluate(point)
    assert value == objective.value(point) == pytest.approx(sum(terms.values()), rel=1e-6)
    for found, wanted in zip(objective.fitted(gradient), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=2e-6 * np.abs(wanted).max())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_objective_equals_the_kernels_and_repeats_its_bits(device, layout):
    _, case = random_case(layout, 7, (1100, 900, 2), 9000)
    objective, kernels = on(device, case)[0], CoupledObjective(*case, Threads(1))
    start = objective.start(3)
    assert objective.cells == kernels.cells
    np.testing.assert_allclose(start.cpu(), kernels.start(3), rtol=1e-12)
    point = minimize(objective, start, Limits(3))[0]
    assert point.device.type == device and torch.equal(
        point, minimize(objective, start, Limits(3))[0]
    )
    (value, gradient), wanted = objective.evaluate(point), kernels.evaluate(point.cpu().numpy())
    assert value == pytest.approx(wanted[0], rel=1e-6)
    for found, factor in zip(objective.fitted(gradient), kernels.factors(wanted[1]), strict=True):
        np.testing.assert_allclose(found, factor, atol=1e-5 * np.abs(factor).max())


def test_a_term_without_cells_is_absent():
    x = reference.cells_of({(0, 0, 0): 1, (1, 1, 0): 3}, (2, 2, 1))
    objective = DeviceObjective(x, csr_array((2, 0)), similarities(x, 3, Threads(1)), 2, CPU)
    assert objective.cells == {"x": 2}
    assert objective.value(torch.ones(5 * 2, dtype=torch.float64)) == 0.5


@pytest.mark.parametrize("layout", ["tiled", "capped"])
def test_an_evaluation_stays_on_its_device_and_waits_for_it_once(layout):
    """`meta` stands for a card: it is not the host, and it has the parts of one."""
    objective, point = on("meta", random_case(layout, 3)[1])
    with Watch() as watch:
        gradient = objective.evaluate(point)[1]
    assert gradient.is_meta and objective.start(0).is_meta
    assert all(devices == {"meta"} for _, devices, _ in watch.calls)
    names = Counter(name for name, *_ in watch.calls)
    assert names.pop("_local_scalar_dense") == 1
    assert set(names) <= REPEATABLE_ON_CUDA, set(names) - REPEATABLE_ON_CUDA


def test_the_solver_brings_back_only_scalars():
    objective, point = on("cpu", random_case("tiled", 3)[1])
    with Watch() as watch, pytest.MonkeyPatch.context() as patch:
        for way_out in ("numpy", "cpu", "tolist", "__array__"):
            patch.setattr(torch.Tensor, way_out, None)
        record = minimize(objective, point, Limits(5))[1]
    waits = sum(name == "_local_scalar_dense" for name, *_ in watch.calls)
    assert record.iterations == 5 and waits <= 5 * record.evaluations


def test_calls_do_not_multiply_with_the_periods():
    def calls(periods):
        case = random_case("tiled", 3, (90, 60, periods), 200 * periods)[1]
        objective, point = on("meta", case)
        with Watch() as watch:
            objective.evaluate(point)
        return len(watch.calls)

    assert calls(40) <= calls(2) + 10


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("allowed", ["high", "medium", "for one backend"])
def test_a_caller_who_allows_tf32_loses_no_precision(device, allowed):
    objective, point = on(device, random_case("tiled", 20)[1])
    value, gradient = objective.evaluate(point)
    if allowed == "for one backend":
        torch.backends.cuda.matmul.fp32_precision = "tf32"
    else:
        torch.set_float32_matmul_precision(allowed)
    try:
        with Watch() as watch:
            found = objective.evaluate(point)
    finally:
        torch.set_float32_matmul_precision("highest")
    products = [kinds for name, _, kinds in watch.calls if name in ("mm", "bmm", "addmm_", "dot")]
    assert set.union(*products) == {torch.float64}
    assert found[0] == pytest.approx(value, rel=1e-6)
    assert (found[1] - gradient).norm() < 1e-6 * gradient.norm()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rank", [2, 40])
def test_the_estimate_of_memory_is_above_the_peak_and_near_it(layout, rank):
    sizes = []
    _, case = random_case(layout, rank, (700, 900, 3), 9000, foresee=lambda *z: sizes.extend(z))
    with Watch() as watch:
        objective = DeviceObjective(*case, CPU)
        minimize(objective, objective.start(0), Limits(2))
    assert watch.peak < bytes_needed(*case[:2], rank, CPU, *sizes) < 4 * watch.peak
