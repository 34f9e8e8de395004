"""The method in literal float64 loops, and helpers that turn the fast forms into dictionaries."""

import json
import math
from pathlib import Path

import numpy as np

from driftrec.tensor.cells import Cells
from driftrec.tensor.layout import Factors

EXAMPLE = json.loads(Path(__file__).with_name("worked_example.json").read_text())


def example_cells(name, second="items"):
    """A tensor of the worked example, as {(row, column, period): value}."""
    rows, columns = EXAMPLE["users"], EXAMPLE[second]
    return {(rows.index(a), columns.index(b), t): value for a, b, t, value in EXAMPLE[name]}


def cells_of(known, shape, ages=None):
    user, item, period = np.array(list(known)).T
    return Cells.summed(user, item, period, np.array(list(known.values()), float), shape, ages)


def random_counts(seed, shape, events):
    random = np.random.default_rng(seed)
    places = zip(*(random.integers(size, size=events).tolist() for size in shape), strict=True)
    return dict(zip(places, random.integers(1, 9, events).tolist(), strict=True))


def listed(cells):
    places = zip(cells.user.tolist(), cells.item.tolist(), cells.period.tolist(), strict=True)
    return dict(zip(places, cells.value.tolist(), strict=True))


def unpacked(z):
    known = listed(z.listed_cells())
    for band in z.bands:
        matrix = band.tiles.transpose(0, 2, 1, 3).reshape(band.height, -1)
        for row, column in zip(*matrix.nonzero(), strict=True):
            u, v = int(band.users[row]), int(band.users[column])
            known[u, v, band.period] = float(matrix[row, column])
            if column >= band.height:
                known[v, u, band.period] = known[u, v, band.period]
    return known


def dynamics(counts, shape):
    rates = []
    for user in range(shape[0]):
        earlier = {i for u, i, t in counts if u == user and t < shape[2] - 1}
        last = {i for u, i, t in counts if u == user and t == shape[2] - 1}
        rates.append(1 - len(earlier & last) / len(earlier | last) if earlier | last else 0.0)
    return rates


def similarity(counts, omega):
    baskets = {}
    for (user, item, period), count in counts.items():
        baskets.setdefault(period, {}).setdefault(user, {})[item] = count
    z = {}
    for period, users in baskets.items():
        for u, mine in users.items():
            for v, theirs in users.items():
                if u != v and (shared := mine.keys() & theirs.keys()):
                    dot = sum(mine[i] * theirs[i] for i in shared)
                    norms = [math.sqrt(sum(had[i] ** 2 for i in shared)) for had in (mine, theirs)]
                    z[u, v, period] = min(len(shared) / omega, 1) * dot / (norms[0] * norms[1])
    return z


def objective(x, y, z, f):
    """The terms and the gradient."""
    g = Factors(*(np.zeros_like(factor) for factor in f))
    terms = {}
    for name, known, right, timing, d_right, d_timing in (
        ("x", x, f.A2, f.A3, g.A2, g.A3),
        ("z", z, f.U1, f.U2, g.U1, g.U2),
    ):
        for (u, v, t), value in known.items():
            error = (f.A1[u] * right[v]) @ timing[t] - value
            terms[name] = terms.get(name, 0) + error**2 / (2 * len(known))
            g.A1[u] += error / len(known) * right[v] * timing[t]
            d_right[v] += error / len(known) * f.A1[u] * timing[t]
            d_timing[t] += error / len(known) * f.A1[u] * right[v]
    size = np.count_nonzero(y)
    for (u, column), value in np.ndenumerate(y):
        error = f.A1[u] @ f.V[column] - value
        terms["y"] = terms.get("y", 0) + error**2 / (2 * size)
        g.A1[u] += error / size * f.V[column]
        g.V[column] += error / size * f.A1[u]
    return terms, g
