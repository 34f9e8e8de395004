"""From a cut to examples for the blend, and to the scores of fixed weights."""

from typing import NamedTuple

import numpy as np

from driftrec.backtest.ranking import ranking_metrics
from driftrec.kernels.arrays import Doubles, Floats, Longs, Mask, offsets
from driftrec.kernels.executor import Executor, spans
from driftrec.signals import features
from driftrec.signals.blend import Block, Examples
from driftrec.signals.candidates import Request
from driftrec.signals.features import COLUMNS, HAD, NAMES, NEW, STRANGER
from driftrec.signals.rehearsal import Cut
from driftrec.signals.state import Signals

_K = 10
_IDEAL = np.cumsum(1 / np.log2(np.arange(_K) + 2))
# Below these ranks, a candidate that was not taken, or was, is kept with a chance of 1 / rank.
_ALL_KEPT, _ALL_TAKEN_KEPT = 20, 400
_FOCUS = 0.5  # the power by which a candidate's importance falls with its rank
_OLDER_CUT = 0.9
_STRANGERS = 0.25  # they are few, and each takes much at once: lean more on the built-in weights
_USERS_IN_A_BLOCK = 128
REQUEST = Request(64, True, np.empty(0, np.int32))
STRANGERS_REQUEST = REQUEST._replace(each=128)  # neighbours and streams have nothing for them


class _Outcome(NamedTuple):
    """What some users were offered at a cut, and what they took."""

    sizes: Longs
    totals: Longs
    """For each user: how many candidates they have, and how many items they took."""
    had: Mask
    features: Floats
    scores: Floats
    taken: Floats


def examples(
    signals: Signals, cut: Cut, prior: Floats, usable: Longs, seed: int, executor: Executor
) -> list[Block]:
    """A weighted sample of the candidates at a cut, with most care for the top of each list.

    Blocks are the same on any team. One that spans members goes to the first of them.
    """
    jobs = [
        (users[a:b], cold)
        for users, cold in ((cut.users, False), (cut.strangers, True))
        for a, b in spans(len(users), _USERS_IN_A_BLOCK)
    ]
    owners = np.searchsorted(cut.borders[1:], [users[0] for users, _ in jobs], "right").tolist()

    def outcome(job: int) -> _Outcome:
        users, strangers = cut.own(jobs[job][0]), jobs[job][1]
        request = STRANGERS_REQUEST if strangers else REQUEST
        slate, described, *_ = signals.describe(users, cut.moment, request)
        scores = features.scores(slate, described, prior, strangers)
        sizes, had = np.diff(slate.starts), slate.places >= 0
        return _Outcome(sizes, cut.totals(users), had, described, scores, cut.taken(slate))

    lent: list[dict[int, _Outcome]] = [{} for _ in range(executor.team.size)]
    for job, owner in enumerate(owners):
        if owner != cut.member and len(cut.own(jobs[job][0])):
            lent[owner][job] = outcome(job)
    borrowed = executor.team.exchange(lent)

    def block(job: int) -> Block:
        whole, (users, strangers) = outcome(job), jobs[job]
        if rest := [outcomes[job] for outcomes in borrowed if job in outcomes]:
            whole = _Outcome._make(map(np.concatenate, zip(whole, *rest, strict=True)))
        random = np.random.default_rng([seed, cut.back, users[0]])
        return _sampled(whole, strangers, _OLDER_CUT ** (cut.back - 1), usable, random)

    own = [job for job, owner in enumerate(owners) if owner == cut.member]
    return [found for found in executor.map(block, own) if found.parts]


def _sampled(
    outcome: _Outcome, strangers: bool, weight: float, usable: Longs, random: np.random.Generator
) -> Block:
    sizes, totals, had, described, scores, taken = outcome
    row, ranks = _ranks(sizes, scores)
    chance = np.minimum(1, np.where(taken > 0, _ALL_TAKEN_KEPT, _ALL_KEPT) / (ranks + 1))
    kept = random.random(len(row)) < chance
    kept &= np.bincount(row, kept * taken, len(sizes))[row] > 0
    # Each user counts as they would in mean nDCG.
    share = weight / _IDEAL[totals.clip(max=_K) - 1] * (_STRANGERS if strangers else 1)
    parts = []
    for kind in (STRANGER,) if strangers else (NEW, HAD):
        rows = np.flatnonzero(kept & (had == (kind == HAD)))
        columns = usable if kind == HAD else usable[usable >= COLUMNS["memory"].stop]
        importance = share[row[rows]] * (1 + ranks[rows] / _K) ** -_FOCUS / chance[rows]
        chosen = described.take(rows, axis=0).take(columns, axis=1)
        if len(rows):
            observed = (row[rows], taken[rows], importance.astype(np.float32))
            parts.append(Examples(kind * len(NAMES) + columns, chosen, *observed))
    return Block(len(sizes), parts)


def qualities(
    signals: Signals, cut: Cut, choices: list[Floats], repeats: bool, executor: Executor
) -> Doubles:
    """The sum over the cut's users of nDCG@10, for each of these fixed weights, on one machine."""

    def block(span: tuple[int, int]) -> list[float]:
        users = cut.users[slice(*span)]
        slate, described, *_ = signals.describe(users, cut.moment, REQUEST._replace(had=repeats))
        sizes, taken, sums = np.diff(slate.starts), cut.taken(slate) > 0, []
        for weights in choices:
            row, ranks = _ranks(sizes, features.scores(slate, described, weights, False))
            hits, found = np.zeros((len(users), _K), bool), taken & (ranks < _K)
            hits[row[found], ranks[found]] = True
            sums.append(ranking_metrics(hits, cut.totals(users), _K)["ndcg"].sum())
        return sums

    blocks = executor.map(block, spans(len(cut.users), _USERS_IN_A_BLOCK))
    return sum(map(np.array, blocks), np.zeros(len(choices)))


def _ranks(sizes: Longs, scores: Floats) -> tuple[Longs, Longs]:
    """Each candidate's user, and its place in that user's list, from 0."""
    row = np.repeat(np.arange(len(sizes)), sizes)
    ranks = np.empty(len(row), np.int64)
    order = np.argsort(row * 1024.0 - scores.clip(-500, 500))
    ranks[order] = np.arange(len(row)) - offsets(sizes)[row]
    return row, ranks
