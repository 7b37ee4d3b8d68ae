import re
import shlex

import httpx
import pytest
from confluent_kafka.admin import AdminClient

from streams.client import Client
from streams.connection import connect
from tests.support import ended, wait_until


@pytest.fixture
def scratch(tmp_path):
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.fixture
def start_demo(processes, scratch, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(scratch))

    def start(*arguments, **variables):
        demo = processes.start("demo", *arguments, **variables)
        demo.wait_for_output("Press Ctrl-C", timeout=150)
        return demo

    return start


def suggested_list(demo):
    _, address = shlex.split(re.search(r"curl .*", demo.output)[0])
    return httpx.get(address, trust_env=False).raise_for_status().json()["items"]


def stops_and_leaves_nothing(demo, scratch):
    family = demo.descendants()
    assert demo.interrupt() == 0
    wait_until(lambda: all(map(ended, family)), 5, what="the demo's processes to end")
    assert list(scratch.iterdir()) == []
    assert "Traceback" not in demo.output


def test_it_is_alive_at_once_and_ctrl_c_leaves_nothing(start_demo, scratch, tmp_path):
    demo = start_demo(data_dir=tmp_path / "real", namespace="real")
    assert f"Dashboard   {demo.url}/\n" in demo.output
    assert "<title>Slopestream" in httpx.get(demo.url, trust_env=False).text
    assert [(item["source"], bool(item["title"])) for item in suggested_list(demo)] == [("hybrid", True)] * 3
    with Client(demo.url) as client:
        first = client.status()
        wait_until(lambda: client.status()["events"] > first["events"] + 50, what="live events")
        wait_until(lambda: client.status()["reports"][0]["figures"]["queries"]["count"] > 10, what="queries")
    assert first["namespace"] != "real"
    assert any("redis" in process.name() or "valkey" in process.name() for process in demo.descendants())
    stops_and_leaves_nothing(demo, scratch)
    assert not (tmp_path / "real").exists()


def test_it_replays_a_file_and_takes_its_keys_out_of_a_shared_redis(start_demo, scratch, tmp_path, redis_url):
    (tmp_path / "mine.csv").write_text("user,item,rating\nann o'b,a,9\nbob,a,8\nbob,b,10\n")
    demo = start_demo("--data", "mine.csv", redis=redis_url)
    with Client(demo.url) as client:
        assert client.recommend("ann o'b")[0].item_id == "b"
        status = client.status()
    assert status["events"] == 3
    assert isinstance(suggested_list(demo), list)
    with connect(redis_url) as redis:
        assert list(redis.scan_iter(f"{status['namespace']}:*"))
        stops_and_leaves_nothing(demo, scratch)
        assert not list(redis.scan_iter(f"{status['namespace']}:*"))


def test_with_kafka_the_events_go_through_a_topic_of_its_own(start_demo, scratch, real_kafka):
    demo = start_demo("--kafka", real_kafka.address, topic="the-real-one")
    assert len(suggested_list(demo)) == 3
    with Client(demo.url) as client:
        status = client.status()
    topic = status["feed"]["topic"]
    assert topic.startswith("slopestream-demo-")
    assert sum(status["offsets"].values()) > 40_000
    stops_and_leaves_nothing(demo, scratch)
    admin = AdminClient({"bootstrap.servers": real_kafka.address})
    wait_until(
        lambda: not {topic, "the-real-one"} & set(admin.list_topics(timeout=5).topics), what="no topic"
    )
