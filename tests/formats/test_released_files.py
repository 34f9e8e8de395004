"""A model file from any release opens in every later one, and gives the scores that it gave then.

Each folder beside this file is one format, and `NAME.sharded` is a folder that two workers wrote.
`python -m tests.formats.test_released_files` adds the
files that the current format lacks. It never replaces one.
"""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftrec as dr
from driftrec.models.file import FORMAT
from driftrec.models.registry import model_names
from tests.conformance.quick import SETTINGS

HERE = Path(__file__).parent


def scores(model):
    return model.recommend(["u1", "u2", "nobody"], k=100, seen="allow").sort("user", "item")


@pytest.mark.parametrize(
    "path", sorted(HERE.glob("*/*.driftrec")), ids=lambda path: str(path.relative_to(HERE))
)
def test_a_released_file_gives_its_scores_and_goes_on_learning(path):
    model = dr.load(path)
    expected = pl.read_csv(path.with_suffix(".csv"), schema_overrides={"score": pl.Float32})
    assert_frame_equal(scores(model).select(expected.columns), expected, abs_tol=1e-3)
    if "update" in model.abilities():
        model.update([{"user": "u1", "item": "new", "time": "2025-01-02", "rating": 5}])
        assert model.describe()["events"] == 61


def test_every_model_has_a_file_in_the_current_format():
    assert {path.stem for path in (HERE / str(FORMAT)).glob("*.driftrec")} >= set(model_names())


if __name__ == "__main__":
    places = [(name, name, None) for name in model_names()]
    places += [(name, f"{name}.sharded", "local") for name in ("drift", "ctf-als", "eupd-ctf2")]
    for name, stem, cluster in places:
        path = HERE / str(FORMAT) / f"{stem}.driftrec"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            fitted = dr.create(name, **SETTINGS[name])
            fitted.fit(dr.simulate(60, users=4, items=6), cluster=cluster)
            fitted.save(path)
            scores(fitted).select("user", "item", "score").write_csv(path.with_suffix(".csv"))
