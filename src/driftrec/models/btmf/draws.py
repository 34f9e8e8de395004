"""The two Gaussian draws of the Gibbs sampler. Their standard normal noise comes from outside."""

from typing import NamedTuple

import numpy as np

from driftrec.kernels.arrays import Codes, Floats, Longs
from driftrec.kernels.jit import kernel
from driftrec.kernels.vectors import load, store, total
from driftrec.models.btmf.matrices import (
    WIDTH,
    add,
    add_product,
    assign,
    factorise,
    solve_lower,
    solve_upper,
)

_GATHERED = 128  # rows that stay in the first-level cache


class Chains(NamedTuple):
    """Owner o has the steps `[owner_starts[o] : owner_starts[o + 1]]`. Step s has the targets
    `[starts[s] : starts[s + 1]]`, each with a `value` and the row of its `partner`."""

    owner_starts: Longs
    starts: Longs
    partner: Codes
    value: Floats
    mover: Codes
    """The place of each owner's transition matrix, if the owner has two steps or more."""


class Priors(NamedTuple):
    """x₁ ~ N(μ, Λ₁⁻¹) and xₜ ~ N(B xₜ₋₁, Λ⁻¹), and a value has the precision `sharpness`."""

    first: Floats
    """[Λ₁ | Λ₁ μ]."""
    step: Floats
    """Λ."""
    transitions: Floats
    """Each mover's Bᵀ."""
    sharpness: float


@kernel
def draw_chains(
    first: int,
    stop: int,
    chains: Chains,
    priors: Priors,
    partners: Floats,
    noise: Floats,
    vectors: Floats,
) -> float:
    """Draw each owner's whole chain at once, and return the sum of its squared errors.

    The chain's precision is block tridiagonal, so its Cholesky factor is found forwards and the
    draw is solved backwards. One step at a time would mix slowly where steps are tied closely.
    """
    rank, width = priors.step.shape
    owner_starts, starts, partner, value, mover = chains
    longest = 1
    for owner in range(first, stop):
        longest = max(longest, owner_starts[owner + 1] - owner_starts[owner])
    factors = np.empty((longest, rank, width), np.float32)
    links = np.empty((longest, rank, width), np.float32)
    rows, small = np.empty((_GATHERED, width), np.float32), np.zeros((3, rank, width), np.float32)
    forward, pull, hold = small[0], small[1], small[2]
    one, sharpness, squares = np.float32(1), np.float32(priors.sharpness), 0.0
    for owner in range(first, stop):
        base, length = owner_starts[owner], owner_starts[owner + 1] - owner_starts[owner]
        if length > 1:  # pull = Bᵀ Λ and hold = Bᵀ Λ B
            for row in range(rank):
                for column in range(width):
                    pull[row, column] = hold[row, column] = 0
                for column in range(rank):
                    forward[row, column] = priors.transitions[mover[owner], column, row]
            add_product(pull, forward, priors.step, one)
            assign(links[0], hold, one)
            add_product(links[0], priors.step, forward, one)
            add_product(hold, forward, links[0], one)
        for t in range(length):
            factor = factors[t]
            assign(factor, priors.step if t else priors.first, one)
            if t:
                link = links[t]
                assign(link, pull, one)
                solve_lower(factors[t - 1], link)
                for row in range(rank):
                    link[row, rank] = -factors[t - 1, row, rank]
                add_product(factor, link, link, -one)
            if t < length - 1:
                add(factor, hold)
            for begin in range(starts[base + t], starts[base + t + 1], _GATHERED):
                count = min(_GATHERED, starts[base + t + 1] - begin)
                for row in range(count):
                    for lane in range(0, width, WIDTH):
                        line = load(partners, partner[begin + row] * width + lane, WIDTH)
                        store(rows, row * width + lane, line)
                    rows[row, rank] = value[begin + row]
                add_product(factor, rows[:count], rows[:count], sharpness)
            factorise(factor)
        for t in range(length - 1, -1, -1):
            factor, x = factors[t], vectors[base + t]
            for row in range(rank - 1, -1, -1):
                rest = factor[row, rank] + noise[base + t, row]
                if t < length - 1:
                    for column in range(rank):
                        rest += links[t + 1, row, column] * vectors[base + t + 1, column]
                for column in range(row + 1, rank):
                    rest -= factor[row, column] * x[column]
                x[row] = rest / factor[row, row]
            for at in range(starts[base + t], starts[base + t + 1]):
                products = load(x, 0, WIDTH) * load(partners, partner[at] * width, WIDTH)
                for lane in range(WIDTH, width, WIDTH):
                    products += load(x, lane, WIDTH) * load(
                        partners, partner[at] * width + lane, WIDTH
                    )
                squares += (value[at] - total(products)) ** 2
    return squares


@kernel
def draw_transitions(
    firsts: Longs, stops: Longs, vectors: Floats, pulls: Floats, noise: Floats, drawn: Floats
) -> None:
    """Draw Bᵀ for each mover, whose steps are `[firsts[m] : stops[m]]`: a Bayesian regression.

    `pulls` is κ I and κ Zᵀ, for a prior of mean Z and weight κ. Rows of `noise` are N(0, Λ⁻¹).
    """
    factor, one = np.empty(pulls.shape[1:], np.float32), np.float32(1)
    for mover in range(len(firsts)):
        before = vectors[firsts[mover] : stops[mover] - 1]
        matrix = drawn[mover]
        assign(factor, pulls[0], one)
        add_product(factor, before, before, one)
        factorise(factor)
        assign(matrix, pulls[1], one)
        add_product(matrix, before, vectors[firsts[mover] + 1 : stops[mover]], one)
        solve_lower(factor, matrix)
        add(matrix, noise[mover])
        solve_upper(factor, matrix)
