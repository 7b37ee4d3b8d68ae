"""Catalogues, files of mixed events, and pacing."""

import json
import time

import pytest

from recsys_core.batch import Batch
from recsys_core.events import parse_event
from streams.files import pace
from tests.files.support import bad_lines, values
from tests.files.test_layouts import parquet

ENTRIES = [
    {"item_id": "01", "title": "Amélie, or not (2001)", "categories": ["Comedy", "Sci Fi"]},
    {"item_id": "2", "title": "Up"},
]


def entries(events):
    return [{name: event[name] for name in event if name not in ("type", "timestamp")} for event in events]


@pytest.mark.parametrize(
    "content",
    [
        'movieId,title,genres\n01,"Amélie, or not (2001)",Comedy|Sci Fi\n2,Up,\n',
        "01::Ame\u0301lie, or not (2001)::Comedy|Sci Fi\n2::Up::\n",
        "Name\tID\tCategory\nAmélie, or not (2001)\t01\tComedy, Sci Fi\nUp\t2\n",
        "sku;name;categories\n01;Amélie, or not (2001);['Comedy', 'Sci Fi']\n2;Up;NA\n",
        "\n".join(map(json.dumps, ENTRIES)),
        '{"id": "01", "name": "Amélie, or not (2001)", "genres": "Comedy|Sci Fi"}\n{"id": 2, "name": "Up"}',
        parquet(
            id=["01", "2"], title=[entry["title"] for entry in ENTRIES], genres=[["Comedy", "Sci Fi"], None]
        ),
    ],
    ids=range(7),
)
def test_catalogues_in_every_form(read, content):
    assert entries(read(content, catalog=True)[0]) == ENTRIES


def test_a_catalogue_sets_only_the_fields_that_it_has(read):
    events, file = read(
        "id,title,genres,hidden\n1,,(no genres listed),\n2,,,YES\n3,,,maybe\nSource: us\nTotal,,,\n",
        catalog=True,
    )
    assert entries(events) == [{"item_id": "1", "categories": []}, {"item_id": "2", "hidden": True}]
    assert bad_lines(file) == [4, 5, 6]


@pytest.mark.parametrize("block_size", [40, 2**21])
@pytest.mark.parametrize("as_json", [False, True])
def test_the_rows_of_one_item_add_up(read, monkeypatch, block_size, as_json):
    monkeypatch.setattr("streams.files.source.BLOCK_SIZE", block_size)
    rows = [("1", "Up", "sad"), ("2", "Heat", "loud"), ("1", "Up!", "funny"), ("1", "Up!", "sad")]
    names = ("movieId", "title", "tag")
    if as_json:
        lines = [json.dumps(dict(zip(names, row, strict=True))) for row in rows]
    else:
        lines = map(",".join, [names, *rows])
    last = {entry["item_id"]: entry for entry in entries(read("\n".join(lines), catalog=True)[0])}
    assert list(last.values()) == [
        {"item_id": "1", "title": "Up!", "tags": ["sad", "funny"]},
        {"item_id": "2", "title": "Heat", "tags": ["loud"]},
    ]


def test_rows_beyond_an_items_limit_of_tags_are_reported(read):
    events, file = read("id,tag\n" + "".join(f"1,t{at}\n" for at in range(502)), catalog=True)
    assert [len(event["tags"]) for event in events] == [500]
    assert bad_lines(file) == [502, 503]


def test_live_rows_without_a_time_happen_now_and_in_order(read):
    started = time.time()
    events, file = read("user,item,rating,time\na,x,1,\na,x,2,\na,y,3,5\n", live=True)
    first, second, dated = (event["timestamp"] for event in events)
    assert started - 1 < first < second and dated == 5
    assert "--live" not in file.layout
    assert "--live" in read('{"user_id": "a", "item_id": "x", "rating": 1}')[1].layout


def test_json_lines_hold_events_of_every_type(read):
    events = [
        {"type": "item", "item_id": "x", "title": "", "tags": [], "hidden": True, "timestamp": 5},
        {"type": "rating", "user_id": "a", "item_id": "x", "rating": 1, "timestamp": 1},
        {"type": "interaction", "user_id": "a", "item_id": "y", "timestamp": 2},
        {"type": "delete", "user_id": "a", "item_id": "x", "timestamp": 3},
        {"type": "forget_user", "user_id": "a", "timestamp": 4},
    ]
    assert read("\n".join(map(json.dumps, events)))[0] == events


def test_an_undated_erasure_happens_now_and_spares_what_follows_it(read):
    start = time.time()
    rows = "type,user,item,rating\n,a,x,1\nDelete,a,x,\n,b,x,2\n,a,x,3\nforget_user,c,,\n"
    first, deleted, other, again, forgotten = (row[3] for row in values(read(rows)[0]))
    assert first == other == 0
    assert start <= deleted < again < forgotten


def test_a_type_column_about_something_else_is_ignored(read):
    assert values(read("user,item,rating,type\na,x,1,film\n")[0]) == [("a", "x", 1, 0)]


def test_pacing_keeps_the_events_and_spreads_them(monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(pace, "time", clock := Clock())
    events = [{"type": "item", "item_id": n} for n in range(30)]
    events += [{"user_id": n, "item_id": 1, "rating": 1} for n in range(170)]
    batch, sent = Batch.of(map(parse_event, events)), []
    for piece in pace.paced([batch], rate=100):
        assert clock.now == pytest.approx(len(sent) / 100)
        assert len(piece) <= 5
        sent += piece.events()
    assert sent == list(batch.events())
