"""The simulated logs, as files that every part reads in a process of its own."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

TINY, USUAL, LARGE = SIZES = ("tiny", "usual", "ten-times")
TINY_EVENTS = 2_000
BATCH = 100
NEWCOMER = {"segment": "B", "age": 34}
TOPIC = "Topic 1"


@dataclass(frozen=True)
class Sample:
    """A folder with a log, its attributes, a batch of events, and fitted `drift` and `rt`."""

    size: str
    events: int
    catalogue: int | None
    folder: Path

    def __truediv__(self, name: str) -> Path:
        return self.folder / name

    def write(self) -> None:
        import driftrec as dr
        from driftrec.data.attributes import ID
        from driftrec.progress import quiet

        self.folder.mkdir()
        log = dr.simulate(self.events, items=self.catalogue)
        events = log.to_frame()
        events.write_csv(self / "log.csv", datetime_format="%Y-%m-%d %H:%M:%S")
        events.write_parquet(self / "log.parquet")
        events.tail(BATCH).write_csv(self / "batch.csv", datetime_format="%Y-%m-%d %H:%M:%S")
        for side, attributes in (("user", log.user_attributes), ("item", log.item_attributes)):
            attributes.table.rename({ID: side}).write_csv(self / f"{side}s.csv")
            ids = events[side].unique().sort().sample(1000, with_replacement=True, seed=0)
            (self / f"{side}s.txt").write_text("\n".join(ids))
        with quiet():
            for name in ("drift", "rt"):
                model = dr.create(name).fit(self.log())
                model.save(self / name)
                model.update(events.tail(1)).recommend(self.users[0])  # fills the cache of kernels

    def log(self):
        import driftrec as dr

        return dr.read_events(
            self / "log.parquet", users=self / "users.csv", items=self / "items.csv"
        )

    @cached_property
    def users(self) -> list[str]:
        """Some of the log's users, drawn uniformly."""
        return (self / "users.txt").read_text().split()

    @cached_property
    def items(self) -> list[str]:
        return (self / "items.txt").read_text().split()


def samples(folder: Path, events: int, items: int | None) -> list[Sample]:
    shapes = {
        TINY: (TINY_EVENTS, None),
        USUAL: (events, items),
        LARGE: (10 * events, items and round(items * 10**0.5)),
    }
    return [Sample(size, *shapes[size], folder / size) for size in SIZES]
