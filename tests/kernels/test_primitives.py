"""The small kernels, each against plain NumPy or plain Python."""

import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import driftrec
from driftrec.errors import InputError
from driftrec.kernels.executor import Threads, balanced_spans
from driftrec.kernels.grouping import grouped
from driftrec.kernels.jit import kernel
from driftrec.kernels.powers import exp2, log2
from driftrec.kernels.rows import SortedRows
from driftrec.kernels.topk import best_first, select
from driftrec.kernels.vectors import LANES, load, store, zeros

SEEDS = range(5)


@kernel
def _powers(values, powers, logarithms):
    for at in range(0, len(values), LANES):
        store(powers, at, exp2(load(values, at, LANES)))
        store(logarithms, at, log2(load(powers, at, LANES)))


def test_powers_and_logarithms_are_good_to_five_digits():
    values = np.append(np.linspace(-59, 100, 4094), [0, -1e9]).astype(np.float32)
    powers, logarithms = np.empty((2, len(values)), np.float32)
    _powers(values, powers, logarithms)
    expected = values.astype(float).clip(-60)
    np.testing.assert_allclose(powers, np.exp2(expected), rtol=1e-5)
    np.testing.assert_allclose(logarithms, expected, atol=2e-5)
    assert (powers[-2], logarithms[-2]) == (1, 0)


def test_zeros_start_on_a_cache_line():
    assert {zeros(rows, 16).ctypes.data % 64 for rows in range(1, 30)} == {0}


@pytest.mark.parametrize("seed", SEEDS)
def test_rows_hold_what_a_dictionary_of_sets_would(seed):
    random = np.random.default_rng(seed)
    first = random.integers(5, size=(2, 20), dtype=np.int32)
    rows, expected = SortedRows.of_pairs(*first, 5), set(zip(*first.tolist(), strict=True))
    for step in range(30):
        batch = random.integers(1 + 2 * step, size=(2, random.integers(60)), dtype=np.int32)
        rows.insert(*batch)
        expected |= set(zip(*batch.tolist(), strict=True))
        if step == 15:
            rows = SortedRows.restore(rows.state(60))
    assert [(row, key) for row in range(60) for key in rows.row(row)] == sorted(expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_top_k_is_a_stable_sort_of_what_is_admissible(seed):
    random = np.random.default_rng(seed)
    scores = random.integers(-3, 4, (6, 40)).astype(np.float32)
    scores[random.random(scores.shape) < 0.1] = -np.inf
    allowed, k = random.random(40) < 0.8, int(random.integers(1, 45))
    barred = SortedRows.of_pairs(*random.integers(0, [[6], [40]], (2, 50), dtype=np.int32), 6)
    keys, best = np.empty((6, k), np.int32), np.empty((6, k), np.float32)
    rows, no_keys = np.arange(6, dtype=np.int32), np.empty(0, np.int32)
    select(np.arange(7) * 40, no_keys, scores.ravel(), allowed, barred.arrays, rows, keys, best)
    for row in range(6):
        order = np.argsort(-scores[row], kind="stable")
        assert best_first(scores[row], k).tolist() == order[:k].tolist()
        fit = allowed & (scores[row] > -np.inf) & ~np.isin(np.arange(40), barred.row(row))
        assert keys[row].tolist() == (order[fit[order]].tolist() + [-1] * k)[:k]


def test_grouping_is_a_stable_sort():
    keys = np.random.default_rng(0).integers(7, size=100)
    starts, order = grouped(keys, 9)
    assert order.tolist() == np.argsort(keys, kind="stable").tolist()
    assert np.diff(starts).tolist() == np.bincount(keys, minlength=9).tolist()


def test_blocks_cover_every_row_once():
    blocks = balanced_spans(np.cumsum([0, 5, 0, 0, 90, 1, 1, 3]), 4)
    assert [row for block in blocks for row in range(*block)] == list(range(7))


def test_threads_work_side_by_side_and_keep_block_order():
    meeting = threading.Barrier(2, timeout=30)

    def work(block):
        meeting.wait()
        return block

    assert Threads(2).map(work, range(6)) == list(range(6))


def test_an_error_in_a_block_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Threads(2).map(lambda block: 1 / block, [3, 2, 0, 1])
    with pytest.raises(InputError, match="at least 1"):
        Threads(0)


def test_a_changed_helper_in_another_file_is_not_served_from_the_cache(tmp_path):
    package = tmp_path / "driftrec"
    shutil.copytree(
        Path(driftrec.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    header = "\nfrom driftrec.kernels.jit import inlined, kernel\n"
    (package / "caller.py").write_text(
        f"{header}from .helper import one\n@kernel\ndef run(): return one()"
    )
    for answer in ("1", "22"):
        (package / "helper.py").write_text(f"{header}@inlined\ndef one(): return {answer}")
        command = [sys.executable, "-c", "from driftrec.caller import run; print(run())"]
        assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == answer
