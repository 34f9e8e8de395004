"""When to stop training: once a held-out part of the training data no longer gains."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import Field

from driftrec.errors import InputError
from driftrec.kernels.arrays import Longs, Mask
from driftrec.models.settings import Settings
from driftrec.progress import progress

_HELD_SHARE = 0.05
_FEWEST_HELD, _MOST_HELD = 30, 20_000
_LEAST_GAIN = 2e-4  # of the best loss so far


class EpochSettings(Settings):
    """What every model that trains in epochs accepts."""

    epochs: int = Field(60, ge=1, le=10_000, description="The most passes over the data.")
    patience: int = Field(
        3,
        ge=0,
        description="Stop after this many epochs without a gain on held-out training data. "
        "0 holds nothing out and runs every epoch.",
    )


def held_out(starts: Longs, settings: EpochSettings, random: np.random.Generator) -> Mask:
    """Flags on the last twentieth of each user's rows, which are `[starts[u] : starts[u + 1]]`.

    A user keeps at least one row. On a large log only some users give any, and on a log too small
    for a trustworthy loss nobody does.
    """
    sizes = np.diff(starts)
    held = np.floor(sizes * _HELD_SHARE + random.random(len(sizes))).astype(np.int64)
    held = np.minimum(held, np.maximum(sizes - 1, 0))
    order = random.permutation(len(sizes))
    held[order[np.cumsum(held[order]) - held[order] >= _MOST_HELD]] = 0
    if not settings.patience or held.sum() < _FEWEST_HELD:
        held[:] = 0
    return np.arange(starts[-1]) >= np.repeat(starts[1:] - held, sizes)


def best_epoch(
    title: str,
    settings: EpochSettings,
    epoch: Callable[[], float],
    keep: Callable[[], None] = lambda: None,
) -> dict[str, Any]:
    """Call `epoch`, which trains and returns the held-out loss, until patience runs out.

    `keep` is called after each epoch that is the best so far. Returns facts for `inspect`.
    """
    best, least = 0, math.inf
    with progress(title, settings.epochs) as advance:
        for done in range(1, settings.epochs + 1):
            loss = epoch()
            advance(f"held-out loss {loss:.4f}")
            if loss < least * (1 - _LEAST_GAIN):
                best, least = done, loss
                keep()
            elif done - best >= settings.patience:
                break
    require_finite(title, least)
    return {"epochs": best, "held-out loss": round(least, 5)}


def run_epochs(title: str, epochs: int, epoch: Callable[[], float]) -> None:
    """Call `epoch`, which trains and returns the training loss, this many times."""
    with progress(title, epochs) as advance:
        for _ in range(epochs):
            loss = epoch()
            require_finite(title, loss)
            advance(f"loss {loss:.4f}")


def require_finite(title: str, loss: float) -> None:
    if not math.isfinite(loss):
        raise InputError(f"{title} diverged. Lower the setting rate.")
