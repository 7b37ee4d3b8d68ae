import asyncio
import json
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import polars
import pytest

from recsys_core import InvalidEvent, InvalidQuery
from streams import AsyncClient, Client
from streams.api import queue
from streams.client import outbox, own_writes
from streams.connection import connect
from streams.errors import SlopestreamError, Unavailable
from tests.api.support import EXAMPLES, NEVER, Service, rating
from tests.support import RedisCluster, RedisSentinel, RedisServer, RedisTls, free_port, wait_until


@pytest.fixture(params=["redis_url", "url"], ids=["redis", "http"])
def client_of(request):
    """Makes a client of a service, over each transport in turn."""
    return lambda service, kind=Client, **options: kind(
        getattr(service, request.param), namespace=service.namespace, **options
    )


def items(client, user):
    return [entry.item_id for entry in client.history(user)]


def test_answers_equal_the_librarys(loaded, client_of):
    async def awaited():
        async with client_of(loaded, AsyncClient) as client:
            return await asyncio.gather(*(getattr(client, name)(**params) for name, params in EXAMPLES))

    expected = [getattr(loaded.worker.recommender, name)(**params) for name, params in EXAMPLES]
    with client_of(loaded) as client:
        assert [getattr(client, name)(**params) for name, params in EXAMPLES] == expected
        assert client.status()["events"] == 190
        with pytest.raises(InvalidQuery, match="algorithm"):
            client.recommend("u1", algorithm="magic")
    assert asyncio.run(awaited()) == expected


def test_threads_that_share_a_client_each_see_their_writes(scratch, client_of, namespace):
    def write_and_read(number):
        client.update(rating(f"{namespace}{number}", "a"))
        return items(client, f"{namespace}{number}")

    with client_of(scratch) as client, ThreadPoolExecutor(6) as pool:
        assert list(pool.map(write_and_read, range(30))) == [["a"]] * 30


def test_the_async_client_sees_its_writes(scratch, client_of, namespace):
    async def run():
        async with client_of(scratch, AsyncClient) as client:
            await client.update(rating(namespace, "a"))
            assert (await client.status())["namespace"] == scratch.namespace
            return await client.history(namespace)

    assert [entry.item_id for entry in asyncio.run(run())] == ["a"]


@pytest.fixture
def clock(monkeypatch):
    """Seconds, as the client's memory of its writes counts them."""
    now = [0]
    monkeypatch.setattr(own_writes, "monotonic", lambda: now[0])
    return now


def test_a_write_that_never_shows_is_given_up_late_and_aloud(scratch, client_of, clock, caplog):
    with client_of(scratch, timeout=0.1) as client:
        client.wait_for(NEVER)
        for clock[0] in (0, 100, 200, 300, 600):
            assert client.position == NEVER and "no longer wait" not in caplog.text
            with pytest.raises(Unavailable):
                client.recommend("u")
        assert client.position is None and "no longer wait" in caplog.text


def test_a_write_is_waited_for_until_a_query_has_seen_it(scratch, clock, namespace):
    with Client(scratch.url) as client:
        position = client.update(rating(namespace, "a")).position
        for clock[0] in (1000, 1029, 1030):
            assert client.position == position
            assert items(client, namespace) == ["a"]
        assert client.position is None


def test_a_forget_covers_what_a_wrong_clock_dated_ahead(scratch, client_of, namespace):
    ahead = time.time() + 7200  # as from a local time without its zone
    deletion = {"type": "delete", "user_id": namespace, "item_id": "b", "timestamp": ahead + 1}
    with client_of(scratch) as client:
        client.update([rating(namespace, "a") | {"timestamp": ahead}, deletion])
        client.update({"type": "forget_user", "user_id": namespace, "timestamp": ahead - 86_400})
        assert items(client, namespace) == ["a"], "a forget of the past covers only the past"
        client.update({"type": "forget_user", "user_id": namespace})
        assert items(client, namespace) == []
        assert namespace not in scratch.worker.recommender.model.users.numbers


def test_a_redis_that_is_out_of_memory_still_carries_queries_and_forgetting(tmp_path):
    with (
        RedisServer(tmp_path) as server,
        Service(server.url) as service,
        Client(server.url, namespace=service.namespace) as client,
    ):
        client.update(rating("u", "a"))
        server.client.config_set("maxmemory", 1)
        assert items(client, "u") == ["a"]
        client.update({"type": "forget_user", "user_id": "u"})
        assert items(client, "u") == []


def test_update_takes_every_event_type_in_order_and_tables(scratch, namespace, monkeypatch):
    monkeypatch.setattr(outbox, "REQUEST_EVENTS", 2)
    user, gone = namespace, namespace + "-gone"
    events = [
        rating(user, "a", 1),
        rating(user, "b"),
        {"type": "delete", "user_id": user, "item_id": "b"},
        {"type": "interaction", "user_id": user, "item_id": "c"},
        {"user_id": user, "item_id": "a", "preference": 5},
        {"type": "item", "item_id": "a", "title": "Ä"},
        rating(gone, "a"),
        {"type": "forget_user", "user_id": gone},
    ]
    with Client(scratch.url) as client:
        assert client.update(iter(events)).accepted == 8
        assert client.update(polars.DataFrame([rating(user, "d")])).accepted == 1
        assert client.update([]).position is None
        found = [(entry.item_id, entry.rating, entry.title) for entry in client.history(user)]
        assert found == [("d", 4, None), ("a", 5, "Ä"), ("c", None, None)]
        assert items(client, gone) == []


def test_invalid_events(scratch, namespace):
    with Client(scratch.url) as client:
        with pytest.raises(InvalidEvent, match="event 1: rating"):
            client.update([rating(namespace, "unsent"), rating(namespace, "b", "five")])
        with pytest.raises(InvalidEvent, match=r"event 1: rating: must be within the scale.* 1 of 2 events"):
            client.update([rating(namespace, "a"), rating(namespace, "b", 9)])
        assert items(client, namespace) == ["a"]


def test_a_request_that_a_worker_died_with_is_repeated_with_the_same_times(fresh):
    fresh.api.stop()
    with Client(fresh.redis_url, namespace=fresh.namespace) as client, ThreadPoolExecutor() as pool:
        pending = pool.submit(client.update, [rating("u", "a"), rating("u", "b")])
        taken = json.loads(fresh.redis.brpop([fresh.queue], 5)[1])
        fresh.start_api()
        assert pending.result().accepted == 2
        first, second = (event["timestamp"] for event in taken["params"]["events"])
        assert [entry.timestamp for entry in client.history("u")] == [second, first] and first < second


def test_an_http_call_outlasts_a_restart(fresh):
    with Client(fresh.url) as client:
        client.update(rating("u", "a"))
        fresh.api.stop()
        threading.Timer(0.2, fresh.start_api, kwargs={"port": fresh.http.base_url.port}).start()
        assert items(client, "u") == ["a"]


def test_with_no_worker_the_client_says_so_and_leaves_nothing(redis_url, namespace):
    with connect(redis_url) as redis, Client(redis_url, namespace=namespace, timeout=0.4) as client:
        key = queue.queue_key(namespace)
        with ThreadPoolExecutor() as pool:
            pending = pool.submit(client.recommend, "u")
            wait_until(lambda: redis.ttl(key) > 0, 5, interval=0.005)
        with pytest.raises(Unavailable, match=f"none is alive in namespace '{namespace}'"):
            pending.result()
        assert not redis.exists(key)

        redis.lpush(key, *["{}"] * queue.MAX_WAITING)
        with pytest.raises(Unavailable, match="10,000 requests are waiting"):
            client.recommend("u")
        assert redis.llen(key) == queue.MAX_WAITING


@pytest.mark.parametrize("scheme", ["redis", "http"])
def test_a_dead_or_silent_server_is_unavailable_and_its_password_unsaid(scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in (silent.getsockname()[1], free_port()):
            with Client(f"{scheme}://me:hunter2@127.0.0.1:{port}", timeout=0.1) as client:
                with pytest.raises(Unavailable, match=str(port)) as caught:
                    client.recommend("u")
                assert "hunter2" not in str(caught.value)


def test_keys(redis_url):
    with Service(redis_url, api_key="write", read_key="read") as service:
        with Client(service.url, api_key="read") as reader:
            assert reader.recommend("u") == []
            with pytest.raises(SlopestreamError, match="may only query"):
                reader.update(rating("u", "a"))
        with Client(service.url) as stranger, pytest.raises(SlopestreamError, match="API key is missing"):
            stranger.recommend("u")


def test_a_position_that_redis_lost_in_a_restore_does_not_fail_queries(tmp_path):
    with (
        RedisServer(tmp_path) as server,
        Service(server.url) as service,
        Client(server.url, namespace=service.namespace) as client,
    ):
        client.update(rating("u", "kept"))
        server.client.save()
        client.update(rating("u", "lost"))
        assert items(client, "u") == ["lost", "kept"]
        server.restart()
        wait_until(lambda: items(client, "u") == ["kept"], 10)
        assert client.position


@pytest.mark.parametrize("kind", [RedisCluster, RedisSentinel, RedisTls, "unix"])
def test_other_kinds_of_redis(kind, tmp_path_factory):
    folder = tmp_path_factory.mktemp("r")  # short, as a socket's path must be
    with RedisServer(folder, unixsocket=folder / "s") if kind == "unix" else kind(folder) as server:
        url = f"unix://{folder}/s" if kind == "unix" else server.url

        async def awaited(namespace):
            async with AsyncClient(url, namespace=namespace) as client:
                return await client.history("u")

        with Service(url) as service, Client(url, namespace=service.namespace) as client:
            client.update(rating("u", "a"))
            # Each call has a reply key of its own, and so another shard.
            assert [items(client, "u") for _ in range(12)] == [["a"]] * 12
            assert asyncio.run(awaited(service.namespace)) == client.history("u")


def test_using_a_client_loads_no_heavy_library(scratch):
    code = f"""
import sys, streams
for url in {scratch.url!r}, {scratch.redis_url!r}:
    client = streams.Client(url, namespace={scratch.namespace!r})
    client.update({rating("light", "a")})
    client.recommend("light")
print(*{{"numba", "faust", "fastapi", "pyarrow", "confluent_kafka"}} & set(sys.modules))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout == b"\n"
