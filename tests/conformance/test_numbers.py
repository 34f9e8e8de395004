"""Degenerate logs, bad values and sizes."""

import sys
from dataclasses import replace

import numpy as np
import polars as pl
import psutil
import pyarrow as pa
import pytest

import driftrec as dr
from driftrec.data.clock import Clock
from driftrec.kernels import memory
from tests.conformance import logs
from tests.conformance.subject import Subject, assert_same, assert_sound, everything, held, needs

DEGENERATE = {
    "one event": logs.small().head(1),
    "one user": logs.small().with_columns(user=pl.lit("u")),
    "one item": logs.small().with_columns(item=pl.lit("i")),
    "one period": logs.small().with_columns(time=pl.lit(3, pl.Int64)),
    "an empty period": logs.small().with_columns(time=pl.Series([1, 1, 1, 2, 2, 2, 5, 5, 5])),
    "one second": logs.small().with_columns(time=logs.START),
    "a count of a billion": logs.small().with_columns(count=pl.Series([10**9] + [1] * 8)),
}


def long_tail(subject):
    return logs.long_tail(with_ratings=subject.can("predict"))


def assert_finite_or_refused(fit, log):
    try:
        model = fit(log)
    except dr.InputError as error:
        assert str(error).endswith(".")
        return
    lists = everything(model)
    assert_sound(lists)
    assert len(lists) == log["user"].n_unique() * log["item"].n_unique()  # a NaN is left out


@pytest.mark.parametrize("case", DEGENERATE)
def test_a_degenerate_log_gives_finite_scores_or_a_clear_error(subject, case):
    assert_finite_or_refused(subject.fit, DEGENERATE[case])


@needs(Subject.sizes)
def test_a_rank_above_the_number_of_users_and_items(subject):
    sizes = dict.fromkeys(subject.sizes(), 12)
    assert_finite_or_refused(lambda log: subject.fit(log, **sizes), logs.small())


@pytest.mark.parametrize("column", ["rating", "count"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_refused_by_row(subject, column, value):
    values = pl.Series(column, [value if row == 7 else 2.0 + row % 3 for row in range(1, 10)])
    log = subject.log(logs.small()).with_columns(values)
    with pytest.raises(dr.InputError, match=r"(?i)row 7\b"):
        subject.fit(log)
    if subject.can("update"):
        before = held(subject.shop())
        with pytest.raises(dr.InputError, match=r"(?i)row 7\b"):
            subject.shop().update(log)
        assert held(subject.shop()) == before


def test_garbage_in_an_unknown_cell_moves_nothing(subject):
    users = logs.shop_users()
    ages = pa.array(users["age"].fill_null(1e30).to_numpy(), mask=users["age"].is_null().to_numpy())
    model = subject.fit(logs.shop(), users.with_columns(pl.Series("age", ages)), logs.shop_items())
    assert_same(everything(model), everything(subject.shop()))


def test_a_shape_whose_product_passes_64_bits(subject):
    """A full grid of these periods would have 10¹⁷ slices, and over 2⁶³ cells."""
    number = (pl.col("time") - logs.START).dt.total_days() * (10**17 // 55)
    log = dr.read_events(subject.log(logs.shop()))
    times = logs.shop().select(number).to_series().to_numpy(writable=True)
    assert len(log.users) * len(log.items) * int(times[-1]) > 2**63
    model = subject.create().fit(replace(log, time=times, clock=Clock.PERIODS))
    assert_sound(everything(model))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on address space")
def test_a_hundred_thousand_items_allocate_nothing_quadratic(subject):
    """One byte for each pair of items would be 10 GB."""
    import resource

    subject.shop().recommend()  # libraries and threads take their room first
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**32, limits[1]))
    try:
        lists = subject.create().fit(long_tail(subject)).recommend(["u1", "nobody"])
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
    assert_sound(lists)


@needs(Subject.sizes)
def test_a_fit_too_large_for_memory_is_refused_with_the_estimate_and_a_remedy(subject, monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 10**5)
    with pytest.raises(dr.TooLargeError, match=r"needs about [\d.,]+ GB.* is free\. \w+"):
        subject.create().fit(long_tail(subject))
