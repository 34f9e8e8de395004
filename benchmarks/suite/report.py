"""Figures as Markdown tables, and the gaps between them and the goals."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.suite.commands import FIRST
from benchmarks.suite.samples import LARGE, TINY, USUAL
from benchmarks.suite.timing import Figure

# The goals.
_SPEED = {"polars": 0.5}  # times the peer's. Polars only parses, so it is a floor and no rival.
_SPEED_OF_OTHERS = 2.0
_GROWTH_OF_WHOLE, _GROWTH_OF_SINGLE = 12.0, 4.0  # the catalogue grows by √10
_BYTES_FOR_AN_EVENT = 300
_ANSWER, _START, _FIRST_RUN = 0.02, 0.5, 5.0  # seconds


class Gap(NamedTuple):
    times: float
    """How many times worse than the goal."""
    job: str
    measured: str
    goal: str


@dataclass
class Line:
    """One job's figures and its peer's, by size."""

    ours: dict[str, Figure] = field(default_factory=dict)
    peer: str = ""
    theirs: dict[str, Figure] = field(default_factory=dict)

    @property
    def seconds(self) -> dict[str, float]:
        return {size: one.seconds for size, one in self.ours.items() if one.seconds is not None}

    @property
    def speeds(self) -> dict[str, float]:
        """The peer's time over ours."""
        sizes = (size for size in self.seconds if size in self.theirs)
        return {size: self.theirs[size].seconds / self.seconds[size] for size in sizes}

    @property
    def growth(self) -> float | None:
        seconds = self.seconds
        return seconds[LARGE] / seconds[USUAL] if {USUAL, LARGE} <= seconds.keys() else None

    def row(self) -> dict[str, str]:
        row = {size: duration(one.seconds) for size, one in self.ours.items()}
        if self.growth:
            row["growth"] = f"{self.growth:.1f}"
        largest = list(self.ours)[-1]
        row["peak, MB"] = f"{self.ours[largest].peak / 1e6:,.0f}"
        if self.theirs:
            speeds = (
                rounded(self.speeds[size]) if size in self.speeds else "–" for size in self.ours
            )
            row |= {"peer": self.peer, "× peer's speed": " / ".join(speeds)}
            if largest in self.theirs:
                row["peer's MB"] = f"{self.theirs[largest].peak / 1e6:,.0f}"
        return row

    def gaps(self, name: str) -> Iterator[Gap]:
        """Every goal that applies, whether it is met or not."""
        seconds, (*_, largest) = self.seconds, self.ours.values()
        if largest.seconds is None:
            yield Gap(float("inf"), name, f"refused the {largest.size} log", "runs")
            return
        # On a tiny log a ratio compares two overheads, so it counts only if there is no other.
        if speeds := {size: s for size, s in self.speeds.items() if size != TINY} or self.speeds:
            size, goal = min(speeds, key=speeds.get), _SPEED.get(self.peer, _SPEED_OF_OTHERS)
            measured = f"{rounded(speeds[size])} × {self.peer}'s speed, {size}"
            yield Gap(goal / speeds[size], name, measured, f"{goal:g} ×")
        if self.growth:
            goal = _GROWTH_OF_WHOLE if largest.whole else _GROWTH_OF_SINGLE
            yield Gap(self.growth / goal, name, f"grows {self.growth:.1f} ×", f"{goal:g} ×")
        if largest.whole and self.growth:
            usual = self.ours[USUAL]
            each = (largest.peak - usual.peak) / (largest.events - usual.events)
            measured = f"{each:,.0f} more bytes for each more event"
            yield Gap(each / _BYTES_FOR_AN_EVENT, name, measured, str(_BYTES_FOR_AN_EVENT))
        if largest.job.startswith(FIRST):
            yield _wait(name, largest.seconds, _FIRST_RUN, "")
        elif not largest.whole and not self.peer:
            yield _wait(name, largest.seconds, _ANSWER, f", {largest.size}")
        elif TINY in seconds and largest.job != "demo":  # which has a log of its own
            yield _wait(name, seconds[TINY], _START, f", {TINY}")


Lines = dict[str, Line]
"""By the name of the job."""


def _wait(name: str, seconds: float, goal: float, where: str) -> Gap:
    return Gap(seconds / goal, name, f"takes {duration(seconds)}{where}", duration(goal))


def lines(ours: list[Figure], peers: dict[str, list[Figure]]) -> Lines:
    found: Lines = {}
    for figure in ours:
        found.setdefault(figure.job, Line()).ours[figure.size] = figure
    for peer, figures in peers.items():
        for figure in figures:
            found[figure.job].peer, found[figure.job].theirs[figure.size] = peer, figure
    return found


def worst_gaps(parts: dict[str, Lines]) -> list[Gap]:
    """Each job's worst miss of a goal, worst first."""
    worst = (
        max(line.gaps(f"{part}: {job}"), default=None)
        for part, found in parts.items()
        for job, line in found.items()
    )
    return sorted((gap for gap in worst if gap and gap.times > 1), reverse=True)


def rounded(number: float) -> str:
    """To two significant digits, or to a whole number."""
    return f"{number:,.0f}" if number >= 9.95 else f"{number:#.2g}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "refused"
    size, unit = (1, "s") if seconds >= 0.0995 else (1e-3, "ms")
    return f"{rounded(seconds / size)} {unit}"
