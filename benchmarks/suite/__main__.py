"""Time every feature on seeded simulated logs, and end with the worst gaps.

make bench ARGS="[PART]... [--size SIZE]... [--model NAME]..."
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from benchmarks.common import apart, hardware, print_table
from benchmarks.suite import commands, library, models, report, service
from benchmarks.suite.samples import SIZES, Sample, samples
from benchmarks.suite.timing import Figure, Jobs, measure
from driftrec.models.registry import model_names

PARTS = {
    "start": "Start-up and first runs",
    "python": "Python",
    "command": "The command",
    "http": "The service",
    "models": "Every model",
    "races": "Equal work beside a peer",
}
_PEERS = {
    "implicit": "implicit",
    "polars": "polars",
    "pyttb": "pyttb",
    "river": "river",
    "surprise": "scikit-surprise",
}


def _contests(part: str, given: argparse.Namespace) -> Iterator[tuple[Jobs, dict[str, Jobs]]]:
    """Our jobs, and each peer's. Every one of them gets a process of its own."""
    chosen = given.model or model_names()
    if part == "start":
        yield partial(commands.start_up, given.model or commands.FIRST_RUNS), {}
    elif part == "python":
        yield library.reading, {"polars": library.polars}
        yield library.default_model, {"implicit": library.implicit}
        yield from ((library.ratings, {}), (library.evaluating, {}))
    elif part == "command":
        yield commands.ours, {"implicit": commands.implicit}
    elif part == "http":
        yield service.ours, {"implicit": service.implicit}
    elif part == "models":
        yield from ((partial(models.fit_and_list, name, not given.uncapped), {}) for name in chosen)
    else:
        yield from (race for name, race in models.RACES.items() if name in chosen)


def _options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.suite", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--size", action="append", choices=SIZES, help="by default, all three")
    parser.add_argument(
        "--model",
        action="append",
        choices=model_names(),
        metavar="NAME",
        help="for start, models and races",
    )
    parser.add_argument("--events", type=int, default=200_000, help="in the usual log")
    parser.add_argument("--items", type=int, help="in its catalogue; by default 4 √events")
    parser.add_argument("--uncapped", action="store_true", help="fit slow models in full")
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--once", action="store_true", help="run each job once: quick and rough")
    parser.add_argument("--gaps", type=int, default=15, help="how many to list")
    given = parser.parse_intermixed_args(arguments)
    if unknown := set(given.parts) - PARTS.keys():
        parser.error(f"There is no part {unknown.pop()}. The parts are {', '.join(PARTS)}.")
    if given.events < 2000:
        parser.error("The usual log needs at least 2000 events.")
    return given


def _run(
    part: str, logs: list[Sample], peers: list[str], given: argparse.Namespace
) -> report.Lines:
    for log in logs:
        if not log.folder.exists():
            apart(log.write)

    def figures(jobs: Jobs) -> list[Figure]:
        return apart(measure, jobs, logs, given.once)[0]

    found = {}
    for ours, theirs in _contests(part, given):
        found |= report.lines(figures(ours), {n: figures(theirs[n]) for n in theirs if n in peers})
    return found


def main(arguments: Sequence[str] | None = None) -> None:
    given, started, found = _options(arguments), time.monotonic(), {}
    peers = [] if given.no_peers else [name for name in _PEERS if find_spec(name)]
    with tempfile.TemporaryDirectory() as scratch:
        every = samples(Path(scratch), given.events, given.items)
        logs = [log for log in every if log.size in (given.size or SIZES)]
        print(f"{hardware()}. Events: {', '.join(f'{log.size} {log.events:,}' for log in logs)}.")
        versions = ", ".join(f"{name} {version(_PEERS[name])}" for name in peers)
        print(f"Peers: {versions or 'none'}.\n")
        for part, title in PARTS.items():
            if part in (given.parts or PARTS):
                found[part] = _run(part, every[:1] if part == "start" else logs, peers, given)
                rows = ({"job": job, **line.row()} for job, line in found[part].items())
                print_table(rows, f"### {title}")
                print(f"{part} was done after {time.monotonic() - started:.0f} s.", file=sys.stderr)
    gaps = report.worst_gaps(found)
    rows = ({**gap._asdict(), "times": report.rounded(gap.times)} for gap in gaps[: given.gaps])
    print_table(rows, f"### The worst gaps, of {len(gaps)}")


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process would compile our sources
    main()
