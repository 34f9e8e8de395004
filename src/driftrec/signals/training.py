"""From a cut to examples for the blend, and to the scores of fixed weights."""

import numpy as np

from driftrec.backtest.ranking import ranking_metrics
from driftrec.kernels.arrays import Codes, Doubles, Floats, Longs
from driftrec.kernels.executor import Executor, spans
from driftrec.signals import features
from driftrec.signals.blend import Block, Examples
from driftrec.signals.candidates import Request
from driftrec.signals.features import COLUMNS, HAD, NAMES, NEW, STRANGER
from driftrec.signals.lanes import Slate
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


def examples(
    signals: Signals, cut: Cut, prior: Floats, usable: Longs, seed: int, executor: Executor
) -> list[Block]:
    """A weighted sample of the candidates at a cut, with most care for the top of each list."""

    def block(job: tuple[Codes, bool]) -> Block:
        users, strangers = job
        slate, described, *_ = signals.describe(
            users, cut.moment, STRANGERS_REQUEST if strangers else REQUEST
        )
        row, taken = _rows(slate), cut.taken(slate)
        ranks = _ranks(slate, features.scores(slate, described, prior, strangers))
        chance = np.minimum(1, np.where(taken > 0, _ALL_TAKEN_KEPT, _ALL_KEPT) / (ranks + 1))
        kept = np.random.default_rng([seed, cut.back, users[0]]).random(len(row)) < chance
        kept &= np.bincount(row, kept * taken, len(users))[row] > 0
        # Each user counts as they would in mean nDCG.
        share = _OLDER_CUT ** (cut.back - 1) / _IDEAL[cut.totals(users).clip(max=_K) - 1]
        share *= _STRANGERS if strangers else 1
        parts = []
        for kind in (STRANGER,) if strangers else (NEW, HAD):
            rows = np.flatnonzero(kept & ((slate.places >= 0) == (kind == HAD)))
            columns = usable if kind == HAD else usable[usable >= COLUMNS["memory"].stop]
            importance = share[row[rows]] * (1 + ranks[rows] / _K) ** -_FOCUS / chance[rows]
            chosen = described.take(rows, axis=0).take(columns, axis=1)
            if len(rows):
                observed = (row[rows], taken[rows], importance.astype(np.float32))
                parts.append(Examples(kind * len(NAMES) + columns, chosen, *observed))
        return Block(len(users), parts)

    groups = ((cut.users, False), (cut.strangers, True))
    jobs = [
        (users[a:b], cold)
        for users, cold in groups
        for a, b in spans(len(users), _USERS_IN_A_BLOCK)
    ]
    return [found for found in executor.map(block, jobs) if found.parts]


def qualities(
    signals: Signals, cut: Cut, choices: list[Floats], repeats: bool, executor: Executor
) -> Doubles:
    """The sum over the cut's users of nDCG@10, for each of these fixed weights."""

    def block(span: tuple[int, int]) -> list[float]:
        users = cut.users[slice(*span)]
        slate, described, *_ = signals.describe(users, cut.moment, REQUEST._replace(had=repeats))
        row, taken, sums = _rows(slate), cut.taken(slate) > 0, []
        for weights in choices:
            ranks = _ranks(slate, features.scores(slate, described, weights, False))
            hits, found = np.zeros((len(users), _K), bool), taken & (ranks < _K)
            hits[row[found], ranks[found]] = True
            sums.append(ranking_metrics(hits, cut.totals(users), _K)["ndcg"].sum())
        return sums

    blocks = executor.map(block, spans(len(cut.users), _USERS_IN_A_BLOCK))
    return sum(map(np.array, blocks), np.zeros(len(choices)))


def _rows(slate: Slate) -> Longs:
    return np.repeat(np.arange(len(slate.users)), np.diff(slate.starts))


def _ranks(slate: Slate, scores: Floats) -> Longs:
    """Each candidate's place in its user's list, from 0."""
    row = _rows(slate)
    ranks = np.empty(len(row), np.int64)
    order = np.argsort(row * 1024.0 - scores.clip(-500, 500))
    ranks[order] = np.arange(len(row)) - slate.starts[row]
    return ranks
