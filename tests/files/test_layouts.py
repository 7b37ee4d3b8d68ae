"""The same ratings, saved in many ways, give the same events."""

import gzip
import io
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streams.errors import SlopestreamError
from streams.files.options import FileOptions
from streams.files.reader import EventFile
from tests.files.support import load, values

EXPECTED = [("007", "0104257", 4.5, 1e9), ("José", "a", 0.0, 1e9 + 60), ("12", "a", -2.0, 1e9 + 120)]
ROWS = "007,0104257,4.5,1000000000\nJosé,a,0,1000000060\n12,a,-2,1000000120\n"
CSV = "user_id,item_id,rating,timestamp\n" + ROWS


def parquet(**columns):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer)
    return buffer.getvalue()


PARQUET = parquet(
    Rating=pa.array([4.5, 0, -2], pa.float32()),
    movieId=pa.array(["0104257", "a", "a"]).dictionary_encode(),
    userId=["007", "José", "12"],
    timestamp=[datetime.fromtimestamp(row[3], UTC) for row in EXPECTED],
    unused=[{"a": 1}] * 3,
)
FORMS = {
    "csv": CSV,
    "no header": ROWS,
    "tabs": ROWS.replace(",", "\t"),
    "colons": ROWS.replace(",", "::"),
    "bars": CSV.replace(",", "|"),
    "spaces": ROWS.replace(",", "   "),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "decimal commas, no header": ROWS.replace(",", ";").replace(".", ","),
    "padded": CSV.replace(",", " , "),
    "quoted": "".join('"' + line.replace(",", '", "') + '"\n' for line in CSV.splitlines()),
    "other names": "User ID,MOVIE-ID,Stars,Date\n" + ROWS,
    "other order": "".join(",".join(line.split(",")[::-1]) + "\n" for line in CSV.splitlines()),
    "title": "Ratings by user, 2024\n\nsep=,\n" + CSV,
    "empty rows": CSV.replace("\n", "\n\n  \n,,,\n"),
    "empty column": ROWS.replace("\n", ",\n"),
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "mixed line ends": CSV.replace("\n", "\r", 1).replace("60\n", "60\r\n").rstrip(),
    "milliseconds": CSV.replace("0\n", "0000\n"),
    "thousands": CSV.replace(",", ";")
    .replace("1000000000", "1.000.000.000")
    .replace("1000000060", "1 000 000 060")
    .replace("1000000120", "1,000,000,120.0"),
    "gzip": gzip.compress(CSV.encode()),
    "parquet": PARQUET,
    "gzipped parquet": gzip.compress(PARQUET),
    "json lines": "".join(
        f'{{"userId": "{user}", "movieId": "{item}", "preference": {rating}, "timestamp": {time}}}\n\n'
        for user, item, rating, time in EXPECTED
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_events(read, form):
    events, file = read(FORMS[form])
    assert values(events) == EXPECTED
    assert (file.tally.events, file.tally.bad, file.share_read) == (3, 0, 1)


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (CSV.encode("cp1252"), "--encoding cp1252", {"encoding": "cp1252"}),
        (CSV.encode("utf-16"), "--encoding utf-16", {"encoding": "utf-16"}),
        (CSV.replace(",", "^"), "--separator", {"separator": "^"}),
        (
            "who,what,rating,timestamp\n" + ROWS,
            "--user-column and --item-column; its columns are 'who', 'what'",
            {"user_column": "WHO", "item_column": "2"},
        ),
        (
            ROWS.replace("\n", ",x\n"),
            "5 columns and no header",
            {"user_column": "1", "item_column": "2", "rating_column": "3", "time_column": "4"},
        ),
        (CSV.replace("rating", "grade"), "--implicit .* --rating-column", {"rating_column": "grade"}),
    ],
)
def test_an_unclear_file_names_the_option_that_settles_it(read, content, message, options):
    with pytest.raises(SlopestreamError, match=message):
        read(content)
    assert values(read(content, **options)[0]) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n \n", "is empty"),
        (b"PK\x03\x04...", "save it as CSV"),
        ('[\n {"user_id": 1}]', "own line"),
        (gzip.compress(CSV.encode())[:-12], "cut short"),
        (PARQUET[:-20], "cannot be read"),
        ("x" * 7_000_000, "one row a line"),
    ],
    ids=range(6),
)
def test_what_cannot_be_read_is_refused_with_the_cause(read, content, message):
    with pytest.raises(SlopestreamError, match=message):
        read(content)


def test_a_column_number_is_never_looked_for_among_the_cells(read):
    numbers = {"user_column": "1", "item_column": "2", "rating_column": "3"}
    for header in ("", "u,i,r\n", "item,user,stars\n"):
        assert values(read(header + "1,2,3\n", **numbers)[0]) == [("1", "2", 3, 0)]
    with pytest.raises(SlopestreamError, match="same column"):
        read("1,2,3\n", user_column="1", item_column="1")


def test_the_layout_is_told(read):
    assert read("Export\nStars;userId;sku\n1;a;b\n")[1].layout == (
        "separated by semicolons, with a header on line 2: user_id = userId, item_id = sku, rating = Stars; "
        "no times, so this is undated history (--live dates it now)"
    )


def test_undated_rows_are_history(read):
    assert values(read("a,x,1\na,x,2\n")[0]) == [("a", "x", 1, 0), ("a", "x", 2, 0)]
    assert values(read('{"user_id": "a", "item_id": "x", "rating": 1}')[0]) == [("a", "x", 1, 0)]
    assert values(read(CSV, time_column="none")[0])[0] == ("007", "0104257", 4.5, 0)


def test_ids_that_pandas_made_floats_are_whole_again(read):
    assert values(read("user,item,rating\n17850.0,1.0,3\n,1.5,3\n3.0,1.5,3\n")[0]) == [
        ("17850", "1.0", 3, 0),
        ("3", "1.5", 3, 0),
    ]
    events, _ = read(parquet(user=[17850.0, None], item=[2**60, 1], rating=[1, 2]))
    assert values(events) == [("17850", str(2**60), 1, 0)]


@pytest.mark.parametrize(
    ("content", "time"),
    [("a,x\n", 0), ("a,x,3\n", 0), ("a,x,1000000000\n", 1e9), ("a,x,2001-09-09 01:46:40\n", 1e9)],
)
def test_implicit_rows_are_interactions(read, content, time):
    events, _ = read(content, implicit=True)
    assert events == [{"type": "interaction", "user_id": "a", "item_id": "x", "timestamp": time}]


@pytest.mark.parametrize(
    ("name", "options", "counts", "first"),
    [
        ("ml-latest-small/ratings.csv", {}, (100_836, 0, 0), ("1", "1", 4, 964982703)),
        ("movietweetings/ratings.dat", {}, (100_000, 0, 0), ("1", "1074638", 7, 1365029107)),
        ("online-retail/purchases.csv.gz", {"implicit": True}, (406_829, 135_080, 0), None),
        (
            "online-retail/purchases.csv.gz",
            {"implicit": True, "where": "Quantity > 0"},
            (397_924, 133_361, 10_624),
            ("17850", "85123A", None, 1291191960),
        ),
    ],
)
def test_real_ratings_load_as_they_are(data_folder, name, options, counts, first):
    file = EventFile(data_folder / name, FileOptions(**options))
    batches = list(file)
    assert (file.tally.events, file.tally.bad, file.tally.filtered) == counts
    assert first in (None, *values([next(batches[0].events()).model_dump()]))


@pytest.mark.parametrize(
    ("name", "item_id", "title"),
    [
        ("ml-latest-small/movies.csv", "11", "American President, The (1995)"),
        ("movietweetings/movies.dat", "0004936", "The Bank (1915)"),
        ("online-retail/products.csv", "71053", "WHITE METAL LANTERN"),
    ],
)
def test_real_catalogues_load_as_they_are(data_folder, name, item_id, title):
    events, file = load(data_folder / name, catalog=True)
    assert len(events) == (data_folder / name).read_bytes().count(b"\n") - name.endswith(".csv")
    assert file.tally.bad == 0
    assert {event["item_id"]: event.get("title") for event in events}[item_id] == title
