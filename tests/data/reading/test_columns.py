"""Which column is which, and what becomes of ids, ratings and counts."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from driftrec.data.reading import id_columns, read_events
from driftrec.data.reading.id_codes import factorize
from driftrec.errors import InputError
from tests.data.reading.samples import read, rows


def chosen(log):
    return [log.reader.column(role) for role in ("user", "item", "time", "rating", "count")]


def with_column(name, *cells, separator=","):
    lines = [
        separator.join({"user": "u", "item": "i", "time": "1", name: cell}.values())
        for cell in cells
    ]
    return "\n".join([separator.join(dict.fromkeys(["user", "item", "time", name])), *lines])


@pytest.mark.parametrize(
    ("names", "others"),
    [
        ("userId,movieId,timestamp,rating", ""),
        ("USER_ID,ITEM_ID,TIMESTAMP", "EVENT_TYPE,EVENT_VALUE"),
        ("CustomerID,StockCode,InvoiceDate,,Quantity", "InvoiceNo,Description,UnitPrice"),
        ("Customer #,Product ID,Order Date (UTC),,Qty", "Customer Name,Product,Stock,Birth date"),
        ("reviewerID,asin,unixReviewTime,overall", "reviewerName,summary"),
        ("user_id,parent_asin,created_at,Stars", "session_id,watch_time_zone,release_date"),
        ("Email,Lineitem sku,Paid at,,Lineitem quantity", "Name,Lineitem name"),
        ("visitorid,itemid,week", "event,transactionid"),
    ],
)
def test_usual_names_are_recognised_and_reported(names, others, caplog):
    header = [name for name in f"{others},{names}".split(",") if name]
    log = read(",".join(header) + "\n" + ",".join("3" for _ in header))
    assert chosen(log) == [name or None for name in (names + ",,").split(",")[:5]]
    assert f"user from {names.split(',')[0]!r}" in caplog.text


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("user_id,customer_id,item,time", "'user_id', 'customer_id' could be .* --user-col"),
        ("user,user,item,time", "could be the user column"),
        ("user,item,order_date,ship_date", "'order_date', 'ship_date' .* --time-col"),
        ("user,thing,time,cost", "'user', 'thing', 'time', 'cost'. Name one with --item-col"),
        ("a,b,c,d", "--user-col"),
    ],
)
def test_two_plausible_columns_or_none_are_listed(header, message):
    with pytest.raises(InputError, match=message):
        read(header + "\n1,2,3,4")


def test_options_take_names_in_any_case_and_positions():
    content = "My export\nwho,What,tick,rating,n\na,x,1,good,2"
    log = read(content, user_col="WHO", item_col=2, time_col="3", rating_col="none", count_col="n")
    assert chosen(log) == ["who", "What", "tick", "none", "n"]
    assert rows(log) == [("a", "x", 1, 2.0)]
    with pytest.raises(InputError, match="no column '9' for --user-col"):
        read(content, user_col=9)
    with pytest.raises(InputError, match="'who' is named for two roles"):
        read(content, user_col=1, item_col=1)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("1::1193::5::978300760", "1243"),
        ("196\t242\t3\t881250949", "1243"),
        ("2024-01-31 09:30,ann,tea", "231"),
        ("ann,tea,20240131", "123"),
    ],
)
def test_a_file_without_a_header_is_read_if_one_assignment_fits(content, columns):
    assert "".join(filter(None, chosen(read(content)))) == columns


@pytest.mark.parametrize(
    "content",
    [
        "10,20,5\n11,21,3",
        "10,20,5,1\n11,21,3,2",
        "10,20,1700000000,1700000001",
        "10,1234567890,5",
        "10,20,1700000000,4\n" * 300 + "10,20,1700000000,40",
    ],
)
def test_otherwise_the_options_are_named(content):
    with pytest.raises(InputError, match=r"no header.*--user-col, --item-col and --time-col"):
        read(content)


def test_positions_settle_a_file_without_a_header():
    log = read("10,20,5,1", user_col=2, item_col=1, rating_col=3, time_col=4)
    assert rows(log) == [("20", "10", 1, 5.0)]


def test_a_first_row_with_a_gap_is_not_taken_for_a_title():
    assert read("a,,2024-01-31\nb,y,2024-01-31\nc,y,2024-01-31").set_aside == {"no item": 1}


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        (["007", "7", "NA", "null", "nan", "1e5", "9007199254740993"], None),
        (["1.0", "1.5", "1.10"], None),
        (["17850.0", "17850", "-3.0", "1.785E+04"], ["17850", "17850", "-3", "17850"]),
        (["17850.0", "guest"], ["17850", "guest"]),
        (["2.0", "Heat", "Up"], None),
        (["a", " a ", "a\0"], ["a"] * 3),
    ],
)
def test_ids_are_text(cells, ids):
    assert read(with_column("user", *cells)).to_frame()["user"].to_list() == (ids or cells)


@pytest.mark.parametrize("cell", ["9007199254740993.0", "1.23457E+18", "1.23457E+11", "#N/A"])
def test_an_id_that_has_lost_its_digits_is_refused(cell):
    with pytest.raises(InputError, match="row 3, column 'user'"):
        read(with_column("user", "1", cell))


def test_ids_in_frames():
    def users(cells):
        return read_events({"user": cells, "item": [1, 1], "time": [1, 1]}).users.texts

    assert users(pd.Series([17850.0, np.nan])) == ["17850"]
    assert users([2**53 + 1, 2**70]) == [str(2**53 + 1), str(2**70)]
    assert users(["a", np.nan]) == users(["a", pd.NA]) == ["a"]
    assert users([7, np.nan]) == ["7"]
    assert users([7.0, "A"]) == ["7", "A"]
    for inexact in ([1.0, 2.0**53], np.float32([1, 2**24]), [1.0, np.inf]):
        with pytest.raises(InputError, match=r"row 2.*float"):
            users(inexact)


@pytest.mark.parametrize("dtype", [pl.String, pl.Int64, pl.Float64])
def test_long_columns_get_the_same_codes_as_short_ones(dtype, monkeypatch):
    user = pl.Series(np.random.default_rng(0).integers(0, 90, 400)).cast(dtype).scatter([3], None)
    frame = pl.DataFrame({"user": user, "item": user.reverse(), "time": 1})
    short = read_events(frame)
    monkeypatch.setattr(id_columns, "LONG_COLUMN", 1)
    long = read_events(frame)
    assert long.users.texts == short.users.texts
    assert np.array_equal(long.user, short.user)


def test_the_table_of_codes_grows():
    values = np.random.default_rng(0).integers(0, 400_000, 600_000)
    firsts, codes = factorize(pl.Series(values))
    assert np.array_equal(firsts, np.sort(np.unique(values, return_index=True)[1]))
    assert np.array_equal(values[firsts][codes], values)


def test_rows_that_are_no_event_are_counted_in_one_notice(caplog):
    log = read("user,item,time,count\na,x,1,2\n,x,?,?\n\nb,,1,1\nc,z,,1\nd,y,1,-1\ne,y,1,0\nf,x,2,")
    assert rows(log) == [("a", "x", 1, 2.0), ("f", "x", 2, 1.0)]
    assert (log.users.texts, log.items.texts) == (["a", "f"], ["x"])
    reasons = ["no user", "no item", "no time", "a negative count", "a count of zero"]
    assert log.set_aside == dict.fromkeys(reasons, 1)
    assert caplog.text.count("Set aside 5 of 7 rows: 1 with no user, ") == 1


def test_a_row_of_totals_is_told_from_an_id_called_total():
    assert read("user,item,time\n1.0,2,4\n1.0,3,5\nTotal,5,9").users.texts == ["1"]
    assert len(read("user,item,time\na,x,4\nb,y,5\nc,Total,6")) == 3


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["4,5", "1.200", "3"], [4.5, 1200, 3]),
        (["1,200.5", "1,200"], [1200.5, 1200]),
        (["1 200", "４", "2e1"], [1200, 4, 20]),
        (["1,125", "2"], [1.125, 2]),
        (["1.000", "2.500"], [1, 2.5]),
        (["0.5", "1.125"], [0.5, 1.125]),
    ],
)
def test_numbers_as_people_write_them(cells, numbers, either_length):
    assert read(with_column("count", *cells, separator=";")).count.tolist() == numbers


@pytest.mark.parametrize("role", ["rating", "count"])
@pytest.mark.parametrize("cell", ["NaN", "inf", "n/a", "about 4", '"1,200"', "1.200"])
def test_an_unreadable_number_is_refused_with_its_row_column_and_text(role, cell, either_length):
    with pytest.raises(InputError, match=f"(?i)row 302, column '{role}': '{cell.strip(chr(34))}'"):
        read(with_column(role, *["4"] * 300, cell))


def test_nan_in_a_frame_is_refused_but_a_gap_is_not():
    frame = pl.DataFrame(
        {"user": "a", "item": "x", "time": 1, "rating": [4, None, np.nan]}, strict=False
    )
    assert np.array_equal(read_events(frame[:2]).rating, [4, np.nan], equal_nan=True)
    with pytest.raises(InputError, match="row 3, column 'rating'"):
        read_events(frame)
