"""The studies of cold users and of sparsity, and kept results, in both protocols for lists."""

import polars as pl
import pytest

import driftrec as dr
from driftrec.evaluation import kept
from tests.conformance import logs
from tests.models.toy import Toy

PROTOCOLS = {"rolling": {"horizon": "7d", "cuts": 2}, "periods": {"period": "4w", "horizon": "7d"}}
CUT = {"cuts": [logs.day(10)], "horizon": "5d", "seen": "allow"}


@pytest.fixture(params=PROTOCOLS)
def evaluate(request):
    def run(model=Toy, log=None, **options):
        log = logs.shop() if log is None else log
        return dr.evaluate(log, model, request.param, **PROTOCOLS[request.param] | options)

    return run


@pytest.mark.parametrize(
    ("most", "cold"), [(0, {"eve"}), (1, {"eve", "ann"}), (2, {"eve", "ann", "bob"})]
)
def test_cold_counts_distinct_items(most, cold):
    past = [("ann", "a", 0), ("ann", "a", 1), ("ann", "a", 2), ("bob", "a", 3), ("bob", "b", 4)]
    test = [(user, item, 11) for user in ("ann", "bob", "eve") for item in "abc"]
    result = dr.evaluate(logs.events(past + test), Toy(), cold=most, **CUT)
    assert set(result["users"].filter("cold")["user"]) == cold
    assert result["cuts"]["cold_users"].item() == len(cold)


def test_it_says_where_nobody_is_cold(evaluate):
    assert "No tested user is." in evaluate(cold=0).design
    late = pl.concat([logs.shop(), logs.events([("new", "i70", 54)])])
    result = evaluate(log=late, cold=0)
    first = result["cuts"]["cut"].min().date()
    assert result.design.endswith(f"No tested user is cold at {first}.")


def test_each_share_is_part_of_the_one_above_and_the_test_stays(evaluate, fits):
    result = evaluate(sparsity=[0.25, 0.5], cuts=1)
    full, half, quarter = (log.to_frame() for _, log in fits)
    assert (len(half), len(quarter)) == (round(len(full) / 2), round(len(full) / 4))
    assert set(quarter.rows()) < set(half.rows()) < set(full.rows())
    plain = evaluate(cuts=1)
    assert result["metrics"].equals(plain["metrics"])
    recalls = result["sparsity"].filter(metric="recall")
    assert recalls["share"].to_list() == [1, 0.5, 0.25]
    assert recalls["value"][0] == plain["summary"]["recall"].item() > recalls["value"][2]
    assert recalls["retains"].to_list() == pytest.approx(recalls["value"] / recalls["value"][0])


def test_the_usual_levels_and_the_seed(evaluate):
    first, again, other = (evaluate(sparsity=True, seed=seed)["sparsity"] for seed in (1, 1, 2))
    assert first["share"].unique(maintain_order=True).to_list() == [1, 0.9, 0.8, 0.7, 0.6]
    assert first.equals(again)
    assert evaluate(sparsity=0.5).brief("sparsity").columns == ["model", "1.0", "0.5"]
    assert not first.equals(other)


@pytest.mark.parametrize(
    "options", [{"sparsity": [0]}, {"sparsity": 80}, {"sparsity": "half"}, {"cold": -1}]
)
def test_bad_studies_are_refused_before_any_fit(evaluate, fits, options):
    with pytest.raises(dr.InputError, match=next(iter(options))):
        evaluate(**options)
    assert not fits


def test_an_interrupted_run_resumes_with_the_same_results(evaluate, fits, tmp_path, monkeypatch):
    whole, counted = evaluate(sparsity=0.5), Toy._fit
    total = len(fits)

    def interrupted(*call):
        if len(fits) == total + 3:
            raise KeyboardInterrupt
        counted(*call)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Toy, "_fit", interrupted)
        evaluate(sparsity=0.5, keep=tmp_path)
    resumed = evaluate(sparsity=0.5, keep=tmp_path)
    assert len(fits) == 2 * total
    assert all(resumed[name].equals(whole[name]) for name in ("metrics", "sparsity", "users"))


def test_whatever_decides_a_result_makes_it_refit(evaluate, fits, tmp_path, monkeypatch):
    def refits(*model, **options):
        fits.clear()
        evaluate(*model, cuts=1, keep=tmp_path, **options)
        return bool(fits)

    assert refits()
    assert not refits()
    assert not refits(log=logs.shop().reverse())
    assert refits(Toy(own=3))
    assert refits(seed=1)
    assert refits(k=30)
    assert refits(horizon="8d")
    assert refits(log=logs.shop()[1:])
    assert refits(users=logs.shop_users())
    assert refits(users=logs.shop_users().with_columns(pl.col("age") + 1))
    for file in tmp_path.iterdir():
        file.write_bytes(file.read_bytes()[:-1] + b"?")
    assert refits()
    monkeypatch.setattr(kept, "__version__", "99.0")
    assert refits()


def test_a_changed_default_refits(evaluate, fits, tmp_path):
    class Later(Toy):
        class settings_type(Toy.settings_type):
            own: float = 4.0

    evaluate(cuts=1, keep=tmp_path)
    evaluate(Later, cuts=1, keep=tmp_path)
    assert [model.settings.own for model, _ in fits] == [10, 4]


def test_a_file_cannot_keep_results(evaluate, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(dr.InputError, match="Cannot keep results in"):
        evaluate(keep=tmp_path / "file")
