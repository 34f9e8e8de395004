"""Times in their many spellings, in a first file and in later ones."""

import time
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest

from driftrec.data.clock import DAY, SECOND, Clock
from driftrec.data.reader_settings import ReaderSettings
from driftrec.data.reading import read_events, read_more, read_pairs
from driftrec.errors import InputError
from tests.data.reading.samples import ROWS, cells, read, rows, stream, text

pytestmark = pytest.mark.usefixtures("either_length")

INDIA = timezone(timedelta(hours=5, minutes=30))
PATTERNS = [
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y-%m-%d %H:%M:%S.%f UTC",
    "%Y-%m-%d %H:%M:%S,000",
    "%Y-%m-%d %H:%M:%S.0+00",
    "%Y/%m/%d %H:%M:%S",
    "%Y%m%dT%H%M%SZ",
    "%Y%m%d%H%M%S",
    "%Y年%m月%d日 %H:%M:%S",
    "%d/%m/%Y %H:%M:%S",
    "%d.%m.%y, %H:%M:%S",
    "%m/%d/%Y %I:%M:%S %p",
    "%d %b %Y %H:%M:%S",
    "%d-%b-%y %H:%M:%S",
    "%B %d, %Y at %I:%M:%S\u202f%p",
    "%a, %d %b %Y %H:%M:%S GMT",
    "%a %b %d %H:%M:%S +0000 %Y",
    "%d/%b/%Y:%H:%M:%S +0000",
    "%a %b %d %Y %H:%M:%S GMT+0000 (Greenwich Mean Time)",
]
SPELLINGS = {pattern: lambda t, pattern=pattern: t.strftime(pattern) for pattern in PATTERNS} | {
    "offset": lambda t: t.astimezone(INDIA).isoformat(),
    "mixed": lambda t: t.isoformat() if t.second else f"{t:%Y-%m-%d %H:%M}".removesuffix(" 00:00"),
    "unpadded": lambda t: f"{t.month}/{t.day}/{t.year} {t.hour}:{t:%M:%S}",
    "words": lambda t: f"{t.day}th {t:%b} {t.year} {t:%X}".replace("Sep", "Sept").upper(),
    **{f"unix {n}": lambda t, n=n: int(t.timestamp()) * 10**n for n in (0, 3, 6, 9)},
    "unix float": lambda t: f"{t.timestamp():.9e}",
    "serial": lambda t: t.timestamp() / 86400 + 25569,
    "short serial": lambda t: f"{t.timestamp() / 86400 + 25569:.5f}".replace(".", ","),
}


def log_of(*times, name="time"):
    return stream(text([["u", "i", cell] for cell in times], ["user", "item", name]))


def moments(log):
    return [log.clock.show(tick) for tick in log.time]


def later(first, source):
    settings = ReaderSettings.model_validate_json(first.reader.model_dump_json())
    return read_more(source, settings, first.clock, users=None, items=None)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_times(spelling):
    assert rows(read(text(cells(SPELLINGS[spelling])))) == ROWS


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("20240131", "2024-01-31"),
        ("202401", "2024-01-01"),
        ("2024-01", "2024-01-01"),
        ("Jan 2024", "2024-01-01"),
        ("45322", "2024-01-31"),
        ("01/01/2024", "2024-01-01"),
        ("5", "period 5"),
        ("5.0", "period 5"),
        ("2024", "period 2024"),
    ],
)
def test_days_months_and_periods(cell, moment):
    assert moments(read_events(log_of(cell))) == [moment]


def test_fractions_of_a_second_survive():
    for cell in ("1700000000.25", "1700000000250000000", "2023-11-14 22:13:20.25"):
        assert read_events(log_of(cell)).time[0] == 1_700_000_000_250_000


def test_the_machines_zone_changes_nothing(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "America/New_York")
        time.tzset()
        naive = [{"user": 1, "item": 1, "time": datetime(2024, 3, 10, 2, 30)}]
        logs = [read_events(log_of("2024-03-10 02:30")), read_events(naive)]
    time.tzset()
    assert [moments(log) for log in logs] == [["2024-03-10 02:30"]] * 2


@pytest.mark.parametrize(("last", "first"), [("1/13/2024", "01-02"), ("13/1/2024", "02-01")])
def test_one_row_anywhere_settles_the_order(last, first):
    log = read_events(log_of(*["1/2/2024"] * 5000, last, "1/2/2024"))
    assert moments(log.take(slice(1))) == [f"2024-{first}"]


def test_one_file_settles_the_order_of_another():
    log = read_events([log_of("1/2/2024"), log_of("1/13/2024")])
    assert moments(log) == ["2024-01-02", "2024-01-13"]


@pytest.mark.parametrize(
    ("cells", "time_format", "moment"),
    [
        (["01/02/2024", "03/04/2024"], "day-first", "2024-02-01"),
        (["01/02/2024", "03/04/2024"], "%m/%d/%Y", "2024-01-02"),
        (["24-01-30", "24-02-13"], "year-first", "2024-01-30"),
        (["31012024", "01022024"], "%d%m%Y", "2024-01-31"),
        (["240131"], "%y%m%d", "2024-01-31"),
        (["2024013109"], "%Y%m%d%H", "2024-01-31 09:00"),
        (["60.5"], "unix-s", "1970-01-01 00:01"),
        (["1.2.2024 9h30"], "%d.%m.%Y %Hh%M", "2024-02-01 09:30"),
    ],
)
def test_a_column_that_stays_ambiguous_needs_the_option(cells, time_format, moment):
    with pytest.raises(InputError, match=r"row 2, column 'time'.*--time-format"):
        read_events(log_of(*cells))
    log = read_events(log_of(*cells), time_format=time_format)
    assert moments(log)[0] == moments(later(log, log_of(cells[0])))[0] == moment


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ("2024-01-31", "2024-02-30"),
        ("2024-01-31", "yesterday"),
        ("2024-01-31 10:00:00", "2024-01-31 10:00:00 EST"),
        ("2024-01-31", "45322"),
        ("31/01/2024", "01/31/2024"),
        ("20240131", "20241331"),
        ("1700000000", "1700000000000"),
        ("1700000000000", "1700000000"),
        ("1700000000", "soon"),
    ],
)
def test_an_unreadable_time_is_refused_with_its_row_and_text(usual, odd):
    with pytest.raises(InputError, match=f"row 302, column 'time': '{odd}'"):
        read_events(log_of(*[usual] * 300, odd))


def test_a_year_of_two_digits_is_not_the_first_century():
    log = read_events(log_of(*["31 Jan 2024"] * 300, "31 Jan 24"))
    assert set(moments(log)) == {"2024-01-31"}


def test_a_time_may_be_spread_over_columns():
    assert moments(read("user,item,Time,Date\na,x,9:30,31.1.2024")) == ["2024-01-31 09:30"]
    assert moments(read("user,item,day,month,year\na,x,1,2,2024")) == ["2024-02-01"]
    assert moments(read("user,item,d,h\na,x,2024-01-31,09:30", time_col="d+h")) == [
        "2024-01-31 09:30"
    ]


@pytest.mark.parametrize("time_format", ["iso", "month-first", "unix-s", "%Y-%m-%d"])
def test_a_given_format_is_held_to(time_format):
    with pytest.raises(InputError, match="row 2, column 'time'"):
        read_events(log_of("31/01/2024"), time_format=time_format)


@pytest.mark.parametrize("options", [{"time_format": "soon"}, {"encoding": "hex"}])
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=f"--{min(options).replace('_', '-')}"):
        read(text(), **options)


def test_a_later_file_is_read_as_the_first_was(caplog):
    options = {"user_col": "who", "rating_col": "none", "encoding": "cp1252"}
    first = read("who,customer,sku,date,stars\né,c,x,13/01/2024,?".encode("cp1252"), **options)
    caplog.clear()
    expected = [("é", "y", datetime(2024, 2, 1, tzinfo=UTC))]
    for source in (
        stream("who;customer;sku;date;stars\né;c;y;01/02/2024;?".encode("cp1252")),
        stream("user,item,time\né,y,2024-02-01"),
        [{"user": "é", "item": "y", "time": 1706745600}],
        pl.DataFrame(expected, ["user", "item", "time"], orient="row"),
    ):
        assert rows(later(first, source)) == expected
    assert not caplog.text
    with pytest.raises(InputError, match="read as day-first"):
        later(first, log_of("01/31/2024"))


@pytest.mark.parametrize("first", ["2024-01-31", "1700000000", "20240131"])
@pytest.mark.parametrize("small", [0, 5, 45322, 202401, 5_000_000])
def test_small_numbers_never_pass_for_instants(first, small):
    with pytest.raises(InputError, match="row 2, column 'time'"):
        later(read_events(log_of(first)), log_of(small))


def test_a_log_of_periods_stays_one():
    first = read_events(log_of(1))
    assert moments(later(first, log_of(45322))) == ["period 45322"]
    for instant in ("2024-01-31", 1700000000, 20240131):
        with pytest.raises(InputError, match="period numbers"):
            later(first, log_of(instant))


def test_later_ids_keep_decimals_that_mattered_in_the_first_file():
    first = read("user,item,time\n1.0,1.0,1\n2.0,1.5,1")
    assert rows(later(first, stream("user,item,time\n1.0,1.0,2"))) == [("1", "1.0", 2)]


def test_a_later_source_may_have_no_events():
    first = read(text())
    for source in (None, [], log_of(), log_of(""), first.to_frame().clear()):
        log = later(first, source)
        assert (len(log), log.clock) == (0, Clock.INSTANTS)


def test_pairs_line_up_with_their_rows():
    first = read_events(log_of("13/01/2024"))

    def pairs(content):
        return read_pairs(stream(content), first.reader, first.clock).rows()

    content = "user,item,time\n7.0,x,02/01/1970 00:00:01\n\n8,y, \n"
    assert pairs(content) == [("7", "x", DAY + SECOND), ("8", "y", None)]
    assert pairs("UserId;ItemId\n007;x") == pairs("007,x") == [("007", "x", None)]
    with pytest.raises(InputError, match="row 3, column 'item'"):
        pairs("user,item\na,x\nb,\n")


def test_a_later_id_is_read_alike_whatever_shares_its_batch():
    first = read("user,item,time\n17807.0,a,1")
    log = later(first, stream("user,item,time\n17807.0,a,2\nguest-1,a,2\nguest-2,a,2"))
    assert log.users.texts == ["17807", "guest-1", "guest-2"]
