"""Tables of attributes."""

import pandas as pd
import polars as pl
import pytest

from driftrec.data.reading import read_events, read_more
from driftrec.errors import InputError
from tests.data.reading.samples import read, stream

LOG = read("who,item,time\n17850,007,1\n12,x,2", user_col="who")


def users(table):
    table = stream(table) if isinstance(table, str) else table
    return read_events(LOG, users=table).user_attributes


@pytest.mark.parametrize("name", ["who", "WHO", "user", "CustomerID", "id", "user_id:token"])
def test_the_id_column_is_found_by_the_logs_name_or_a_usual_one(name):
    found = users(f"Our customers\n\nage,{name}\n30,17850.0\n,\n41,99.0\n71,Total\n")
    assert found.table.rows() == [("17850", 30.0), ("99", 41.0)]


def test_beside_an_id_a_product_is_a_name():
    found = read_events(LOG, items=stream("id;product\n007;Tea")).item_attributes
    assert found.labels() == {"007": "Tea"}


def test_the_kinds_of_column():
    found = users(
        "user;age;spend;zip;store_id;country;likes;title;empty\n"
        "12;NA;1,5;01234;7;NA;a|b; A|B ;\n"
        "17850;30;#N/A;20000;8;;c;1984;\n"
    )
    assert found.table.drop("empty").rows() == [
        ("12", None, 1.5, "01234", "7", "NA", ["a", "b"], "A|B"),
        ("17850", 30.0, None, "20000", "8", None, ["c"], "1984"),
    ]
    assert found.restore(found.state()).table.equals(found.table)


def test_frames_and_records():
    table = {"user": [12, 5], "age": [float("inf"), 3], "vip": [True, False], "tags": [[1], None]}
    expected = [("12", None, "true", ["1"]), ("5", 3.0, "false", None)]
    frame = pl.DataFrame(table, strict=False)
    for source in (table, frame, frame.to_dicts(), pd.DataFrame(table).set_index("user")):
        assert users(source).table.rows() == expected


def test_a_typing_mistake_among_numbers_is_pointed_out(caplog):
    found = users("user,age\n" + "".join(f"{n},{n}\n" for n in range(30)) + "77,4o")
    assert found.table["age"].dtype == pl.String
    assert "row 32, column 'age': '4o' is not a number" in caplog.text


def test_repeated_rows_are_merged_unless_they_disagree():
    assert users("user,a,b\n12,x,\n12,x,y").table.rows() == [("12", "x", "y")]
    with pytest.raises(InputError, match="several rows for the user '12', whose 'a' is 'x', 'y'"):
        users("user,a\n12,x\n12,y")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("user,age\n012,30", "matches no user of the log. Its ids are '012'"),
        ("user,age\n", "matches no user"),
        ("who?!x,age\n12,30", "none of .* is clearly the user's id"),
        ("customer_id,member_id\n12,12", "each of"),
        ("12,30\n13,40", "needs a header"),
    ],
)
def test_a_table_that_cannot_be_joined_is_an_error(table, message):
    with pytest.raises(InputError, match=message):
        users(table)


def test_later_tables_may_describe_ids_with_no_event():
    log = read_more(None, LOG.reader, LOG.clock, users={"who": "new", "age": 3}, items=None)
    assert log.user_attributes.table.rows() == [("new", 3.0)]
