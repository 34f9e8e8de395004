"""How types give ratings: Binomial(level; N − 1, p), where p's log-odds is a sum over chains.

With one chain every sum here is exact. With several, the sum of the log-odds over the chains that
are not being looked at is stood in for by its mean and variance.
"""

import math
from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import Doubles, Floats
from driftrec.kernels.bounds import divided, maximum, minimum
from driftrec.kernels.jit import inlined, lean_kernel, typed_int
from driftrec.kernels.powers import exp2, log2
from driftrec.kernels.vectors import LANES, total
from driftrec.markov.layout import Lanes, Side, Table, copy, every, get, put

LOG2_E = math.log2(math.e)
LEAST_P = 0.0025

_nodes, _weights = np.polynomial.hermite_e.hermegauss(LANES)
_NORMAL = np.array([_nodes, _weights / _weights.sum()], np.float32)  # a node in each lane
_FIRST = np.tri(LANES, dtype=np.float32)  # row c − 1 marks the first c lanes
_WIDEST_LOGIT = 20.0
_LEAST_DISPERSION = 0.5


class Pair(NamedTuple):
    """Where the distributions of two parties are. The first is of the `side` given beside it."""

    own: Floats
    own_row: int
    other: Floats
    other_row: int


@inlined
def given(table: Table, side: Side, j: int, other: Floats, row: int) -> tuple[Lanes, Lanes]:
    """The mean of each chain's log-odds and of its square, if the first party has state j."""
    first = second = every(0.0)
    for k in range(len(side.partner_states)):
        logit = get(table.logits, cell_of(side, j, k))
        weighted = logit * get(other, row + k)
        first += weighted
        second += weighted * logit
    return first, second


@inlined
def moments(table: Table, side: Side, pair: Pair, means: Floats) -> tuple[Lanes, Lanes]:
    """The mean and variance of each chain's log-odds. `means` gets the mean given each state."""
    mean = square = every(0.0)
    for j in range(len(side.states)):
        first, second = given(table, side, j, pair.other, pair.other_row)
        put(means, j, first)
        mean += first * get(pair.own, pair.own_row + j)
        square += second * get(pair.own, pair.own_row + j)
    return mean, square - mean * mean


@inlined
def cell_of(side: Side, j: int, k: int) -> int:
    return j * side.stride + k * side.partner_stride


@inlined
def odds_of(logits: Lanes) -> Lanes:
    widest = every(_WIDEST_LOGIT)
    return exp2(maximum(minimum(logits, widest), every(0.0) - widest) * every(LOG2_E))


@inlined
def chance_of(odds: Lanes) -> Lanes:
    return divided(odds, odds + every(1.0))


@inlined
def _weight(table: Table, logit: Lanes, doubt: Lanes) -> Lanes:
    """The power to raise a likelihood to, when `doubt` is the variance of the log-odds left out."""
    p = chance_of(odds_of(logit))
    information = every(len(table.log_binomials) - 1) * p * (every(1.0) - p)
    dispersion = every(max(table.spread[0] / table.spread[1], _LEAST_DISPERSION))
    return divided(every(1.0), dispersion + information * doubt)


@inlined
def _likelihoods(table: Table, level: int, weight: Lanes, rows: Floats, count: int) -> None:
    """Replace rows of log-odds by a level's likelihood to the power `weight`, the best being 1."""
    successes, trials = weight * every(level * LOG2_E), weight * every(len(table.log_binomials) - 1)
    best = every(-math.inf)
    for row in range(count):
        logit = get(rows, row)
        logarithm = successes * logit - trials * log2(odds_of(logit) + every(1.0))
        best = maximum(best, logarithm)
        put(rows, row, logarithm)
    for row in range(count):
        put(rows, row, exp2(get(rows, row) - best))


@inlined
def _exact_evidence(
    table: Table, side: Side, pair: Pair, level: int, out: Floats, row: int
) -> None:
    first = level * len(side.states) * len(side.partner_states)
    for j in range(len(side.states)):
        evidence = every(0.0)
        for k in range(len(side.partner_states)):
            chance = get(table.chances, first + cell_of(side, j, k))
            evidence += chance * get(pair.other, pair.other_row + k)
        put(out, row + j, evidence)


@inlined
def weigh(
    table: Table, side: Side, pair: Pair, level: int, cells: Floats, out: Floats, row: int
) -> None:
    """Write a rating's evidence for each of the first party's states."""
    if table.chains == 1:
        _exact_evidence(table, side, pair, level, out, row)
        return
    states = len(side.states)
    mean, variance = moments(table, side, pair, cells)
    logit, doubt = every(total(mean)), every(total(variance))
    for j in range(states):
        shift = get(cells, j) - mean
        doubt -= shift * shift * get(pair.own, pair.own_row + j)
        put(cells, j, logit + shift)
    _likelihoods(table, level, _weight(table, logit, doubt), cells, states)
    copy(cells, typed_int(0), out, row, states)


@inlined
def count(table: Table, side: Side, pair: Pair, level: int, cells: Floats) -> None:
    """Add a rating's trials and successes to each pair of states, by that pair's posterior."""
    cell_count, trials = len(side.states) * len(side.partner_states), len(table.log_binomials) - 1
    mean, variance = moments(table, side, pair, cells)
    logit, whole = every(total(mean)), every(0.0)
    weight = _weight(table, logit, every(total(variance)) - variance)
    for cell in range(cell_count):
        put(cells, cell, get(table.logits, cell) + (logit - mean))
    _likelihoods(table, level, weight, cells, cell_count)
    for j in range(len(side.states)):
        for k in range(len(side.partner_states)):
            both = get(pair.own, pair.own_row + j) * get(pair.other, pair.other_row + k)
            both *= get(cells, cell_of(side, j, k))
            put(cells, cell_of(side, j, k), both)
            whole += both
    weight, others = divided(weight * get(_FIRST, table.chains - 1), whole), odds_of(logit - mean)
    for cell in range(cell_count):
        share = get(cells, cell) * weight
        surplus = every(level) - every(trials) * chance_of(get(table.odds, cell) * others)
        put(table.surplus, cell, get(table.surplus, cell) + share * surplus)
        put(table.trials, cell, get(table.trials, cell) + share * every(trials))
    if table.chains > 1:
        p = total(chance_of(odds_of(logit))) / LANES
        information = trials * p * (1 - p)
        table.spread[0] += (level - trials * p) ** 2 - information**2 * total(variance)
        table.spread[1] += information


@inlined
def move_p(table: Table, cell_count: int) -> None:
    """Make p the share of successes in its trials again, and let old trials fade."""
    least = every(table.least_trials)
    for cell in range(cell_count):
        trials = get(table.trials, cell)
        p = chance_of(get(table.odds, cell)) + divided(get(table.surplus, cell), trials)
        p = minimum(maximum(p, every(LEAST_P)), every(1 - LEAST_P))
        odds = divided(p, every(1.0) - p)
        put(table.odds, cell, odds)
        put(table.logits, cell, log2(odds) * every(1 / LOG2_E))
        put(table.trials, cell, least + (trials - least) * every(table.keep))
        put(table.surplus, cell, every(0.0))
    table.spread[0] *= table.keep
    table.spread[1] *= table.keep
    tabulate(table)


@inlined
def nodes(table: Table, mean: Lanes, variance: Lanes) -> tuple[Lanes, Lanes]:
    """Odds and weights that stand for the mixture over all types: Gauss–Hermite quadrature.

    Where ratings scatter more than a binomial's, the nodes spread further, about the same mean.
    """
    trials = len(table.log_binomials) - 1
    extra = 4 * max(table.spread[0] / table.spread[1] - 1, 0.0) / trials
    centre = total(mean) * math.sqrt(1 + extra * math.pi / 8)
    deviation = math.sqrt(max(total(variance), 0.0) + extra)
    return odds_of(every(centre) + every(deviation) * get(_NORMAL, 0)), get(_NORMAL, 1)


@inlined
def _binomial(table: Table, level: int, odds: Lanes) -> Lanes:
    failures = every(1 - len(table.log_binomials)) * log2(odds + every(1.0))
    return exp2(failures + every(level) * log2(odds) + every(table.log_binomials[level]))


@lean_kernel
def tabulate(table: Table) -> None:
    """Make `chances` agree with p."""
    cell_count = table.odds.shape[0] * table.odds.shape[1]
    for level in range(len(table.chances)):
        for cell in range(cell_count):
            chance = _binomial(table, level, get(table.odds, cell))
            put(table.chances, level * cell_count + cell, chance)


@inlined
def mixture(table: Table, side: Side, pair: Pair, cells: Floats, out: Doubles, row: int) -> None:
    """Write the probability of each level to a row of `out`."""
    levels = len(table.log_binomials)
    if table.chains == 1:
        for level in range(levels):
            _exact_evidence(table, side, pair, level, cells, typed_int(0))
            chance = every(0.0)
            for j in range(len(side.states)):
                chance += get(cells, j) * get(pair.own, pair.own_row + j)
            out[row, level] = max(total(chance * get(_FIRST, 0)), 0.0)
    else:
        mean, variance = moments(table, side, pair, cells)
        odds, weights = nodes(table, mean, variance)
        for level in range(levels):
            out[row, level] = total(weights * _binomial(table, level, odds))
    whole = 0.0
    for level in range(levels):
        whole += out[row, level]
    for level in range(levels):
        out[row, level] /= whole
