import json

import numpy as np
import polars as pl

from driftrec.tensor.features import MOST_CATEGORIES, Features

TABLE = pl.DataFrame(
    {
        "age": [10.0, 20.0, 110.0, None],
        "sex": ["m", "f", None, "m"],
        "likes": [["jazz", "pop", "jazz"], [], None, ["pop"]],
    }
)


def test_numbers_become_bins_and_categories_one_hot():
    features = Features.fit(TABLE)
    assert features.names == ["age", "sex=f", "sex=m", "likes=jazz", "likes=pop"]
    expected = [[1, 0, 1, 1, 1], [2, 1, 0, 0, 0], [10, 0, 0, 0, 0], [0, 0, 1, 0, 1]]
    assert features.encode(TABLE).toarray().tolist() == expected


def test_later_rows_may_hold_outliers_new_categories_and_fewer_columns():
    features = Features.restore(json.loads(json.dumps(Features.fit(TABLE).state())))
    later = pl.DataFrame({"sex": ["x", "f"], "age": [-5.0, 1e300]})
    assert features.encode(later).toarray().tolist() == [[1, 0, 0, 0, 0], [10, 1, 0, 0, 0]]


def test_indicators_say_what_is_known():
    matrix, known, attribute = Features.fit(TABLE).indicators(TABLE)
    assert attribute.tolist() == [0] * 10 + [1, 1, 2, 2]
    assert known.astype(int).tolist() == [[1, 1, 1], [1, 1, 0], [1, 0, 0], [0, 1, 1]]
    assert np.flatnonzero(matrix.toarray()[1]).tolist() == [1, 10]
    assert set(matrix.data) == {1}


def test_constant_empty_and_extreme_columns():
    table = pl.DataFrame(
        {"same": [3.0, 3.0], "wide": [-1.7e308, 1.7e308], "gap": [None, None], "no": [None, None]},
        schema_overrides={"gap": pl.Float64, "no": pl.String},
    )
    assert Features.fit(table).encode(table).toarray().tolist() == [[1, 1], [1, 10]]
    assert Features.fit(table.select("gap")).indicators(table).matrix.shape == (2, 0)


def test_free_text_and_many_categories_stay_small(caplog):
    rows = range(3000)
    table = pl.DataFrame(
        {"note": [f"note {n}" for n in rows], "town": [f"t{min(n % 1000, 900)}" for n in rows]}
    )
    features = Features.fit(table)
    assert features.attributes == ["town"]
    assert len(features.names) == MOST_CATEGORIES and "town=t900" in features.names
    assert (
        "'note'" in caplog.text and "free text" in caplog.text and "901 categories" in caplog.text
    )
