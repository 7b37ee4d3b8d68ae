"""The rules for ids, ratings and times, for single events and for tables."""

import json
import time
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys_core import InvalidEvent
from recsys_core.batch import Batch
from recsys_core.events import parse_event
from recsys_core.tables import batch_of_table, read_table

RATING = {"user_id": "u", "item_id": "i", "rating": 3}
NOON = datetime(2020, 1, 2, 12, tzinfo=UTC).timestamp()


def test_ids_are_text():
    assert [parse_event(RATING | {"user_id": u}).user_id for u in (7, "007", np.int32(7))] == [
        "7",
        "007",
        "7",
    ]


@pytest.mark.parametrize(
    "spelling",
    [
        NOON,
        int(NOON * 1000),
        str(int(NOON)),
        "2020-01-02T12:00:00Z",
        "2020-01-02 13:00+01:00",
        "2020-01-02T12:00",
    ],
)
def test_times(spelling):
    assert parse_event(json.dumps(RATING | {"timestamp": spelling}).encode()).timestamp == NOON


def test_preference_is_a_rating_and_extra_fields_are_ignored():
    assert parse_event({"user_id": 1, "item_id": 2, "preference": -0.5, "page": {}}).rating == -0.5


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"rating": None}, "rating"),
        ({"rating": True}, "rating"),
        ({"rating": 1000.5}, "rating"),
        ({"rating": float("nan")}, "rating"),
        ({"user_id": ""}, "user_id"),
        ({"user_id": 1.5}, "user_id"),
        ({"user_id": "\ud800"}, "user_id"),
        ({"item_id": "x" * 513}, "item_id"),
        ({"timestamp": time.time() + 2 * 86_400}, "timestamp"),
        ({"timestamp": -1}, "timestamp"),
        ({"timestamp": "yesterday"}, "timestamp"),
        ({"type": "view"}, "type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_event_names_its_field(change, field):
    with pytest.raises(InvalidEvent, match=f"^{field}: "):
        parse_event(RATING | change)


def test_a_scale_rejects_the_rest():
    with pytest.raises(InvalidEvent, match="within the scale, 4 to 5"):
        parse_event(RATING, scale=(4, 5))


def test_undated_events_get_increasing_times():
    assert (np.diff(Batch.of([parse_event(RATING)] * 1000).time) > 0).all()


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)
names = st.sampled_from(["type", "user_id", "item_id", "rating", "timestamp", "title", "tags", "hidden"])


@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    st.sampled_from(["rating", "item", "forget_user"]),
    st.dictionaries(names, json_values),
    st.integers(0, 400),
)
def test_any_message_is_an_event_or_a_reason(kind, fields, length):
    message = json.dumps(RATING | {"type": kind, "timestamp": 5} | fields).encode()[:length]
    try:
        event = parse_event(message)
    except InvalidEvent as error:
        assert str(error)
    else:
        assert [type(again) for again in Batch.of([event]).events()] == [type(event)]


ROWS = [
    {"type": "item", "item_id": "007", "title": "Bond", "timestamp": NOON},
    {"type": "rating", "user_id": 1, "item_id": "007", "rating": 0.1, "timestamp": NOON},
    {"type": "interaction", "user_id": 2, "item_id": "8", "timestamp": NOON * 1000 + 1},
    {"type": "delete", "user_id": 1, "item_id": "8", "timestamp": NOON},
    {"type": "forget_user", "user_id": 3, "timestamp": NOON},
]


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.astype({"item_id": "category"}),
        pa.table,
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).cast({"item_id": pl.Categorical}),
    ],
)
def test_a_table_is_its_rows(convert):
    assert list(batch_of_table(convert(pd.DataFrame(ROWS))).events()) == [*map(parse_event, ROWS)]


@pytest.mark.parametrize("spelling", [pd.Timestamp("2020-01-02 13:00+01:00"), "2020-01-02 12:00", int(NOON)])
def test_times_in_a_table(spelling):
    assert batch_of_table(pd.DataFrame([RATING | {"timestamp": spelling}])).time.tolist() == [NOON * 1e6]


def test_bad_rows_are_named_and_the_rest_are_kept():
    changes = [{}, {"user_id": None}, {"rating": 9}, {"rating": None}, {"timestamp": 4e9}, {"type": "x"}, {}]
    table = pd.DataFrame([RATING | change for change in changes])
    batch, problems = read_table(table, scale=(1, 5), undated=True)
    assert batch.time.tolist() == [0, 0]
    fields = ["user_id", "rating", "rating", "timestamp", "type"]
    assert [(row, reason.split(":")[0]) for row, reason in problems] == list(enumerate(fields, 1))
    with pytest.raises(InvalidEvent, match=r"^row 1: user_id"):
        batch_of_table(table)
