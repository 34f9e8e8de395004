"""`eupd-ctf2` on one and on two worker processes of one thread each, on simulated logs.

python -m benchmarks.coupled_cluster [LOG ...] [--divisor N] [--iterations N] [--neighbours K]

The logs are `deep`, `wide` and `crowded`, whose exact Z is large and well filled.
"""

import argparse
import pickle
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import Client

import driftrec as dr
from benchmarks.common import apart, hardware, peak_memory, print_table, timed
from benchmarks.coupled_scale import SHAPES, write
from driftrec.cluster.connection import local_cluster
from driftrec.progress import quiet


class Watched(dr.EUPDCTF):
    """Adds to its facts what the descent took: seconds, meetings, and all members' bytes."""

    def _fit(self, log, executor):
        self.team = executor.team
        super()._fit(log, executor)

    def _descend(self, objective):
        team, exchange, fitted = self.team, self.team.exchange, objective.fitted
        sent, waits = [], []

        def counted(parcels):
            buffers, others = [], [p for m, p in enumerate(parcels) if m != team.member]
            size = len(pickle.dumps(others, 5, buffer_callback=buffers.append)) if others else 0
            sent.append(size + sum(buffer.raw().nbytes for buffer in buffers))
            waited, arrived = timed(lambda: exchange(parcels))
            waits.append(waited)
            return arrived

        def after_the_last_iteration(point):
            del team.exchange
            return fitted(point)

        team.gather(None)  # so that nobody's clock runs while another still builds
        team.exchange, objective.fitted = counted, after_the_last_iteration
        seconds, _ = timed(lambda: dr.EUPDCTF._descend(self, objective))
        del objective.fitted
        steps = self.convergence.iterations
        self.measured = {
            "an iteration, s": max(team.gather(seconds)) / steps,
            "of it in meetings": [round(s / steps, 3) for s in team.gather(sum(waits))],
            "meetings an iteration": len(sent) / steps,
            "MB an iteration": team.sum(sum(sent)) / steps / 1e6,
        }

    def _facts(self):
        return super()._facts() | {"measured": self.measured}


def write_log(name: str, divisor: int, folder: Path) -> None:
    if name in SHAPES:
        write(name, divisor, folder)
        return
    log = dr.simulate(1_000_000 // divisor, 12_000 // divisor, 2000, ratings=False)
    log.to_frame().write_parquet(folder / "events.parquet")
    log.user_attributes.table.write_parquet(folder / "users.parquet")


def compare(events: Path, users: Path, **settings: object) -> list[dict[str, object]]:
    rows = []
    for size in (1, 2):
        with local_cluster(size, 1) as cluster, Client(cluster) as client, quiet():
            small = dr.simulate(5000)  # loads the kernels
            Watched(**settings | {"iterations": 2}).fit(small, cluster=client)
            model = Watched(**settings)
            seconds, _ = timed(lambda model=model: model.fit(events, users, cluster=client))
            facts, peak = model.describe(), max(client.run(peak_memory).values())
        row = {"workers": size, **{name: facts[name] for name in ("iterations", "evaluations")}}
        row |= {"objective": repr(facts["objective"]), **facts["measured"]}
        rows.append(row | {"read and fit, s": seconds, "a worker's peak GB": peak / 1e9})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", default=[*SHAPES, "crowded"])
    parser.add_argument("--divisor", type=int, default=1, help="of the events and the users")
    parser.add_argument("--iterations", type=int, default=30)
    parser.add_argument("--neighbours", type=int, default=10, help="for wide; 0 is all")
    options = parser.parse_args()
    print(hardware())
    for name in options.logs:
        neighbours = (options.neighbours or None) if name == "wide" else None
        with TemporaryDirectory() as folder:
            apart(write_log, name, options.divisor, Path(folder))
            paths = (Path(folder, f"{table}.parquet") for table in ("events", "users"))
            print_table(compare(*paths, neighbours=neighbours, iterations=options.iterations), name)


if __name__ == "__main__":
    main()
