import json
import shutil
import subprocess
import threading
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys_core.queries import QUERIES, Recommend
from streams.api import dispatcher, queue, rpc
from streams.api.dispatcher import METHODS, Dispatcher
from streams.api.rpc import RpcServer
from streams.api.wire import MAX_REQUEST_BYTES
from streams.connection import connect
from tests.api.support import NEVER, Service, rating, sample_events
from tests.support import RedisServer, wait_until


@pytest.mark.skipif(not shutil.which("redis-cli"), reason="redis-cli is not installed")
def test_redis_cli_alone_gets_a_top_ten(loaded):
    def cli(*words):
        command = ["redis-cli", "-c", "-u", loaded.redis_url, *words]
        return subprocess.run(command, capture_output=True, check=True, text=True).stdout.splitlines()

    cli("LPUSH", loaded.queue, '{"jsonrpc":"2.0","id":"a1","method":"recommend","params":{"user_id":"u1"}}')
    reply = json.loads(cli("BLPOP", f"{loaded.namespace}:reply:a1", "5")[-1])
    expected = [entry.item_id for entry in loaded.worker.ask(Recommend("u1"))]
    assert (reply["jsonrpc"], reply["id"]) == ("2.0", "a1")
    assert [entry["item_id"] for entry in reply["result"]["items"]] == expected
    assert len(expected) == 10


@pytest.mark.parametrize("request_id", [0, -7, 2**63, "", "a b\r\n", "{other}:meta", "../*", "ид"])
def test_a_reply_keeps_its_id_stays_in_the_namespace_and_expires(loaded, request_id):
    key = f"{loaded.namespace}:reply:{request_id}"
    loaded.push(request_id, "pair", item_a="i1", item_b="i2")
    assert 0 < wait_until(lambda: max(loaded.redis.ttl(key), 0)) <= queue.REPLY_SECONDS
    assert loaded.reply(request_id)["id"] == request_id


START = b'{"jsonrpc":"2.0","id":"e",'
BAD_REQUESTS = {
    "no JSON": (b"\xff nonsense", None, -32700),
    "cut short": (START + b'"method":"recommend","params":{"n":', "e", -32700),
    "too deep": (START + b'"method":"recommend","params":' + b"[" * 100_000, "e", -32700),
    "too large": (START + b'"params":"' + b"x" * MAX_REQUEST_BYTES + b'"}', "e", -32003),
    "batch": (b"[]", None, -32600),
    "bad id": (b'{"jsonrpc":"2.0","id":true,"method":"status"}', None, -32600),
    "long id": (b'{"jsonrpc":"2.0","method":"status","id":"' + b"x" * 201 + b'"}', None, -32600),
    "no version": (b'{"id":"e","method":"status"}', "e", -32600),
    "no method": (START + b'"method":7}', "e", -32600),
    "unknown method": (START + b'"method":"close"}', "e", -32601),
    "by position": (START + b'"method":"recommend","params":["u1"]}', "e", -32602),
    "misspelt": (START + b'"method":"recommend","params":{"userid":"u1"}}', "e", -32602),
    "n too large": (START + b'"method":"recommend","params":{"n":1000000}}', "e", -32602),
    "no algorithm": (START + b'"method":"recommend","params":{"algorithm":"magic"}}', "e", -32602),
    "bad after": (START + b'"method":"recommend","params":{"after":"soon"}}', "e", -32602),
    "no events": (START + b'"method":"update","params":{}}', "e", -32602),
}


@pytest.mark.parametrize("case", BAD_REQUESTS)
def test_a_bad_request_gets_its_error(loaded, case):
    text, request_id, code = BAD_REQUESTS[case]
    loaded.redis.lpush(loaded.queue, text)
    reply = loaded.reply(request_id or "null")
    assert (reply["id"], reply["error"]["code"]) == (request_id, code)
    assert "result" not in reply


def test_notifications_all_count_in_their_order_and_are_not_answered(fresh):
    values = [1, 2] * 20 + [1]
    updates = [{"method": "update", "params": {"events": [rating("u", "a", value)]}} for value in values]
    fresh.redis.lpush(fresh.queue, *(json.dumps(update | {"jsonrpc": "2.0"}) for update in updates))
    wait_until(lambda: fresh.worker.figures()["events_applied"] == len(values))
    assert fresh.rpc("history", user_id="u")["result"]["items"][0]["rating"] == 1
    assert not fresh.redis.exists(f"{fresh.namespace}:reply:null")


def test_a_fault_in_the_model_is_an_internal_error_without_its_details(loaded, monkeypatch):
    monkeypatch.setattr(loaded.worker, "ask", lambda *_: {}["private"])
    error = loaded.rpc("recommend")["error"]
    assert error["code"] == -32603 and "private" not in error["message"]


def test_a_huge_object_is_refused_before_its_entries_are_checked(loaded):
    wide = {f"k{number}": "x" for number in range(10_001)}
    assert "more parameters" in loaded.rpc("recommend", **wide)["error"]["message"]
    assert "at most 10,000" in loaded.rpc("recommend", ratings=wide)["error"]["message"]


def test_a_reply_that_cannot_be_stored_costs_no_other_request(loaded):
    loaded.redis.set(f"{loaded.namespace}:reply:taken", "not a list")
    requests = [
        json.dumps({"jsonrpc": "2.0", "id": name, "method": "recommend"}) for name in ("taken", "next")
    ]
    loaded.redis.lpush(loaded.queue, *requests)
    assert "result" in loaded.reply("next")


@pytest.fixture
def gate(fresh, monkeypatch):
    """Holds the queries that wait for a position until it is set."""
    gate, ask = threading.Event(), fresh.worker.ask
    monkeypatch.setattr(fresh.worker, "ask", lambda query, after: (after and gate.wait(20), ask(query))[1])
    yield gate
    gate.set()


def test_waiting_queries_hold_up_nothing_and_are_bounded(fresh, gate):
    for number in range(dispatcher.MAX_WAITING_QUERIES):
        fresh.push(number, "history", user_id="u", after=NEVER)
    assert fresh.rpc("recommend", after=NEVER)["error"]["code"] == -32000
    assert "result" in fresh.rpc("recommend")
    assert fresh.rpc("update", events=[rating("u", "a")])["result"]["accepted"] == 1
    assert fresh.http.get("/api/recommend/u").status_code == 200
    gate.set()
    assert "result" in fresh.reply(dispatcher.MAX_WAITING_QUERIES - 1)


def test_a_stop_answers_the_calls_that_were_taken(fresh, gate):
    fresh.push("held", "recommend", after=NEVER)
    fresh.push("held", "recommend", after=NEVER)  # a repeat, which is not worked on twice
    fresh.rpc("recommend")
    threading.Timer(0.6, gate.set).start()
    fresh.api.stop()
    assert fresh.redis.llen(f"{fresh.namespace}:reply:held") == 1
    assert "result" in fresh.reply("held")


def test_workers_share_requests_and_a_rolling_restart_drops_none(fresh):
    answered, apis, stopping = [], [fresh.api], threading.Event()

    def call():  # with no retry
        while not stopping.is_set():
            answered.append("result" in fresh.rpc("history", user_id="u"))

    callers = [threading.Thread(target=call) for _ in range(3)]
    for caller in callers:
        caller.start()
    for _ in range(3):
        apis.append(fresh.start_api())
        wait_until(lambda: fresh.worker.extra_figures["queries"]()["count"] > 10)
        apis[-2].stop()
    assert all(caller.is_alive() for caller in callers)
    stopping.set()
    for caller in callers:
        caller.join()
    assert all(answered) and len(answered) > 30


def test_bare_requests_expire_while_no_worker_is_alive(redis_url, namespace):
    with connect(redis_url) as redis:
        redis.lpush(key := queue.queue_key(namespace), "{}")
        queue.expire_unattended(redis, namespace)
        assert 10 < redis.ttl(key) <= queue.QUEUE_SECONDS
        redis.expire(key, 10)
        queue.expire_unattended(redis, namespace)
        assert 0 < redis.ttl(key) <= 10


def test_a_starting_worker_drops_the_oldest_of_a_pile(fresh, monkeypatch):
    monkeypatch.setattr(queue, "MAX_WAITING", 3)
    fresh.api.stop()
    for number in range(5):
        fresh.push(number, "recommend")
    fresh.start_api()
    assert all("result" in fresh.reply(number) for number in (2, 3, 4))
    assert not any(fresh.redis.exists(f"{fresh.namespace}:reply:{number}") for number in (0, 1))


def test_it_outlives_a_restart_of_redis(tmp_path):
    with RedisServer(tmp_path, appendonly="yes") as server, Service(server.url) as service:
        assert "result" in service.rpc("recommend")
        server.kill()
        assert service.http.get("/api/recommend/u").status_code == 200
        assert service.http.post("/api/status").status_code == 503
        assert "slopestream_redis_up 0.0" in service.http.get("/metrics").text
        server.start()
        assert "result" in service.rpc("recommend")


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["u1", "i1", "i2"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


@st.composite
def requests(draw):
    method = draw(st.sampled_from(METHODS))
    names = ["after", *QUERIES[method].__dataclass_fields__] if method in QUERIES else ["events"]
    params = draw(st.dictionaries(st.sampled_from(names), json_values, max_size=3))
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    request |= draw(st.just({}) | st.dictionaries(st.sampled_from(list(request)), json_values, max_size=1))
    text = json.dumps(request).encode()
    cut = draw(st.integers(0, len(text)))
    return draw(st.just(text) | st.binary(max_size=4).map(lambda noise: text[:cut] + noise + text[cut + 1 :]))


def test_any_bytes_get_a_result_or_a_plain_refusal(fresh, caplog):
    fresh.worker.wait_for(fresh.rpc("update", events=sample_events())["result"]["position"])
    with closing(Dispatcher(fresh.worker, fresh.publisher, fresh.store, fresh.settings)) as calls:
        server = RpcServer(calls, fresh.redis, fresh.namespace, lambda: True)

        @settings(max_examples=300)
        @given(requests() | st.binary())
        def check(text):
            if reply := server.answer(text):
                assert json.loads(reply.text).keys() - {"jsonrpc", "id"} in ({"result"}, {"error"})

        check()
    assert "A call failed" not in caplog.text


def test_requests_that_are_taken_together_are_each_answered_in_their_order(loaded, monkeypatch):
    monkeypatch.setattr(rpc, "HOLD_SECONDS", 0.00001)  # so that replies also leave before the rest are done
    requests = [
        json.dumps({"jsonrpc": "2.0", "id": "all", "method": "recommend", "params": {"n": n}})
        for n in range(1, 2 * rpc.AT_ONCE + 2)
    ]
    loaded.redis.lpush(loaded.queue, *requests)
    key = f"{loaded.namespace}:reply:all"
    wait_until(lambda: loaded.redis.llen(key) == len(requests))
    replies = [json.loads(text) for text in reversed(loaded.redis.lrange(key, 0, -1))]
    assert [len(reply["result"]["items"]) for reply in replies] == list(range(1, len(requests) + 1))
