import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis

from streams.connection import connect, connect_async, describe, live_url, server_info
from streams.errors import SlopestreamError, Unavailable
from streams.line import Line
from tests.support import RedisCluster, RedisSentinel, RedisServer, RedisTls, free_port, wait_until
from tests.support.proxy import Proxy

SECRET = "hunter2"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("guarded"), requirepass=f"{SECRET}/@") as server:
        yield server


@pytest.mark.parametrize("kind", [RedisServer, RedisTls, RedisSentinel, RedisCluster])
def test_every_kind_of_server_takes_keys_from_both_clients(kind, tmp_path):
    keys = [f"key{number}" for number in range(20)]  # enough to fall on every shard

    async def read(url):
        async with await connect_async(url) as client:
            return [await client.get(key) for key in keys]

    with kind(tmp_path) as server, connect(server.url) as client:
        for key in keys:
            client.set(key, key)
        assert asyncio.run(read(server.url)) == [key.encode() for key in keys]
        assert server_info(client, "key0", "memory")["maxmemory_policy"] == "noeviction"


def test_an_untrusted_certificate_is_refused(tmp_path):
    with RedisTls(tmp_path) as server, pytest.raises(SlopestreamError, match="certificate"):
        connect(server.url.partition("?")[0])


def test_a_write_whose_reply_is_lost_is_not_sent_again(tmp_path):
    with RedisServer(tmp_path) as server, Proxy(server.port) as proxy, connect(proxy.url) as client:
        proxy.lose_reply_to(b"INCR")
        with pytest.raises(redis.ConnectionError):
            client.incr("count")
        assert client.get("count") == b"1"


def test_a_demoted_primary_is_dialled_again(tmp_path):
    with RedisServer(tmp_path) as server, connect(server.url) as client:
        before = client.client_id()
        server.client.replicaof("127.0.0.1", free_port())
        with pytest.raises(redis.ReadOnlyError):
            client.set("key", 1)
        assert client.client_id() != before


def test_more_than_a_hundred_callers_can_wait_at_once(redis_url, namespace):
    with connect(redis_url) as client, ThreadPoolExecutor(120) as pool:
        assert list(pool.map(lambda _: client.blpop([namespace], 0.5), range(120))) == [None] * 120


def test_a_percent_encoded_password_logs_in(guarded):
    with connect(f"redis://:{SECRET}%2F%40@127.0.0.1:{guarded.port}/3") as client:
        assert client.client_info()["db"] == 3


@pytest.mark.parametrize(
    ("url", "kind", "words"),
    [
        ("redis://:{secret}@{live}", SlopestreamError, "refused the login"),
        ("redis://{live}?password={secret}", SlopestreamError, "refused the login"),
        ("redis://{live}", SlopestreamError, "refused the login"),
        ("redis://:{secret}%2F%40@{live}/99", SlopestreamError, "out of range"),
        ("redis://:{secret}/@@{live}", SlopestreamError, "percent-encode"),
        ("redis://:{secret}#x@{live}", SlopestreamError, "percent-encode"),
        ("redis://:{secret}@{live}?colour=red", SlopestreamError, "colour"),
        ("{secret}@{live}", SlopestreamError, "not valid"),
        ("redis+sentinel://:{secret}@{dead}", SlopestreamError, "not valid"),
        ("redis://:{secret}@{dead}", Unavailable, "Cannot reach"),
        ("redis+sentinel://:{secret}@{dead}/main?sentinel_password={secret}", Unavailable, "no sentinel"),
        ("unix://{folder}/missing.sock?password={secret}", Unavailable, "missing.sock"),
    ],
)
def test_a_failure_is_explained_without_the_password(guarded, tmp_path, url, kind, words):
    live, dead = f"127.0.0.1:{guarded.port}", f"127.0.0.1:{free_port()}"
    url = url.format(secret=SECRET, live=live, dead=dead, folder=tmp_path)
    for attempt in (connect, lambda url: asyncio.run(connect_async(url))):
        with pytest.raises(kind, match=words) as caught:
            attempt(url)
        assert caught.type is kind
        assert SECRET not in str(caught.value)
        assert caught.value.__suppress_context__


def test_describe_leaves_out_credentials():
    assert describe(f"rediss://me:{SECRET}@cache:6380/2?ssl_password={SECRET}") == "rediss://cache:6380/2"


def test_a_line_moves_with_the_pool_while_the_old_primary_still_answers(tmp_path):
    with RedisSentinel(tmp_path) as pair, connect(pair.url) as client:
        line = Line(client)

        def port():
            return int(re.search(rb"tcp_port:(\d+)", line.send([("INFO", "server")])[0])[1])

        assert port() == pair.primary.port
        pair.sentinel.client.execute_command("SENTINEL", "FAILOVER", pair.NAME)
        wait_until(lambda: client.connection_pool.get_master_address()[1] == pair.replica.port)
        assert port() == pair.replica.port


def test_a_further_process_is_sent_to_the_node_that_has_the_key(tmp_path):
    with RedisCluster(tmp_path) as cluster, connect(cluster.url) as client:
        for key in ("a", "b", "c"):
            port = client.get_node_from_key(key).port
            assert (
                live_url("rediss://me:p%40ss@gone:1?x=y", client, key)
                == f"rediss://me:p%40ss@127.0.0.1:{port}?x=y"
            )
