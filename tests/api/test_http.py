import json
import socket
from itertools import cycle
from urllib.parse import quote

import jsonschema
import pytest
from fastapi.openapi.models import OpenAPI
from prometheus_client.parser import text_string_to_metric_families

from recsys_core.queries import QUERIES
from streams.api.wire import MAX_EVENTS, MAX_REQUEST_BYTES
from streams.errors import SlopestreamError
from streams.store import DeadLetter, Span
from streams.store.entries import NO_EVENTS
from tests.api.support import EXAMPLES, rating, sample_events
from tests.support import wait_until


def history(service, user, after):
    reply = service.http.post("/api/history", json={"user_id": user, "after": after})
    return [entry["item_id"] for entry in reply.json()["items"]]


@pytest.mark.parametrize("form", ["array", "lines"])
def test_a_batch_says_which_events_were_bad_and_stores_the_rest(scratch, form):
    events = [
        rating(form, "a"),
        {"user_id": form, "item_id": "b"},
        7,
        rating(form, "c", 9),
        rating(form, "d"),
    ]
    body = json.dumps(events) if form == "array" else "".join(json.dumps(event) + "\r\n" for event in events)
    reply = scratch.http.post("/api/events", content=body)
    receipt = reply.json()
    assert (reply.status_code, receipt["accepted"], receipt["rejected"]) == (207, 2, 3)
    fields = [(error["index"], error["reason"].split(":")[0]) for error in receipt["errors"]]
    assert fields == [(1, "rating"), (2, "type"), (3, "rating")]
    assert history(scratch, form, receipt["position"]) == ["d", "a"]


@pytest.mark.parametrize(
    ("body", "status", "accepted", "bad"),
    [
        (json.dumps(rating("one", "a"), indent=2), 200, 1, []),
        (f"{json.dumps(rating('one', 'a'))}\n\n{{broken\n", 207, 1, [2]),
        ('{"user_id": "one", "item_id": "a", "rating": NaN}', 422, 0, [0]),
        ("[]", 200, 0, []),
    ],
)
def test_other_bodies(scratch, body, status, accepted, bad):
    reply = scratch.http.post("/api/events", content=body)
    assert (reply.status_code, reply.json()["accepted"]) == (status, accepted)
    assert [error["index"] for error in reply.json()["errors"]] == bad


def test_a_long_integer_id_keeps_every_digit(scratch):
    position = scratch.http.post("/api/events", json=rating(10**30 + 1, 10**30 + 2)).json()["position"]
    assert history(scratch, 10**30 + 1, position) == [str(10**30 + 2)]


@pytest.mark.parametrize(
    "user", ["a/b", "/a//", "a b+c", "用户/é😀", "100%2F", "a?b#c", "a\n", "a\nb", "007"]
)
def test_any_id_works_in_the_path(scratch, user):
    item = f"seen by {user}"
    position = scratch.http.post("/api/events", json=rating(user, item)).json()["position"]

    def listed(name):
        params = {"candidates": item, "after": position}
        return len(scratch.http.get(f"/api/recommend/{quote(name, safe='')}", params=params).json()["items"])

    assert (listed(user), listed("stranger")) == (0, 1)


def test_the_url_takes_the_same_parameters_as_a_body(loaded):
    params = {
        "n": 4,
        "exclude": ["i1", "i2"],
        "categories": ["c1"],
        "explain": True,
        "algorithm": "slope_one",
    }
    by_url = loaded.http.get("/api/recommend/u1", params=params).json()
    assert by_url == loaded.http.post("/api/recommend", json=params | {"user_id": "u1"}).json()
    assert by_url == loaded.rpc("recommend", user_id="u1", **params)["result"]
    assert len(by_url["items"]) == 4


REFUSALS = {
    "n": ("GET", "/api/recommend/u1?n=0", None, 422, "n:"),
    "misspelt": ("GET", "/api/recommend/u1?limit=3", None, 422, "limit:"),
    "long id": ("GET", "/api/recommend/" + "x" * 513, None, 422, "user_id:"),
    "path": ("GET", "/docs", None, 404, "Not Found"),
    "verb": ("GET", "/api/events", None, 405, "Not Allowed"),
    "method": ("POST", "/api/magic", "{}", 404, "similar_items"),
    "in the URL": ("POST", "/api/recommend?n=3", "{}", 422, "JSON body"),
    "nesting": ("POST", "/api/recommend", "[" * 100_000, 400, "recursion limit"),
    "empty": ("POST", "/api/events", "", 400, "not valid JSON"),
    "broken array": ("POST", "/api/events", f"[\n{json.dumps(rating('u', 'a'))}\n", 400, "not valid JSON"),
    "many events": ("POST", "/api/events", json.dumps([0] * (MAX_EVENTS + 1)), 413, "100,000 events"),
    "many lines": ("POST", "/api/events", "0\n" * (MAX_EVENTS + 1), 413, "100,000 events"),
    "chunked": ("POST", "/api/events", [b" " * MAX_REQUEST_BYTES, b"{}"], 413, "16,777,216 bytes"),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_refusals(loaded, case):
    verb, path, body, status, words = REFUSALS[case]
    reply = loaded.http.request(verb, path, content=body)
    assert reply.status_code == status and words in reply.json()["error"]["message"]


@pytest.mark.parametrize(
    ("start", "status"),
    [
        (b"POST /api/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n", b"413"),
        (b"GET / HTTP/1.1\r\nX-Long: " + b"x" * 66_000, b"400"),
    ],
    ids=["body", "header"],
)
def test_what_is_too_large_is_refused_before_it_has_all_come(loaded, start, status):
    with socket.create_connection(("127.0.0.1", loaded.http.base_url.port), timeout=5) as connection:
        connection.sendall(start)
        assert connection.recv(100).split()[1] == status


def test_openapi_describes_what_is_really_sent_and_answered(loaded, scratch):
    document = loaded.http.get("/openapi.json").json()
    OpenAPI.model_validate(document)
    options = document["paths"]["/api/recommend/{user_id}"]["get"]["parameters"][1:]
    assert options and all(option["description"] for option in options)

    def check(part, value):
        schema = part["content"]["application/json"]["schema"]
        jsonschema.validate(value, schema | {"components": document["components"]})

    assert {method for method, _ in EXAMPLES} == set(QUERIES)
    calls = [(loaded, method, params | {"after": None}) for method, params in EXAMPLES]
    deletion = {"type": "delete", "user_id": 1, "item_id": 2}
    calls += [(scratch, "events", [*sample_events()[29:31], deletion]), (scratch, "update", {"events": []})]
    for service, method, params in calls:
        operation = document["paths"][f"/api/{method}"]["post"]
        check(operation["requestBody"], params)
        check(operation["responses"]["200"], service.http.post(f"/api/{method}", json=params).json())
    check(operation["responses"]["default"], loaded.http.post("/api/pair").json())


def test_health_follows_the_worker(loaded, monkeypatch):
    def statuses():
        return [loaded.http.get(f"/health/{probe}").status_code for probe in ("live", "ready")]

    assert statuses() == [200, 200]
    monkeypatch.setattr(loaded.worker, "problem", lambda: "the follower has stalled")
    assert statuses() == [503, 503]
    assert "stalled" in loaded.http.get("/health/live").text


def test_metrics(fresh):
    def scrape():
        families = text_string_to_metric_families(fresh.http.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        return {(s.name.removeprefix("slopestream_"), *s.labels.values()): s.value for s in samples}

    assert ("kafka_lag",) not in scrape()
    position = fresh.http.post("/api/events", json=sample_events()).json()["position"]
    history(fresh, "u1", position)
    fresh.rpc("recommend")
    fresh.rpc("recommend", n=0)
    fresh.store.append(NO_EVENTS, [Span("t/0", None, 1)], [DeadLetter("t", 0, 0, "x", "no JSON")])
    fresh.store.alert("data_lost", "Redis was emptied")
    for name, lag in (("a", 3), ("b", 4), ("c", None)):
        fresh.store.report("ingest", name, {"lag": lag})

    expected = {
        ("events_total",): 190,
        ("events_applied_total",): 190,
        ("dead_letters_total",): 1,
        ("kafka_lag",): 7,
        ("alert", "data_lost"): 1,
        ("processes", "ingest"): 3,
        ("query_seconds_count",): 3,
        ("query_seconds_bucket", "+Inf"): 3,
        ("query_errors_total",): 1,
        ("users",): 20,
    }
    found = scrape()
    assert {key: found[key] for key in expected} == expected
    assert found["memory_limit_bytes",] > found["memory_bytes",] > 0
    assert found["freshness_seconds",] >= 0 and found["write_back_age_seconds",] >= 0

    def accuracy_is_known():
        fresh.http.post("/api/events", json=[rating(f"u{user}", f"i{next(items)}", 5) for user in range(20)])
        return 0 <= scrape().get(("live_hit_rate", "hybrid"), -1) <= 1

    items = cycle(range(29))
    wait_until(accuracy_is_known, interval=0.2)
    wait_until(lambda: fresh.store.reports("worker")[0].figures["queries"]["count"] == 3, ignoring=KeyError)


def test_a_port_in_use_is_a_plain_error(fresh):
    with pytest.raises(SlopestreamError, match="Choose another --port"):
        fresh.start_api(port=fresh.http.base_url.port)
