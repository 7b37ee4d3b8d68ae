"""Messages of every kind, and each thing that Faust or aiokafka would get wrong if left alone."""

import json
import signal
import subprocess

import psutil
import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import NewPartitions

from streams.errors import Unavailable
from streams.kafka.health import check_ingest
from tests.kafka.rig import Rig, needs_kcat, rating
from tests.support import RedisServer, wait_until


def committed(rig, partition=0):
    consumer = Consumer({"bootstrap.servers": rig.broker.address, "group.id": rig.topic})
    return consumer.committed([TopicPartition(rig.topic, partition)], timeout=10)[0].offset


def test_every_good_message_is_stored_once_and_every_bad_one_is_a_dead_letter(rig):
    rig.create(config={"max.message.bytes": "5000000"})
    codecs = ["none", "gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        producer = rig.producer(**{"compression.type": codec})
        padded = rating(codec, padding=" " * 1000)  # a batch that would not shrink is sent as it is
        rig.send([padded], producer=producer, key=codec)
        rig.send([padded], producer=producer)
    bad = [None, b"", b"\xff{", b"[]", {"user_id": "u", "item_id": "i"}, rating("u", padding=" " * 2_000_000)]
    rig.send([rating("before"), *bad, rating("after")], partition=0, timestamp=1_700_000_000_123)
    process = rig.start()

    rig.wait_for_users([*codecs, *codecs, "before", "after"])
    assert {event.timestamp for event in rig.events() if event.user_id == "after"} == {1_700_000_000.123}
    assert rig.store.namespace.call("XLEN", "log") < 10, "a fetch is stored whole, not message by message"
    letters = rig.store.dead_letters()[::-1]
    words = ["empty", "empty", "JSON", "type", "rating", "larger than"]
    assert [word in letter.reason for word, letter in zip(words, letters, strict=True)] == [True] * 6
    assert [letter.offset - letters[0].offset for letter in letters] == list(range(6))
    assert (letters[2].topic, letters[2].partition, letters[2].payload) == (rig.topic, 0, "\\xff{")

    rig.wait_until_idle()
    wait_until(lambda: committed(rig) == letters[-1].offset + 2, what="a commit for lag monitors")
    assert "lag is 0" in check_ingest(rig.settings(), rig.redis_url)
    assert not [each for each in psutil.Process(process.pid).net_connections() if each.status == "LISTEN"]
    assert list(rig.folder.iterdir()) == [process.log]
    assert process.stop() == 0
    with pytest.raises(Unavailable, match="No ingest"):
        check_ingest(rig.settings(), rig.redis_url)


@needs_kcat
def test_a_header_that_aiokafka_cannot_read_costs_no_message(rig):
    rig.create(partitions=1)
    rig.send([rating("before")], partition=0)
    lines = "".join(json.dumps(rating(user)) + "\n" for user in ("odd", "beside"))
    command = ["kcat", "-P", "-b", rig.broker.address, "-t", rig.topic, "-p", "0", "-H", b"\xff=1"]
    subprocess.run(command, input=lines, text=True, check=True)
    rig.start()
    rig.wait_for_users(["before", "odd", "beside"])
    rig.send([rating("after")], partition=0)
    rig.wait_for_users(["before", "odd", "beside", "after"])


def test_aborted_transactions_do_not_count_and_markers_leave_no_lag(real):
    real.create(partitions=1)
    real.start()
    producer = real.producer(**{"transactional.id": real.topic})
    producer.init_transactions()
    for user, end in [("a", producer.commit_transaction), ("aborted", producer.abort_transaction)] * 2:
        producer.begin_transaction()
        real.send([rating(user)], producer=producer)
        end()
    wait_until(lambda: list(real.store.offsets().values()) == [8], what="four messages and four markers")
    real.wait_until_idle()
    assert real.users() == ["a", "a"]


def test_a_failed_batch_ends_the_process_and_is_not_skipped(rig):
    rig.create()
    rig.send([rating("a")])
    broken = rig.start(prelude="import streams.store; streams.store.Store.append = lambda *_, **__: 1 / 0")
    assert broken.wait() == 1 and "ZeroDivisionError" in broken.output
    rig.start()
    rig.wait_for_users(["a"])


def test_a_consumer_that_can_never_connect_ends_the_process(rig):
    rig.create()
    prelude = """
import aiokafka, streams.kafka.ingest
async def fail(_): raise aiokafka.errors.KafkaConnectionError
aiokafka.client.AIOKafkaClient.bootstrap = fail
streams.kafka.ingest.MOST_STARTS = 2
"""
    process = rig.start(prelude=prelude)
    assert process.wait() == 1 and "the consumer cannot connect" in process.output


def test_a_group_error_does_not_hang_the_consumer(rig):
    rig.create()
    rig.send([rating("a")])
    prelude = """
from aiokafka.consumer.group_coordinator import GroupCoordinator as Group
from aiokafka.errors import UnknownError
join = Group._do_rejoin_group
async def fail_once(*_):
    Group._do_rejoin_group = join
    raise UnknownError
Group._do_rejoin_group = fail_once
"""
    process = rig.start(prelude=prelude)
    rig.wait_for_users(["a"])
    assert "UnknownError" in process.output


def test_a_stalled_consumer_fails_its_health_check(rig):
    rig.create()
    rig.send([rating("a")])
    rig.start(
        prelude="import streams.store, time; streams.store.Store.append = lambda *_, **__: time.sleep(99)"
    )
    wait_until(lambda: [(each["stalled"], each["lag"]) for each in rig.figures()] == [(True, 1)])
    with pytest.raises(Unavailable, match="stopped reading"):
        check_ingest(rig.settings(), rig.redis_url)


def test_processes_come_and_go_under_load_and_partitions_are_added(real):
    real.create(partitions=2)
    producer, sent = real.producer(), []

    def keep_sending_until(*shares):
        def shared():
            users = [str(len(sent) + number) for number in range(40)]
            for partition in (0, 1):
                real.send(map(rating, users[partition::2]), producer=producer, partition=partition)
            sent.extend(users)
            return sorted(each["partitions"] for each in real.figures() if each["lag"] is not None) == [
                *shares
            ]

        wait_until(shared)

    first = real.start()
    keep_sending_until(2)
    second, third = real.start(), real.start()
    keep_sending_until(0, 1, 1)
    assert second.stop() == 0
    keep_sending_until(1, 1)
    # A process that wakes after its partition has moved on must not store what it had fetched.
    first.signal(signal.SIGSTOP)
    wait_until(lambda: 2 in [each["partitions"] for each in real.figures()])
    real.send([rating("meanwhile")] * 2, producer=producer)
    first.signal(signal.SIGCONT)
    keep_sending_until(1, 1)
    third.kill()
    real.admin.create_partitions([NewPartitions(real.topic, 3)])[real.topic].result()
    wait_until(lambda: real.topics.describe(real.topic).partitions == 3)
    real.send([rating("new partition")], partition=2)
    real.wait_for_users([*sent, "meanwhile", "meanwhile", "new partition"])


def test_two_deployments_with_one_name_each_get_every_event(real, tmp_path):
    real.create(partitions=2)
    with RedisServer(tmp_path / "redis") as redis, Rig(real.broker, redis.url, real.topic, tmp_path) as other:
        real.start(), other.start()
        real.wait_until_idle(), other.wait_until_idle()
        real.send([rating("a")], partition=0)
        real.send([rating("b")], partition=1)
        real.wait_for_users("ab")
        other.wait_for_users("ab")
