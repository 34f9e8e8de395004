"""The models beat the plainest baselines on real ratings. `gru4rec` is left to the benchmark."""

import pytest

import driftrec as dr
from benchmarks.comparison_quality import AllTime, next_ten, rating_errors
from driftrec.data.datasets import load_dataset


@pytest.fixture(scope="module")
def log(data_path):
    return load_dataset("ml-100k", data_path("ml-100k.zip")).ordered()


def create(name):
    if name in ("rrn", "deeprec"):
        pytest.importorskip("torch")
    return dr.create(name)


@pytest.mark.parametrize("name", ["timesvd++", "btmf", "srec", "rrn"])
def test_a_rating_model_beats_item_mean(name, log):
    own, plain = (rating_errors(log, create(model))["scattered"] for model in (name, "item-mean"))
    assert own < plain - 0.05


@pytest.mark.parametrize("name", ["tcars", "deeprec"])
def test_a_ranking_model_beats_all_time_popularity(name, log):
    assert next_ten(log, create(name)).mean() > next_ten(log, AllTime()).mean()
