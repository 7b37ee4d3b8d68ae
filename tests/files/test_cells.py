"""Dates, numbers, counts and --where."""

import random
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from streams.errors import SlopestreamError
from streams.files.cells import numbers
from tests.files.support import bad_lines, values

MOMENTS = [datetime(2024, 2, 1, 15, 30, tzinfo=UTC), datetime(2024, 1, 31, 9, 5, tzinfo=UTC)]


def dated(*times):
    return "user;item;rating;date\n" + "".join(f"u;i;1;{time}\n" for time in times)


def times(events):
    return [event["timestamp"] for event in events]


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y/%m/%d %H:%M:%S",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%m/%d/%y %H:%M",
        "%d.%m.%Y %H:%M",
        "%d-%m-%Y %H:%M:%S",
        "%d %b %Y %H:%M",
        "%B %d, %Y %I:%M:%S %p",
    ],
)
def test_dates_in_any_usual_spelling(read, pattern):
    events, _ = read(dated(*(moment.strftime(pattern) for moment in MOMENTS)))
    assert times(events) == [moment.timestamp() for moment in MOMENTS]


def test_zones_days_and_mixed_spellings(read):
    day = datetime(2024, 1, 31, tzinfo=UTC).timestamp()
    assert times(read(dated("2024-01-31T02:00:00+02:00", "31 JAN 2024", int(day), ""))[0]) == [day] * 3 + [0]
    assert times(read("user,item,rating,Date,Time\nu,i,1,31.01.2024,0:01\n")[0]) == [day + 60]
    assert times(read(dated(20240131))[0]) == [day]
    assert times(read(dated("31|01|24"), time_format="%d|%m|%y")[0]) == [day]


@pytest.mark.parametrize(
    ("text", "message", "time_format", "moment"),
    [
        ("01/02/2024", "line 2 has the date '01/02/2024'", "day-first", (2024, 2, 1)),
        ("01/02/2024", "--time-format month-first", "month-first", (2024, 1, 2)),
        ("45322,5", "--time-format spreadsheet", "spreadsheet", (2024, 1, 31, 12)),
        ("45322", "--time-format epoch", "epoch", (1970, 1, 1, 12, 35, 22)),
    ],
)
def test_a_date_with_two_readings_is_not_guessed(read, text, message, time_format, moment):
    with pytest.raises(SlopestreamError, match=message):
        read(dated(text))
    assert times(read(dated(text), time_format=time_format)[0]) == [datetime(*moment, tzinfo=UTC).timestamp()]


def test_dates_in_both_orders_are_not_guessed(read):
    with pytest.raises(SlopestreamError, match="--time-format"):
        read(dated("31/01/2024", "01/31/2024"))


def test_row_numbers_as_times_keep_their_order_through_a_long_file(read, monkeypatch):
    monkeypatch.setattr("streams.files.source.BLOCK_SIZE", 64)
    counter = [*range(1, 30), *range(30_000, 30_030), *range(20240101, 20240131)]
    assert times(read(dated(*counter))[0]) == counter


def test_a_number_with_two_readings_is_not_guessed(read):
    with pytest.raises(SlopestreamError, match="'1,000' can be read two ways: add --decimal"):
        read("u;i;1,000\n")
    assert values(read("u;i;1,000\n", decimal=",")[0]) == [("u", "i", 1, 0)]
    assert values(read("u;i;1,000\n", decimal=".")[0]) == [("u", "i", 1000, 0)]


@pytest.mark.parametrize(
    ("text", "decimal", "number"),
    [
        ("1.250", None, 1.25),
        ("1.250", ",", 1250),
        ("0,125", None, 0.125),
        ("1.250,5", None, 1250.5),
        ("1,250.5", None, 1250.5),
        ("\N{MINUS SIGN}\N{FULLWIDTH DIGIT FOUR}", None, -4),
        ("1,2,3", None, None),
    ],
)
def test_numbers_in_any_usual_spelling(text, decimal, number):
    assert numbers(pa.array([text, "x", None]), decimal).to_pylist() == [number, None, None]


def rated(ratings):
    return "".join(f"u{row},i,{rating}\n" for row, rating in enumerate(ratings))


def test_counts_stop_the_import_with_advice(read):
    chance = random.Random(0)
    plays = rated(int(chance.paretovariate(1.2)) for _ in range(500))
    with pytest.raises(SlopestreamError, match=r"holds counts, not ratings.*--implicit"):
        read(plays)
    with pytest.raises(SlopestreamError, match=r"'Quantity' holds counts.*--implicit"):
        read("customer,sku,Quantity\na,b,1\n")
    with pytest.raises(SlopestreamError, match="holds counts"):
        read("".join(f'{{"user": 1, "item": 1, "rating": {n}}}\n' for n in (1, 1, 1, 1, 1, 20, 30, 400)))
    assert len(read(plays, implicit=True)[0]) == len(read(plays, scale=(0, 1000))[0]) == 500


@pytest.mark.parametrize(
    "ratings",
    [range(101), [0] * 900 + [*range(101)], [1] * 90 + [10], [1, 2, 3, 4, 5] * 9 + [55, 99], range(-10, 11)],
)
def test_scales_are_not_taken_for_counts(read, ratings):
    assert len(read(rated(ratings))[0]) == len(ratings)


ORDERS = """CustomerID;Item;Date;Unit Price;Quantity;Country
007;a;31/01/2024;0,4;10;UK
7;b;01/02/2024;12;-1;UK
;c;02/02/2024;3;9;FR
8;d;03/02/2024;3;many;FR
"""


@pytest.mark.parametrize(
    ("where", "items", "bad"),
    [
        ("quantity > 9", "a", [5]),
        ("\"Unit Price\" != 0 and Country = 'UK'", "ab", []),
        ("CustomerID = '007'", "a", []),
        ("user_id is not null", "abd", []),
        ("Date >= '2024-02-01'", "bd", [4]),
    ],
)
def test_where_sees_numbers_dates_and_text(read, where, items, bad):
    events, file = read(ORDERS, implicit=True, where=where)
    assert "".join(event["item_id"] for event in events) == items
    assert bad_lines(file) == bad
    assert file.tally.events + file.tally.bad + file.tally.filtered == 4


@pytest.mark.parametrize(
    "content",
    [
        "u,a,0\nu,b,0.4\n",
        "".join(f'{{"user": "u", "item": "{i}", "stars": {r}}}\n' for i, r in (("a", 0), ("b", 0.4))),
    ],
)
def test_where_leaves_out_zeros_that_mean_unrated(read, content):
    assert values(read(content, where="rating != 0")[0]) == [("u", "b", 0.4, 0)]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("Qty > 0", "The columns are CustomerID, Item"),
        ("Quantity >", "correct --where"),
        ("1 + 1", "true or false"),
        ("sum(Quantity) > 0", "for each row"),
    ],
)
def test_a_wrong_condition_is_explained(read, where, message):
    with pytest.raises(SlopestreamError, match=message):
        read(ORDERS, implicit=True, where=where)
