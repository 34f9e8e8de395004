"""Nothing from the test reaches a model."""

import polars as pl

import driftrec as dr
from tests.conformance import logs
from tests.conformance.subject import held


def test_editing_the_events_from_the_cut_on_changes_nothing_in_the_model(subject, monkeypatch):
    kind, models = type(subject.shop()), []
    fit = kind.fit
    monkeypatch.setattr(kind, "fit", lambda *a, **options: models.append(held(fit(*a, **options))))
    cut, log = logs.day(49), subject.log(logs.shop())
    assert cut in log["time"]  # these events are edited too, so they must be test data
    past, test = log.filter(pl.col("time") < cut), log.filter(pl.col("time") >= cut)
    edited = test.with_columns(
        pl.col("user").replace({"u50": "described", "u51": "0 comes first"}),
        pl.col("item").reverse().replace({"i70": "0 comes first"}),
        pl.selectors.float() + 0.5,
    )
    for future in (test, edited):
        dr.evaluate(
            pl.concat([past, future]),
            subject.create(),
            users=logs.shop_users(),
            items=logs.shop_items(),
            cuts=[cut],
            horizon="1w",
        )
    assert models[0] == models[1]
    assert models[0]["ledger"]["history"]["events"] == str(len(past))
