"""The features that the blend weighs, and the weights that it starts from.

A score is a sum of features times weights. There are three rows of weights: for an item that the
user never had, for one that they have had, and for a user with no events.
"""

from collections.abc import Mapping

import numpy as np

from driftrec.kernels.arrays import Floats
from driftrec.kernels.jit import kernel
from driftrec.signals import candidates, memory_features, taste, trend
from driftrec.signals.lanes import Slate
from driftrec.signals.taste import dot

NEW, HAD, STRANGER = range(3)

BY_SIGNAL = {
    "memory": memory_features.FEATURES,
    "trend": trend.FEATURES,
    "neighbours": candidates.NEIGHBOUR_FEATURES,
    "streams": candidates.STREAM_FEATURES,
    "taste": taste.FEATURES,
}
NAMES = [name for names in BY_SIGNAL.values() for name in names]
COLUMNS = {
    signal: slice(NAMES.index(names[0]), NAMES.index(names[-1]) + 1)
    for signal, names in BY_SIGNAL.items()
}


def weighted(
    new: Mapping[str, float], had: Mapping[str, float], stranger: Mapping[str, float]
) -> Floats:
    """Rows of weights, given by feature name."""
    weights = np.zeros((3, len(NAMES)), np.float32)
    for row, named in enumerate((new, had, stranger)):
        for name, weight in named.items():
            weights[row, NAMES.index(name)] = weight
    return weights


BUILT_IN = weighted(
    new={
        "popular, half-life 0.125": 0.08, "popular, half-life 0.5": 0.08,
        "discovered, lately": 0.2, "discovered": 0.1, "repeated, lately": -0.1,
        "neighbours": 0.22, "neighbours, sharp": 0.03, "streams": 0.05, "streams, sharp": 0.07,
        "taste": 0.1, "taste, relative": 0.25, "taste, cosine": 0.15,
        "like the very last": 0.08, "like the latest": 0.08,
    },
    had={
        "had": 1.0, "had × repeater": 0.3, "disliked": -6.0,
        "had, half-life 0.125": 0.04, "had, half-life 2": 0.16, "had, at own pace": 0.17,
        "had by visits, squared": 0.19, "volume, lately": 0.05, "volume, ever": 0.15,
        "off the usual gap": -0.05,
        "popular, half-life 0.125": 0.1, "popular, half-life 0.5": 0.1,
        "popular, half-life inf": -0.15, "repeated, lately": 0.16, "repeated": 0.1,
        "neighbours": 0.05, "streams": 0.04, "streams, sharp": 0.04, "taste, cosine": 0.09,
    },
    stranger={
        "popular, half-life 0.125": 0.09, "popular, half-life 0.5": 0.16,
        "popular, half-life 2": 0.1, "newcomers, lately": 0.2, "newcomers": 0.1, "events": 0.1,
        "taste": 0.1, "taste, relative": 0.4, "taste, cosine": 0.55,
    },
)  # fmt: skip
"""For a log too short to learn from, and what the learned weights are drawn toward."""


@kernel
def scores(slate: Slate, features: Floats, weights: Floats, strangers: bool) -> Floats:
    found = np.empty(len(slate.items), np.float32)
    for at in range(len(found)):
        row = STRANGER if strangers else HAD if slate.places[at] >= 0 else NEW
        found[at] = dot(features, at, weights, row)
    return found
