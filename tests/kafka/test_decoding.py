import json
import time
from collections import namedtuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys_core.batch import Batch
from recsys_core.events import parse_event
from streams.errors import SlopestreamError
from streams.kafka.decoding import decoders
from streams.kafka.writer import messages
from streams.settings import Settings

Record = namedtuple("Record", "value timestamp offset", defaults=(1_700_000_000_123, 0))
NAMES = {"user_id": "userId", "item_id": "movieId", "rating": "stars"}


def decoder(*sources, **options):
    found = decoders(Settings(sources=[{"topic": "t", **source} for source in sources], **options))
    return found["t" if sources else "ratings"]


def plain(events):
    return [event.model_dump(exclude_none=True) for event in Batch.of(events).events()]


def decode(reader, message, **record):
    events, value = [], message if isinstance(message, bytes) else json.dumps(message).encode()
    rejected = reader.decode([Record(value, **record)], events)
    return plain(events), [each.reason for each in rejected]


def brief(reader, message):
    events, reasons = decode(reader, message)
    return [(e["type"], e.get("user_id"), e.get("item_id"), e.get("rating")) for e in events], reasons


ODD = st.sampled_from([None, True, "", "4", "x" * 513, 7.0, 10**30, -(2**63) - 1, [], {}, 1001, float("nan")])
IDS = st.one_of(st.text(max_size=3), st.integers(), st.sampled_from(["007", "é" * 512, "\ud800"]), ODD)
VALUES = st.one_of(st.floats(-2, 7), st.integers(-2, 7), ODD)
TIMES = st.one_of(st.sampled_from([0, -1, 1.7e9, 1_700_000_000_000, 9e12, "2024-01-02T03:04:05+01:00"]), ODD)
TYPES = st.sampled_from(["rating", "interaction", "delete", "forget_user", "item", "view", None])
READERS = [
    ({}, decoder()),
    ({}, decoder(scale=(1, 5))),
    (NAMES, decoder({"fields": NAMES})),
    (NAMES, decoder({"fields": NAMES | {"type": "type"}, "type": "interaction"})),
]


@settings(max_examples=400)
@given(
    st.sampled_from(READERS),
    st.fixed_dictionaries(
        {"user_id": st.just("u") | IDS, "item_id": st.just(1) | IDS},
        optional={"rating": VALUES, "preference": VALUES, "timestamp": TIMES, "type": TYPES, "x": ODD},
    ),
)
def test_the_quick_route_agrees_with_the_rules(case, message):
    names, reader = case
    value = json.dumps({names.get(name, name): it for name, it in message.items()}).encode()
    events, reason = reader.decode_in_full(Record(value))
    assert decode(reader, value) == (plain(events), [reason] if reason else [])


@given(
    st.binary(max_size=30) | st.recursive(ODD, st.lists, max_leaves=4).map(lambda it: json.dumps(it).encode())
)
def test_any_bytes_give_a_reason(value):
    for reader in (READERS[0][1], READERS[2][1]):
        events, reasons = decode(reader, value)
        assert not events and len(reasons) == 1


@pytest.mark.parametrize(("names", "reader"), READERS)
def test_usual_messages_take_the_quick_route(names, reader, monkeypatch):
    monkeypatch.setattr(reader, "decode_in_full", None)
    message = {"user_id": 7, "item_id": "007", "rating": 4.5, "type": "rating", "more": {"a": []}}
    renamed = {names.get(name, name): it for name, it in message.items()}
    assert brief(reader, renamed) == ([("rating", "7", "007", 4.5)], [])


@pytest.mark.parametrize("source", [(), ({},), ({"expression": "@"},)])
def test_deep_nesting_is_a_reason(source):
    value = b'{"user_id":1,"item_id":2,"rating":3,"x":' + b"[" * 200_000 + b"]" * 200_000 + b"}"
    events, reasons = decode(decoder(*source), value)
    assert not events and "JSON" in reasons[0]


def test_the_time_is_the_events_then_the_records_then_now():
    message, reader = {"user_id": 1, "item_id": 2, "rating": 3}, decoder()
    assert decode(reader, message | {"timestamp": 0})[0][0]["timestamp"] == 0
    assert decode(reader, message)[0][0]["timestamp"] == 1_700_000_000.123
    assert decode(reader, message, timestamp=-1)[0][0]["timestamp"] == pytest.approx(time.time(), abs=60)
    assert "record's time" in decode(reader, message, timestamp=9 * 10**12)[1][0]


def test_a_table_ignores_their_own_type_and_keeps_long_ids_exact():
    reader = decoder({"type": "interaction", "fields": {"user_id": "who", "item_id": "sku"}})
    message = {"type": "delete", "who": 10**25 + 1, "sku": "a", "rating": "junk"}
    assert brief(reader, message) == ([("interaction", str(10**25 + 1), "a", None)], [])
    assert brief(reader, {"who": 1})[1] == ["item_id: Field required"]


def test_a_table_maps_a_catalogue():
    reader = decoder({"type": "item", "fields": {"item_id": "sku", "title": "name"}})
    (event,), _ = decode(reader, {"sku": 5, "name": "Kettle", "categories": ["Kitchen"]})
    assert (event["item_id"], event["title"], event["categories"]) == ("5", "Kettle", ["Kitchen"])


def test_an_expression_gives_zero_or_more_events():
    expression = "kind == 'order' && {user_id: by.id, item_id: lines[].sku}"
    reader = decoder({"type": "interaction", "expression": expression})
    order = {"kind": "order", "by": {"id": 1}, "lines": [{"sku": "a"}, {"sku": ""}, {"sku": "b"}]}
    events, (reason,) = brief(reader, order)
    assert events == [("interaction", "1", "a", None), ("interaction", "1", "b", None)]
    assert reason.startswith("item_id:")
    assert brief(reader, {"kind": "view"}) == brief(reader, order | {"lines": []}) == ([], [])


def test_each_gives_every_line_its_own_fields_and_a_topic_may_have_several_mappings():
    reviews = {"expression": "reviews && {user_id: who, each: reviews[].{item_id: sku, rating: stars}}"}
    reader = decoder(reviews, {"type": "forget_user", "expression": "closed && {user_id: who}"})
    message = {"who": "u", "reviews": [{"sku": "a", "stars": 1}, {"sku": "b", "stars": 5}]}
    assert brief(reader, message) == ([("rating", "u", "a", 1), ("rating", "u", "b", 5)], [])
    assert brief(reader, {"who": "u", "closed": True}) == ([("forget_user", "u", None, None)], [])


@pytest.mark.parametrize("expression", ["abs(who)", "who > `1`", "who"])
def test_an_expression_that_fails_does_not_quote_the_message(expression):
    _, (reason,) = decode(decoder({"expression": expression}), {"who": "private"})
    assert reason.startswith("expression:") and "private" not in reason


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({"fields": {"userId": "user_id"}}, "our name on the left"),
        ({"expression": "{a: "}, "not valid JMESPath"),
        ({"expression": ""}, "not valid JMESPath"),
        ({"expression": "a[1:2].{b: lower(c)}"}, "no function lower"),
        ({"expression": "a", "fields": NAMES}, "not both"),
        ({"topic": "ratings"}, "never written to"),
    ],
)
def test_a_source_that_cannot_work_is_refused_at_the_start(source, words):
    with pytest.raises(SlopestreamError, match=words):
        decoder(source)


def test_what_the_writer_writes_is_read_back_exactly():
    user = 'a "b" %s \\ \n é'
    batch = Batch.of(
        parse_event(event)
        for event in [
            {"type": "item", "item_id": "i", "hidden": False, "tags": []},
            {"user_id": user, "item_id": "007", "rating": -0.001, "timestamp": 1_700_000_000.000001},
            {"user_id": user, "item_id": "i", "rating": 0, "timestamp": 0},
            {"type": "interaction", "user_id": 1, "item_id": "i"},
            {"type": "delete", "user_id": 1, "item_id": "i"},
            {"type": "forget_user", "user_id": 1},
        ]
    )
    keys, values = zip(*messages(batch), strict=True)
    events = []
    assert not decoder().decode(map(Record, values), events)
    assert list(Batch.of(events).events()) == list(batch.events())
    assert keys == ("i", user, user, "1", "1", "1")


def test_no_nesting_of_each_stops_the_stream():
    reader = decoder({"type": "interaction", "expression": "{user_id: who, each: lines}"})
    for depth in range(100, 3000, 50):
        nested = b'{"who":1,"lines":[%b{"item_id":1}%b]}' % (b'{"each":[' * depth, b"]}" * depth)
        events, reasons = decode(reader, nested)
        assert len(events) + len(reasons) == 1


def test_a_message_cannot_multiply_into_endless_events():
    reader = decoder({"type": "interaction", "expression": "{item_id: skus, each: buyers}"})
    message = {"skus": list(range(400)), "buyers": [{"user_id": 1}] * 400}
    assert decode(reader, message) == ([], ["the message gives more than 100,000 events"])
