import os
import signal
from contextlib import contextmanager
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import driftrec as dr
from driftrec.data.dealing import dealt
from driftrec.data.reading import read_share
from driftrec.kernels import memory
from driftrec.models import eupd_ctf
from driftrec.models.eupd_ctf import EUPDCTF, EUPDCTF1, UPDCTF
from driftrec.models.ledger import Ledger
from driftrec.progress import quiet
from tests.teams import together
from tests.tensor import reference
from tests.tensor.reference import EXAMPLE, example_cells

EVENTS = pl.DataFrame(EXAMPLE["counts"], ["user", "item", "time", "count"], orient="row")
PEOPLE = pl.DataFrame(
    {"user": ["ann", "bob", "cy", "eve"], "age": [20, 45, 70, 20], "sex": list("fmmf")}
)
Y = np.array([[1, 1, 0], [6, 0, 1], [10, 0, 1], [0, 0, 0], [1, 1, 0]])


def scores(model, user, **options):
    return model.recommend(user, seen="allow", **options).sort("item")["score"].to_numpy()


@pytest.mark.parametrize("kind", [EUPDCTF, EUPDCTF1, UPDCTF])
def test_each_model_minimises_its_own_objective_and_lists_the_last_period(kind):
    model = kind(rank=2, iterations=5).fit(EVENTS, users=PEOPLE)
    x = example_cells("decayed")
    if kind is UPDCTF:
        rates = list(EXAMPLE["upd"].values())
        counts = example_cells("counts").items()
        x = {(u, i, t): count * (1 if t == 2 else 1 - rates[u]) for (u, i, t), count in counts}
    z = example_cells("Z", "users") if kind is EUPDCTF else {}
    terms, _ = reference.objective(x, Y, z, f := model.factors)
    assert model.convergence.values[-1] == pytest.approx(sum(terms.values()), rel=1e-5)
    for row, user in enumerate([*EXAMPLE["users"], "eve"]):
        assert scores(model, user) == pytest.approx(f.A2 @ (f.A1[row] * f.A3[-1]), rel=1e-4)


def two_tribes():
    """Everyone has every item but one, and their own tribe's items five times as often."""
    rows = [
        (f"u{u}", f"i{i}", 1, 5 if u % 2 == i % 2 else 1)
        for u, i in np.ndindex(20, 8)
        if i != u % 8
    ]
    people = pl.DataFrame({"user": [f"u{u}" for u in range(20)], "tribe": ["even", "odd"] * 10})
    return pl.DataFrame(rows, EVENTS.columns, orient="row"), people


@pytest.mark.parametrize("settings", [{}, {"neighbours": 3}])
def test_it_finds_planted_tribes(settings):
    model = EUPDCTF(rank=2, **settings).fit(*two_tribes())
    assert model.recommend("u3", seen="exclude")["score"].item() == pytest.approx(5, abs=0.3)
    assert set(model.similar("i0", k=3)["item"]) == {"i2", "i4", "i6"}
    assert {int(user[1:]) % 2 for user in model.similar(user="u1", k=9)["user"]} == {1}
    newcomers = pl.DataFrame({"user": ["new", "u99"], "tribe": ["odd", "even"]})
    lists = model.recommend(attributes=newcomers, k=4)
    assert [int(item[1:]) % 2 for item in lists["item"]] == [1] * 4 + [0] * 4


def test_new_attributes_replace_a_fitted_row_and_useless_ones_give_the_crowds_list():
    model = EUPDCTF(rank=2, iterations=20).fit(EVENTS, users=PEOPLE)
    given = pl.DataFrame(
        {"user": ["eve", "zed", "who"], "age": [70, 70, None], "sex": ["m", "m", "x"]}
    )
    eve, zed, who = (scores(model, user, attributes=given) for user in given["user"])
    assert eve.tolist() == zed.tolist() != scores(model, "eve").tolist()
    assert who.tolist() == scores(model, "nobody").tolist()


def test_a_fixed_grid_moves_the_borders_of_periods():
    times = [datetime(2020, 5, 20), datetime(2020, 6, 10), datetime(2020, 7, 10)]
    events = pl.DataFrame({"user": list("aaa"), "item": list("xxx"), "time": times})

    def periods(**settings):
        return (
            EUPDCTF(rank=1, period="6mo", **settings).fit(events).describe()["periods with events"]
        )

    assert periods() == periods(grid_end="2023-03-01") == 1
    assert periods(grid_end=date(2023, 1, 1)) == periods(grid_end="2019-06-01") == 2
    with pytest.raises(dr.InputError, match="soon"):
        periods(grid_end="soon")


def test_the_convergence_record_is_saved_and_summarised(tmp_path):
    model = EUPDCTF(rank=2, iterations=7, grid_end=3).fit(EVENTS, users=PEOPLE)
    model.save(tmp_path / "model")
    loaded = dr.load(tmp_path / "model")
    assert loaded.convergence == model.convergence and loaded.describe() == model.describe()
    facts = loaded.describe()
    assert (facts["iterations"], facts["stopped by"]) == (7, "iteration limit")
    assert (facts["cells of X"], facts["cells of Y"], facts["cells of Z"]) == (19, 8, 12)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_keeps_the_last_iterate_and_says_so(monkeypatch, caplog, threads):
    expected = EUPDCTF(rank=2, iterations=3).fit(EVENTS).recommend()

    @contextmanager
    def impatient(title):
        steps = iter(range(1, 100))
        yield lambda status: next(steps) == 3 and os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(eupd_ctf, "progress", impatient)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        model = EUPDCTF(rank=2).fit(EVENTS, threads=threads)
        with quiet(), pytest.raises(KeyboardInterrupt):  # as in a backtest
            EUPDCTF(rank=2).fit(EVENTS, threads=threads)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert model.convergence.stopped == "interrupted" and "iteration 3" in caplog.text
    assert_frame_equal(model.recommend(), expected)


def test_a_huge_count_is_fitted_and_one_past_the_limit_is_refused():
    def with_count(count):
        return EVENTS.with_columns(EVENTS["count"].cast(pl.Float64).scatter(4, count))

    assert scores(EUPDCTF(rank=2).fit(with_count(1e9)), "ann")[0] == pytest.approx(1e9, rel=0.01)
    with pytest.raises(dr.TooLargeError, match="Scale the counts down"):
        EUPDCTF().fit(with_count(1e300))


def test_an_exact_fit_that_is_too_large_names_the_setting_that_makes_it_fit(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 2 * 10**7)
    crowd = pl.DataFrame({"user": range(4000), "item": "bread", "time": 1})
    with pytest.raises(dr.TooLargeError, match=r"needs about .* GB.*neighbours="):
        EUPDCTF(rank=2).fit(crowd)
    model = EUPDCTF(rank=2, neighbours=5, iterations=2).fit(crowd)
    assert model.describe()["cells of Z"] == 4000 * 5


def test_attributes_that_are_all_free_text_leave_y_out():
    names = [f"person {n}" for n in range(30)]
    people = pl.DataFrame({"user": ["ann", *map(str, range(29))], "name": names})
    model = EUPDCTF(rank=2, iterations=2).fit(EVENTS, users=people)
    assert model.describe()["attribute columns"] == 0
    assert scores(model, 7).tolist() == scores(model, "nobody").tolist()


@pytest.mark.parametrize(
    ("kind", "settings"), [(EUPDCTF, {}), (EUPDCTF, {"neighbours": 4}), (UPDCTF, {})]
)
def test_a_team_fits_the_same_model_and_reports_the_whole(kind, settings):
    log, alone = dr.simulate(3000), kind(rank=3, iterations=30, **settings)
    events, people = log.to_frame(), log.user_attributes.table
    alone.fit(events, users=people)

    def fit(executor):
        model, team = kind(**alone.settings.model_dump()), executor.team
        share = read_share(list(events.iter_slices(1000)), executor, users=people)
        model.ledger, own = Ledger.open(dealt(share, team), model.settings)
        model._fit(own, executor)
        model._meet(team)
        return model

    members = together(3, fit)
    for name, whole in alone.factors._asdict().items():
        parts = [getattr(member.factors, name) for member in members]
        for found in [np.concatenate(parts)] if f"factors/{name}" in kind.per_user else parts:
            np.testing.assert_array_equal(found, whole)
    assert all(member._facts() == alone._facts() for member in members)
    assert_frame_equal(pl.concat(member.recommend() for member in members), alone.recommend())
    newcomer = people[:1].with_columns(pl.lit("new").alias(people.columns[0]))
    assert_frame_equal(*(model.recommend(attributes=newcomer) for model in (members[1], alone)))
