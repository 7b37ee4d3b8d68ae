import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from recsys_core.batch import Batch
from recsys_core.events import parse_event
from streams.errors import SlopestreamError, Unavailable
from streams.kafka import dry_run
from streams.publisher import Publisher
from streams.settings import Settings
from streams.store import Feed, Store, merge_positions
from streams.store.positions import Position
from tests.kafka.rig import rating
from tests.support import free_port, wait_until

FORGET = {"type": "forget_user", "user_id": "gone"}


def batch(*events):
    return Batch.of(map(parse_event, events))


def without_kafka(rig, **options):
    settings = Settings(namespace=rig.topic, **options)
    return settings, Store(rig.store.redis, settings)


def test_threads_publish_to_kafka_without_redis_and_each_user_keeps_one_partition(rig):
    rig.create(partitions=4)
    batches = [batch(*(rating(user, item) for user in range(20))) for item in range(8)]
    with Publisher(rig.settings()) as publisher, ThreadPoolExecutor(4) as pool:
        position = merge_positions(*pool.map(publisher.publish, batches))
    found = list(dry_run(rig.settings(), 1000))
    assert len({(each.events[0].user_id, each.events[0].item_id) for each in found}) == len(found) == 160
    assert len({(each.events[0].user_id, each.partition) for each in found}) == 20
    topic = rig.topics.own()
    assert Position.parse(position).offsets == {topic.key(each.partition): each.offset + 1 for each in found}


def test_writes_go_to_the_log_until_the_namespace_is_fed_from_kafka(rig):
    rig.create()
    publisher = Publisher(*without_kafka(rig))
    assert Position.parse(publisher.publish(batch(rating("direct")))).entry > (0, 0)
    rig.store.set_feed(Feed(rig.broker.address, rig.topic))
    rig.store.report("ingest", "one", {"lag": 0}, 60)
    assert Position.parse(publisher.publish(batch(rating("through"), FORGET))).offsets
    assert publisher.destination == f"topic {rig.topic}"
    assert rig.users() == ["direct"]
    assert sorted(each.events[0].user_id for each in dry_run(rig.settings())) == ["gone", "through"]
    with pytest.raises(SlopestreamError, match="is fed from topic"):
        Publisher(rig.settings(topic="another"), rig.store)
    rig.store.namespace.call("HDEL", "meta", "feed")  # as in a Redis restored from before
    wait_until(lambda: not Position.parse(publisher.publish(batch(rating("later")))).offsets, interval=0.3)


@pytest.mark.parametrize("lag", [0, 10**6, None], ids=["memory full", "long lag", "no ingest"])
def test_a_forget_does_not_wait_behind_the_backlog(rig, lag):
    rig.create()
    rig.store.set_feed(Feed(rig.broker.address, rig.topic))
    if lag is not None:
        rig.store.report("ingest", "one", {"lag": lag}, 60)
    if lag == 0:
        rig.store.namespace.call("SET", "full", "the worker is at its memory limit")
    position = Position.parse(Publisher(rig.settings(), rig.store).publish(batch(FORGET)))
    assert rig.users() == ["gone"] and not position.offsets
    assert len(list(dry_run(rig.settings()))) == 1, "the topic must be able to replay it"


def test_a_full_log_refuses_a_caller_and_holds_up_an_import(rig):
    settings, store = without_kafka(rig)
    store.namespace.call("SET", "full", "the worker is at its memory limit")
    with pytest.raises(Unavailable, match=r"memory limit.*only the events that forget"):
        Publisher(settings, store).publish(batch(rating("refused"), FORGET))
    importing = threading.Thread(
        target=Publisher(settings, store, wait=True).publish, args=[batch(rating("a"))]
    )
    importing.start()
    importing.join(0.3)
    assert importing.is_alive()
    store.namespace.call("DEL", "full")
    importing.join()
    assert rig.users() == ["a", "gone"]


def test_a_message_that_the_broker_refuses_is_an_error(real):
    real.create(partitions=1, config={"max.message.bytes": "200"})
    publisher = Publisher(real.settings())
    with pytest.raises(SlopestreamError, match=r"acknowledged 0 of 1 .* too large"):
        publisher.publish(batch(rating("".join(map(chr, range(300, 800))))))
    assert publisher.publish(batch(rating("a"))).endswith("/0:1")


def test_positions_follow_a_recreated_topic(real):
    real.create(partitions=1)
    publisher = Publisher(real.settings())
    publisher.publish(batch(rating("a"), rating("b")))
    real.admin.delete_topics([real.topic])[real.topic].result()
    real.create(partitions=1)
    key = real.topics.own().key(0)
    wait_until(
        lambda: publisher.publish(batch(rating("c"))).startswith(key), ignoring=Unavailable, interval=0.3
    )


def test_a_broker_that_is_down_is_unavailable():
    with pytest.raises(Unavailable, match="Cannot reach Kafka"):
        Publisher(Settings(kafka=f"127.0.0.1:{free_port()}")).publish(batch(rating("a")))


def test_the_publisher_loads_neither_numba_nor_faust():
    code = "import sys, streams.publisher, streams.kafka.writer; print({'numba', 'faust'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
