"""The rating scale, the settings that name it, and the columns of a predicted rating."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Annotated, Any, Self

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field

from driftrec.data.log import EventLog
from driftrec.errors import InputError
from driftrec.kernels.arrays import Array, Codes, Doubles, Longs, Mask
from driftrec.kernels.jit import exact_kernel
from driftrec.models.settings import Settings
from driftrec.progress import notice, quiet

MOST_LEVELS = 101
_SLACK = 1e-4  # of a step: enough for a rating that was stored as float32
_FEW_RATINGS = 30
_SHORT_SCALE = 11  # levels
_RARE = 1000  # one rating in this many
_CLIFF = 100
_CHANCE = "p_"
_LIKED_FROM = 0.7  # of the way up: 4 of 5 stars, 7 on 0 to 10, a thumb up
_NUMBER = r"([-+]?\d*\.?\d+(?:e[-+]?\d+)?)"
_WRITTEN = re.compile(rf"{_NUMBER} *(?:\.\.|-|–|to|,) *{_NUMBER}(?: *(?:by|,) *{_NUMBER})?")
_REMEDY = 'set the scale, as in scale="1..5" or scale="0.5..5 by 0.5"'


@dataclass(frozen=True)
class Scale:
    """Evenly spaced ratings from `low` to `high`. A rating's *level* is its position, from 0.

    >>> Scale.parse("0.5..5 by 0.5").size
    10
    >>> print(Scale.of(np.array([0.0, 1.0, 1.0])))
    0..1
    """

    low: float
    high: float
    size: int

    @classmethod
    def parse(cls, given: Any) -> Self:
        """A scale from `1..5`, `0.5..5 by 0.5`, or the same numbers in a tuple."""
        text = ",".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
        if found := _WRITTEN.fullmatch(text.strip().lower()):
            low, high = float(found[1]), float(found[2])
            step = float(found[3] or (1 if low.is_integer() and high.is_integer() else 0.5))
            steps = (high - low) / step if step > 0 else 0
            if 0.5 < steps < MOST_LEVELS - 0.5 and abs(steps - round(steps)) < _SLACK:
                return cls(low, high, round(steps) + 1)
        raise InputError(
            "A scale is its lowest and highest rating and its step, such as 1..5 or "
            f"0.5..5 by 0.5, and has 2 to {MOST_LEVELS} levels."
        )

    @classmethod
    def of(cls, ratings: Doubles) -> Self:
        """The coarsest scale that holds these ratings, with the ends that they evidently lack."""
        values, counts = np.unique(ratings, return_counts=True)
        if (len(ratings) < _FEW_RATINGS or len(values) == 1) and np.isin(
            values, STARS.values
        ).all():
            return cls(STARS.low, STARS.high, STARS.size)
        _refuse_strays(values, counts, _REMEDY)
        low, high = _ends(values)
        if low == high:
            raise InputError(f"Every rating is {low:g}, so the scale is unknown. Please {_REMEDY}.")
        scales = (cls(low, high, size) for size in range(2, MOST_LEVELS + 1))
        scale = next((scale for scale in scales if scale._holds(values).all()), None)
        if scale is None or scale._is_stretched(counts):
            raise InputError(
                f"The ratings are not on an evenly spaced scale of at most {MOST_LEVELS} levels. "
                f"They take {len(values):,} values from {low:g} to {high:g}, and the rarest is "
                f"{values[counts.argmin()]:g}. Correct or round them, or {_REMEDY}."
            )
        # No scale starts at 3: nobody has given a 1 or a 2 yet.
        missing = round(low / scale.step) - 1
        wider = cls(float(f"{scale.step:.7g}"), high, scale.size + missing)
        if 0 < missing <= scale.size + 1 and wider.size <= 10 and wider._holds(values).all():
            notice(f"The lowest rating is {low:g}. The scale is taken to be {wider}.")
            return wider
        return scale

    @property
    def step(self) -> float:
        return (self.high - self.low) / (self.size - 1)

    @cached_property
    def values(self) -> Doubles:
        """The rating of each level."""
        return np.linspace(self.low, self.high, self.size).round(10) + 0.0  # no -0

    @cached_property
    def names(self) -> list[str]:
        """The columns that hold each level's probability."""
        return [f"{_CHANCE}{value:.10g}" for value in self.values]

    def levels(self, ratings: Doubles) -> Codes:
        """The level of each rating, or an `InputError` for the first that is off the scale."""
        off = ~self._holds(ratings)
        if off.any():
            raise self._refusal(float(ratings[off.argmax()]))
        levels: Codes = np.rint((ratings - self.low) / self.step).astype(np.int32)
        return levels

    def level(self, rating: Any) -> int:
        """`levels` for one rating."""
        try:
            return self._exact_levels[rating]
        except (KeyError, TypeError):
            pass
        try:
            number = float(rating)
        except (TypeError, ValueError, OverflowError):
            raise self._refusal(rating) from None
        return int(self.levels(np.array([number]))[0])

    def first_liked(self, liked: float | None = None) -> int:
        """The lowest level that counts as a liking: that of `liked`, or 70 % of the way up."""
        place = _LIKED_FROM * (self.size - 1) if liked is None else (liked - self.low) / self.step
        if not _SLACK < place < self.size - 1 + _SLACK:
            raise InputError(
                f"liked must be above {self.low:g} and at most {self.high:g} on the scale {self}, "
                f"not {liked:g}."
            )
        return math.ceil(place - _SLACK)

    def columns(self, chances: Array, liked: float | None = None) -> dict[str, Array]:
        """What `_predict` returns, from a row of level probabilities for each pair."""
        # Level by level, so that a row's sums do not depend on the size of its batch.
        levels = np.ascontiguousarray(chances.T, np.float64)
        rating = sum(value * level for value, level in zip(self.values, levels, strict=True))
        return {
            "rating": np.clip(rating, self.low, self.high),
            "liking": np.minimum(sum(levels[self.first_liked(liked) :]), 1.0),
            **dict(zip(self.names, levels, strict=True)),
        }

    def __str__(self) -> str:
        ends = f"{self.low:.10g}..{self.high:.10g}"
        return ends if self.step == 1 and self.low % 1 == 0 else f"{ends} by {self.step:.10g}"

    @cached_property
    def _exact_levels(self) -> dict[float, int]:
        return {value: level for level, value in enumerate(self.values.tolist())}

    def _holds(self, ratings: Doubles) -> Array:
        places = np.clip((ratings - self.low) / self.step, -1, self.size)
        return np.asarray(abs(places - np.clip(np.rint(places), 0, self.size - 1)) < _SLACK)

    def _is_stretched(self, counts: Longs) -> bool:
        """Values repeat and most levels are still unused. Points such as 1, 2, 5 and 10 may be."""
        points = self.size <= _SHORT_SCALE and not _are_rare(counts, counts).any()
        return self.size > 2 * len(counts) and _repeat(counts) and not points

    def _refusal(self, rating: Any) -> InputError:
        shown = f"{rating:.10g}" if isinstance(rating, float) else repr(rating)
        return InputError(
            f"The rating {shown} is not on the model's scale, {self}. Correct it, or start a "
            f"new model and {_REMEDY}."
        )


STARS = Scale(1.0, 5.0, 5)
"""The scale of a model that has neither a log nor a setting."""


def _ends(ratings: Doubles) -> tuple[float, float]:
    """The lowest and the highest, as they were before any storage as float32."""
    return float(f"{ratings.min():.7g}"), float(f"{ratings.max():.7g}")


def _repeat(counts: Longs) -> bool:
    """Whether there are enough ratings for each value to tell a usual one from a rare one."""
    return len(counts) <= MOST_LEVELS and int(counts.sum()) > 4 * len(counts)


def _are_rare(amounts: Longs, counts: Longs) -> Mask:
    return amounts <= max(1, int(counts.sum()) // _RARE)


def _refuse_strays(values: Doubles, counts: Longs, remedy: str) -> None:
    """Name a rare rating beyond the rest, given the distinct ratings in order and their counts.

    The end of a real scale thins out. A stray lies past a cliff: the count of the last usual value,
    times the steps from there to the stray, is a hundred times the count of all that lie beyond.
    """
    if not _repeat(counts) or np.isin(values, STARS.values).all():
        return
    for outward, tally in ((values, counts), (values[::-1], counts[::-1])):
        beyond = tally[::-1].cumsum()[::-1]
        for first in np.flatnonzero(_are_rare(beyond, counts)):
            stray, rest = outward[first], outward[:first]
            if len(rest) < 2 or 0 < stray < rest[-1]:  # a scale reaches down to its first step
                continue
            steps = (stray - rest[-1]) / np.diff(rest).mean()
            if tally[first - 1] * round(steps) >= _CLIFF * beyond[first]:
                raise InputError(
                    f"The rating {stray:g} lies beyond the rest, which end at {rest[-1]:g}, and "
                    f"is only {tally[first]:,} of {counts.sum():,}. Correct it, or {remedy}."
                )


class RatingSettings(Settings):
    """What every model of ratings on a scale accepts."""

    scale: Annotated[str, BeforeValidator(lambda given: str(Scale.parse(given)))] | None = Field(
        None,
        description="The ratings, such as 1..5 or 0.5..5 by 0.5. By default `fit` takes them from "
        "the log, and a model that starts empty has 1..5.",
    )
    liked: float | None = Field(
        None, description="The lowest rating that is a liking. By default, 70 % of the way up."
    )

    def scale_for(self, ratings: Doubles | None = None) -> Scale:
        """The scale that these settings give, or else that of these ratings."""
        if self.scale is not None:
            scale = Scale.parse(self.scale)
        else:
            scale = STARS if ratings is None else Scale.of(ratings)
        scale.first_liked(self.liked)  # refuses a threshold that is off this scale
        return scale


def rated(log: EventLog, needed_by: str) -> tuple[EventLog, Doubles]:
    """The events that have a rating, and those ratings. A log of none is refused."""
    if not len(log):
        return log, np.empty(0)
    if log.rating is None or (unrated := np.isnan(log.rating)).all():
        raise InputError(
            f"{needed_by} needs ratings, and these events have none. If a column holds them, "
            "name it with --rating-col (rating_col in Python)."
        )
    return (log.take(~unrated), log.rating[~unrated]) if unrated.any() else (log, log.rating)


def least_liked(ratings: Doubles, given: float | None = None) -> float:
    """The lowest of these ratings that is a liking, unless given. They need not be on a scale."""
    if given is not None:
        if not (isinstance(given, Real) and math.isfinite(given)):
            raise InputError(f"liked is a rating, not {given!r}.")
        low, high = _ends(ratings)
        if given > high:
            raise InputError(f"liked cannot be {given:g}, since the highest rating is {high:g}.")
        if given < low:
            notice(f"liked is {given:g} and the lowest rating is {low:g}, so every rating counts.")
        return float(given)
    _refuse_strays(*np.unique(ratings, return_counts=True), "give liked, and any model's scale")
    try:
        with quiet():
            scale = Scale.of(ratings)
    except InputError:
        return float(ratings.min() + _LIKED_FROM * np.ptp(ratings))
    return float(scale.values[scale.first_liked()])


def chances_of(
    predicted: pl.DataFrame, ratings: Doubles, liked: float
) -> tuple[Doubles, Doubles] | None:
    """From the columns of `predict`, if it gave levels: each rating's chance, and a liking's."""
    names = [name for name in predicted.columns if name.startswith(_CHANCE)]
    if not names:
        return None
    values = np.array([float(name.removeprefix(_CHANCE)) for name in names])
    given, liking = np.zeros(len(ratings)), np.zeros(len(ratings))
    slack = _SLACK * (values[1] - values[0])
    for name, value in zip(names, values, strict=True):
        given += predicted[name].to_numpy() * (abs(ratings - value) < slack)
        liking += predicted[name].to_numpy() * (value > liked - slack)
    return given, liking


@exact_kernel
def expected_rating(values: Doubles, chances: Doubles) -> float:
    """The `rating` of `Scale.columns` for the first row of chances, to the last bit."""
    rating = 0.0
    for level in range(len(values)):
        rating += values[level] * chances[0, level]
    return float(min(max(rating, values[0]), values[-1]))
