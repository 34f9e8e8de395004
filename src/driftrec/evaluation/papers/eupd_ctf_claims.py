"""The claims of the EUPD-CTF paper, each judged by F1 at the largest K, as a mean over splits."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from driftrec.evaluation.papers.plan import UNTESTED, Claim, judged
from driftrec.evaluation.result import Evaluation
from driftrec.evaluation.significance import LEVEL

BEST = "eupd-ctf2"
COUPLED = (BEST, "eupd-ctf1", "upd-ctf")
_OTHERS = ("btmf", "rrn", "timesvd++", "deeprec", "tf")
PAPERS_MODELS = (*COUPLED, *_OTHERS)

_ALL, _COLD, _SPARSE = "all", "cold users", "sparsity"


class _Order(NamedTuple):
    """In every pair, each model on the left is above each on the right."""

    words: str
    scope: str
    pairs: Sequence[tuple[Sequence[str], Sequence[str]]]


_ORDERS = (
    _Order("eupd-ctf2 beats eupd-ctf1", _ALL, [([BEST], ["eupd-ctf1"])]),
    _Order("eupd-ctf1 beats upd-ctf", _ALL, [(["eupd-ctf1"], ["upd-ctf"])]),
    _Order("The coupled models and btmf beat rrn", _ALL, [([*COUPLED, "btmf"], ["rrn"])]),
    _Order("rrn beats timesvd++ and tf", _ALL, [(["rrn"], ["timesvd++", "tf"])]),
    _Order(
        "deeprec beats only tf", _ALL, [(PAPERS_MODELS[:-2], ["deeprec"]), (["deeprec"], ["tf"])]
    ),
    _Order("For cold users, eupd-ctf2 is best", _COLD, [([BEST], PAPERS_MODELS[1:])]),
    _Order("For cold users, rrn beats btmf", _COLD, [(["rrn"], ["btmf"])]),
    _Order("The coupled models lose least to sparsity", _SPARSE, [(COUPLED, _OTHERS)]),
    _Order("eupd-ctf2 loses least of all", _SPARSE, [([BEST], PAPERS_MODELS[1:])]),
)


def claims(parts: Mapping[str, Evaluation]) -> Iterator[Claim]:
    for data, result in parts.items():
        k = max(result["metrics"]["k"])
        yield _significantly_best(data, result, k)
        yield from (_ordered(data, result, k, order) for order in _ORDERS)


def _significantly_best(data: str, result: Evaluation, k: int) -> Claim:
    words, rivals = "eupd-ctf2 beats the other seven, significantly", PAPERS_MODELS[1:]
    figures = _figures(result, _ALL, k)
    if lacking := _lacking(figures, PAPERS_MODELS):
        return Claim(data, words, UNTESTED, lacking)
    beaten = [name for name in rivals if figures[BEST] > figures[name]]
    clearly = [name for name in beaten if _p(result, _ALL, k, BEST, name) < LEVEL]
    evidence = (
        f"It is ahead of {len(beaten)} of them by F1@{k}, and of {len(clearly)} with p < {LEVEL}."
    )
    return judged(data, words, len(clearly) == len(rivals), evidence)


def _ordered(data: str, result: Evaluation, k: int, order: _Order) -> Claim:
    """The evidence is the pair that is closest to breaking the claim, or that breaks it most."""
    pairs = [(a, b) for above, below in order.pairs for a in above for b in below]
    if not (figures := _figures(result, order.scope, k)):
        reason = "No tested user is cold." if order.scope == _COLD else "That study was not run."
        return Claim(data, order.words, UNTESTED, reason)
    if lacking := _lacking(figures, [name for pair in pairs for name in pair]):
        return Claim(data, order.words, UNTESTED, lacking)
    a, b = min(pairs, key=lambda pair: figures[pair[0]] - figures[pair[1]])
    if order.scope == _SPARSE:
        share = min(result[_SPARSE]["share"])
        evidence = (
            f"With {share:.0%} of the events, {a} retains {figures[a]:.1%} of its F1@{k}, "
            f"and {b} {figures[b]:.1%}."
        )
    else:
        p = _p(result, order.scope, k, a, b)
        evidence = f"F1@{k} is {figures[a]:.4f} for {a} and {figures[b]:.4f} for {b}"
        evidence += " (p < 0.001)." if p < 0.001 else f" (p = {p:.3f})." if p < 1 else "."
    return judged(data, order.words, figures[a] > figures[b], evidence)


def _figures(result: Evaluation, scope: str, k: int) -> dict[str, float]:
    """Each model's F1 or, under sparsity, the share of it that the thinnest log leaves."""
    if scope != _SPARSE:
        rows = result["metrics"].filter(slice=scope, metric="f1", k=k)
        return dict(rows.select("model", "value").iter_rows())
    if _SPARSE not in result.tables:
        return {}
    rows = result[_SPARSE].filter(metric="f1", share=pl.col("share").min())
    return dict(rows.select("model", pl.col("retains").fill_null(0)).iter_rows())


def _lacking(figures: Mapping[str, float], needed: Sequence[str]) -> str:
    missing = [name for name in dict.fromkeys(needed) if name not in figures]
    return f"It needs {', '.join(missing)}." if missing else ""


def _p(result: Evaluation, scope: str, k: int, *pair: str) -> float:
    """Of the paired t-test over splits. One split allows no test, and counts as 1."""
    tests = result["tests"].filter(slice=scope, metric="f1", k=k, over="splits")
    between = tests.filter(pl.col("model").is_in(pair), pl.col("against").is_in(pair))
    return float(between["p"].fill_null(1).item())
