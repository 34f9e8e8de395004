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


_TREND = {
    "popular, half-life 0.125": 0.1,
    "popular, half-life 0.5": 0.15,
    "popular, half-life 2": 0.1,
}
_LIKENESS = {
    "neighbours": 0.1,
    "streams": 0.08,
    "streams, sharp": 0.04,
    "taste, cosine": 0.15,
    "taste, relative": 0.15,
    "like the latest": 0.1,
}
BUILT_IN = weighted(
    new=_TREND | _LIKENESS | {"discovered, lately": 0.15},
    had={name: weight / 2 for name, weight in (_TREND | _LIKENESS).items()}
    | {
        "had": 1.0,
        "had, at own pace": 0.2,
        "had, half-life 2": 0.2,
        "had by visits, squared": 0.2,
        "disliked": -6.0,
    },
    stranger=_TREND
    | {"newcomers, lately": 0.25, "newcomers": 0.1, "taste, cosine": 0.3, "taste, relative": 0.3},
)
"""For a log too short to learn from, and what the learned weights are drawn toward."""


@kernel
def scores(slate: Slate, features: Floats, weights: Floats, strangers: bool) -> Floats:
    found = np.empty(len(slate.items), np.float32)
    for at in range(len(found)):
        row = STRANGER if strangers else HAD if slate.places[at] >= 0 else NEW
        found[at] = dot(features, at, weights, row)
    return found
