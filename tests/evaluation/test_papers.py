"""Both reruns, on small imitations of their data sets, and their claims, on planted figures."""

import numpy as np
import polars as pl
import pytest

import driftrec as dr
from driftrec.evaluation import ratings
from driftrec.evaluation.papers import eupd_ctf, eupd_ctf_claims, plan, rt, rt_claims, table_names
from driftrec.evaluation.result import Evaluation
from tests.conformance import logs
from tests.models.toy import Toy

GENRES = ("Action", "Comedy", "Drama", "War", "Horror", "Crime", "Musical")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """MovieLens-1M's layout: 18 months in which users keep arriving."""
    folder, random = tmp_path_factory.mktemp("data") / "ml-1m", np.random.default_rng(0)
    folder.mkdir()
    days = np.sort(random.integers(0, 545, 3000))
    users, movies = random.integers(0, 10 + days // 4), random.integers(0, 40, len(days))
    stars = np.clip(1 + movies % 5 + random.integers(-1, 2, len(days)), 1, 5)
    files = {
        "ratings.dat": zip(users, movies, stars, 946_684_800 + days * 86_400, strict=True),
        "users.dat": ((u, "FM"[u % 2], 20 + u % 30, u % 4, 0) for u in range(150)),
        "movies.dat": ((m, f"Movie {m}", GENRES[m % 7]) for m in range(40)),
    }
    for name, rows in files.items():
        (folder / name).write_text("".join("::".join(map(str, row)) + "\n" for row in rows))
    return folder.parent


@pytest.mark.parametrize(("paper", "module"), [("eupd-ctf", eupd_ctf), ("rt", rt)])
def test_a_quick_run_fits_every_model_once(paper, module, data, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(eupd_ctf, "_QUICK_SPLITS", 2)
    result = dr.reproduce(paper, data, quick=True, keep=tmp_path)
    assert set(result["metrics"]["model"]) == set(module.MODELS)
    assert set(result.tables) == set(table_names(paper))
    claims = result["claims"]
    assert f"main claim is {claims['outcome'][0]}:" in result.verdict
    assert "too small to judge by" in result.verdict
    assert plan.UNTESTED not in claims.filter(data="ml-1m")["outcome"]
    absent = claims.filter(pl.col("evidence").str.contains("does not hold it"))
    assert set(absent["data"]) == set(module.DATASETS) - {"ml-1m"}

    monkeypatch.setattr(dr.Model, "fit", None)
    monkeypatch.setattr(dr.RT, "predict_then_learn", None)
    again = dr.reproduce(paper, data, quick=True, keep=tmp_path)
    assert all(again[name].equals(table) for name, table in result.tables.items())
    again.write_report(tmp_path / "page.html")
    assert claims["claim"][0] in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(("paper", "model"), [("eupd-ctf", "popular"), ("rt", "item-mean")])
def test_a_cluster_gives_the_same_tables(paper, model, data, tmp_path, cluster):
    here, there = (
        dr.reproduce(paper, data, quick=True, models=model, keep=tmp_path / name, cluster=where)
        for name, where in (("here", None), ("there", cluster))
    )
    for name, table in here.tables.items():
        assert there[name].drop("fit_s", strict=False).equals(table.drop("fit_s", strict=False))


def test_rt_uses_the_protocols_of_evaluate(data, tmp_path):
    parts = dr.reproduce("rt", data, models="item-mean", keep=tmp_path).parts
    for protocol in ("random", "ordered", "stream"):
        direct, part = (
            dr.evaluate(data / "ml-1m", "item-mean", protocol),
            parts[f"ml-1m, {protocol}"],
        )
        assert part["summary"]["rmse"].item() == direct["summary"]["rmse"].item()
        assert part["order"]["ndcg@10"].item() == pytest.approx(direct["order"]["ndcg@10"].item())


def test_online_learning_compares_the_same_ratings(data, tmp_path):
    parts = dr.reproduce("rt", data, models="item-mean", keep=tmp_path).parts
    online = parts["ml-1m, stream"]["online"]
    share = online["ratings"].sum() / 3000
    learning = dr.evaluate(data / "ml-1m", "item-mean", "stream", test_share=share)
    for column, whole in (("frozen", parts["ml-1m, ordered"]), ("learning", learning)):
        squares = np.average(online[column] ** 2, weights=online["ratings"])
        assert squares**0.5 == pytest.approx(whole["summary"]["rmse"].item())


def test_a_ranker_orders_test_items_as_its_lists_do():
    log = dr.read_events(logs.rated(logs.shop())).ordered()
    exam, model = ratings.random.exam(log, 0.3, 0, 4), Toy()
    scores = rt._scored(exam, model, 1).rating
    listed = model.recommend(k=100, seen="allow")
    asked = exam.asked.to_frame().join(
        listed, on=["user", "item"], how="left", maintain_order="left"
    )
    assert scores.tolist() == asked["score"].fill_null(-1).to_list()


def test_the_dense_core_is_pruned_until_it_holds():
    block = [(user, item, 0) for user in "ab" for item in "xy"]
    tail = [("c", "y", 1), ("c", "z", 1), ("d", "z", 1)]  # d goes, then z, then c
    core = rt.dense_core(dr.read_events(logs.events(block + tail)), 2)
    assert core.to_frame().select("user", "item").rows() == [row[:2] for row in block]


def test_settings_overrule_caps_and_claims_need_their_models(data, tmp_path):
    result = dr.reproduce(
        "EUPD-CTF",
        data,
        models=["upd-ctf", "eupd-ctf1"],
        settings={"iterations": 3},
        sparsity=False,
        keep=tmp_path,
    )
    assert result["settings"]["settings"].to_list() == ["iterations=3"] * 2
    tested = result["claims"].filter(pl.col("outcome") != plan.UNTESTED)
    assert tested["claim"].to_list() == ["eupd-ctf1 beats upd-ctf"]


def test_without_pytorch_the_other_models_run(monkeypatch):
    monkeypatch.setattr(plan, "find_spec", lambda name: None)
    assert plan.fittable(list(rt.MODELS)) == ["rt", "rt-plain", "srec", "tcars", "item-mean"]


@pytest.mark.parametrize(
    ("paper", "options", "words"),
    [
        ("srec", {}, "The papers are eupd-ctf and rt"),
        ("rt", {"data": "nowhere"}, "There is no folder at nowhere"),
        ("rt", {"datasets": ["ml-1m", "epinions"]}, "does not hold epinions"),
        ("rt", {"datasets": "lastfm-1k"}, "data sets are ml-100k, ml-1m, epinions"),
        ("rt", {"models": "drift"}, "models are rt, rt-plain"),
        ("rt", {"settings": {"depth": 1}}, "'depth' is not a setting"),
        ("eupd-ctf", {"settings": {"iterations": 0}}, "iterations of eupd-ctf2 cannot be 0"),
    ],
)
def test_bad_requests_are_refused_before_any_work(paper, options, words, data, tmp_path):
    with pytest.raises(dr.InputError, match=words):
        dr.reproduce(paper, **{"data": data, "keep": tmp_path / "kept"} | options)
    assert not (tmp_path / "kept").exists()


def planted(order, cold_order, p):
    """A result in which models rank as given, and lose to sparsity in the same order."""
    rows = [
        {"slice": users, "metric": "f1", "k": 3, "model": model, "value": 1 - place / 10}
        for users, models in (("all", order), ("cold users", cold_order))
        for place, model in enumerate(models)
    ]
    metrics = pl.DataFrame(rows)
    pairs = metrics.join(metrics.select("slice", against="model", worse="value"), on="slice")
    tables = {
        "metrics": metrics,
        "tests": pairs.filter(pl.col("value") > pl.col("worse")).with_columns(
            over=pl.lit("splits"), p=p
        ),
        "sparsity": metrics.filter(slice="all").with_columns(share=0.6, retains="value"),
    }
    claims = eupd_ctf_claims.claims({"log": Evaluation("periods", "", "", tables)})
    return {claim.claim: claim.outcome for claim in claims if claim.outcome != plan.HELD}


def test_the_first_papers_claims_follow_the_figures():
    order = list(eupd_ctf_claims.PAPERS_MODELS)
    cold = [*order[:3], "rrn", "btmf", *order[5:]]
    assert planted(order, cold, 0.01) == {}
    assert list(planted(order, cold, 0.06)) == ["eupd-ctf2 beats the other seven, significantly"]
    assert planted(order, order, 0.01) == {"For cold users, rrn beats btmf": plan.NOT_HELD}
    assert list(planted([*order[:-2], "tf", "deeprec"], cold, 0.01)) == ["deeprec beats only tf"]
    assert list(planted(order, [], 0.01).values()) == [plan.UNTESTED] * 2
    assert list(planted(order[::-1], cold[::-1], 0.01).values()) == [plan.NOT_HELD] * 10


@pytest.mark.parametrize(
    ("leads", "outcomes"),
    [
        ({"rt-plain": 0.9, "rt": 0.9, "item-mean": 0.99}, [plan.HELD] * 3),
        ({"rt-plain": 0.9, "rt": 0.9, "rrn": 0.9004}, [plan.HELD, plan.HELD, plan.NOT_HELD]),
        ({"rt-plain": 0.9, "rt": 0.91, "srec": 0.902}, [plan.NOT_HELD, plan.HELD, plan.HELD]),
    ],
)
def test_the_second_papers_claims_follow_the_figures(leads, outcomes):
    rows = [(metric, m, leads.get(m, 0.5)) for metric in rt_claims.COLUMNS for m in rt.MODELS]
    metrics = pl.DataFrame(rows, ["metric", "model", "value"], orient="row")
    part = Evaluation("random", "", "", {"metrics": metrics})
    assert [claim.outcome for claim in rt_claims.claims({"log, random": part})] == outcomes
