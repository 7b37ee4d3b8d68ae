"""The quick route for blocks of like lines gives just what the full one does."""

import json

import pytest

from streams.files import source
from streams.files.jsonl import JsonLines
from tests.files.support import bad_lines

FORMS = [
    {"user_id": "u", "item_id": 7, "rating": 3.5, "timestamp": 1_600_000_000_000},
    {"userId": 2**70, "movieId": "007", "stars": -1, "date": "2020-01-02T03:04:05Z", "note": [1]},
    {"user": 1, "item": 2, "preference": 4, "rating": 1},
    {"user_id": 1, "item_id": 2, "preference": 4},
    {"user_id": 1, "userId": 5, "item_id": 2, "rating": 1},
    {"user_id": 1, "item_id": 2, "type": "interaction", "timestamp": None},
    {"user_id": 1, "item_id": 2, "type": "delete", "timestamp": 5},
    {"user_id": 1, "item_id": 2},
]
ODD_VALUES = [None, True, "", "4", 1e9, 1e30, -5, 2.0, {}, "item", "forget_user"]


def lines_around(form):
    odd = [form | {key: value} for key in [*form, "score", "time"] for value in ODD_VALUES]
    odd += [{key: form[key] for key in form if key != missing} for missing in form]
    lines = [json.dumps(each) for each in [*odd, dict(reversed(form.items()))]] + ["", "[]", "{"]
    return "".join(f"{json.dumps(form)}\n" * 6 + f"{line}\n" for line in lines)


@pytest.mark.parametrize("options", [{}, {"implicit": True}, {"scale": (0, 5)}], ids=str)
@pytest.mark.parametrize("form", FORMS, ids=lambda form: " ".join(form))
def test_both_routes_agree(read, monkeypatch, form, options):
    monkeypatch.setattr(source, "BLOCK_SIZE", 250)

    def outcome():
        events, file = read(lines_around(form), **options)
        for event in events:  # some are stamped as they are read
            event["timestamp"] = min(event["timestamp"], 1.7e9)
        return events, bad_lines(file), file.tally.bad

    quick = outcome()
    monkeypatch.setattr(JsonLines, "_alike", lambda *_: [])
    assert quick == outcome()


def test_after_the_first_block_like_lines_take_the_quick_route(read, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_SIZE", 250)
    starts, records = [], JsonLines._records
    monkeypatch.setattr(JsonLines, "_records", lambda *given: starts.append(given[2]) or records(*given))
    events, _ = read(f"{json.dumps(FORMS[0])}\n" * 50)
    assert (len(events), starts) == (50, [1])
