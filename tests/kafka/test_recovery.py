"""Redis, the broker and the topic each have a bad day."""

import os
import signal

from confluent_kafka import TopicPartition

from streams.errors import Unavailable
from streams.store import Feed
from tests.kafka.rig import Rig, rating
from tests.support import RedisServer, wait_until
from tests.support.kafka import Kafka


def problem(rig):
    return "".join(each["problem"] or "" for each in rig.figures())


def expire(rig, topic, up_to):
    (done,) = rig.admin.delete_records([TopicPartition(topic, 0, up_to)]).values()
    done.result()


def alerts(rig):
    return [alert.message for alert in rig.store.alerts()]


def test_ingest_waits_for_redis_and_reads_again_what_it_lost(real_kafka, namespace, tmp_path):
    with RedisServer(tmp_path / "redis") as redis, Rig(real_kafka, redis.url, namespace, tmp_path) as rig:
        rig.create(partitions=1)
        producer = rig.producer()
        rig.send([rating("a")], producer=producer)
        process = rig.start()
        rig.wait_for_users("a")
        redis.client.save()
        rig.send([rating("b")], producer=producer)
        rig.wait_for_users("ab")

        redis.kill()
        process.wait_for_output("Ingest is waiting: Redis is unavailable")
        redis.start()  # from the older copy, while the topic is quiet and Kafka has commits
        wait_until(lambda: rig.users() == ["a", "b"], ignoring=Unavailable)

        redis.client.config_set("maxmemory", 1)
        rig.send([rating("c")], producer=producer)
        wait_until(lambda: rig.figures()[0]["stalled"])  # which takes longer than the group's session
        assert "out of memory" in problem(rig) and rig.figures()[0]["lag"] == 1
        redis.client.config_set("maxmemory", 0)
        rig.wait_for_users("abc")
        assert process.output.count("Reading") == 1, "it left the group"
        assert not alerts(rig)

        expire(rig, rig.topic, 2)
        redis.client.flushall()
        wait_until(lambda: rig.users() == ["c"])
        assert f"Redis lacks offsets 0 to 1 of {rig.topic}:0" in alerts(rig)[0]
        assert "ERROR Events are lost" in process.output
        assert rig.store.feed() == Feed(real_kafka.address, rig.topic)


def test_a_damaged_batch_is_not_skipped_and_fails_the_health_check_while_others_flow(real):
    real.create(partitions=2)
    producer = real.producer()
    real.send([rating("sound")], producer=producer, partition=0)
    (segment,) = (real.broker.folder / "data" / f"{real.topic}-0").glob("*.log")
    with segment.open("r+b", buffering=0) as file:
        place = file.read().index(b"sound")
        os.pwrite(file.fileno(), b"r", place)
        process = real.start(prelude="import streams.kafka.monitor as m; m.STUCK_AFTER = 1")
        process.wait_for_output(f"{real.topic}:0 is unreadable at offset 0")

        def stalled():
            real.send([rating("other")], producer=producer, partition=1)
            return any(each["stalled"] for each in real.figures()) and "/0 does not advance" in problem(real)

        wait_until(stalled, interval=0.2)
        assert set(real.users()) == {"other"}
        os.pwrite(file.fileno(), b"s", place)
    wait_until(lambda: set(real.users()) == {"sound", "other"} and not problem(real))


def test_the_backlog_stays_in_kafka_while_the_log_is_full(rig):
    rig.create()
    rig.send([rating("a")])
    rig.start(log_limit=1)
    rig.wait_for_users("a")
    rig.send([rating("b")])
    wait_until(lambda: "log is full" in problem(rig))
    assert rig.users() == ["a"]
    namespace = rig.store.namespace
    namespace.call(
        "HSET", "meta", "written_bytes", namespace.call("HGET", "meta", "bytes")
    )  # as a worker would
    rig.wait_for_users("ab")


def test_a_recreated_topic_is_read_from_its_start_and_never_created_by_ingest(real):
    source = f"{real.topic}-source"
    real.create()
    real.create(source, partitions=1)
    real.send([rating("expired"), rating("a"), rating("b")], source)
    expire(real, source, 1)
    process = real.start(sources=[{"topic": source}])
    real.wait_for_users("ab")

    real.admin.delete_topics([source])[source].result()
    wait_until(lambda: "was deleted" in problem(real) and real.figures()[0]["partitions"] == 2)
    assert not real.exists(source)
    real.create(source, partitions=1)
    real.send([rating("c")], source)
    real.wait_for_users("abc")

    # Unseen, it is replaced by one that is already longer, so that no offset looks wrong.
    process.signal(signal.SIGSTOP)
    real.admin.delete_topics([source])[source].result()
    real.create(source, partitions=1, config={"cleanup.policy": "compact"})
    real.send(map(rating, "def"), source, key="k")
    process.signal(signal.SIGCONT)
    wait_until(lambda: set(real.users()) == set("abcdef"))
    process.wait_for_output(f"Topic {source} is compacted")
    assert not alerts(real)

    wait_until(lambda: real.figures()[0]["lag"] == 0)
    real.store.namespace.call("DEL", "offsets")
    wait_until(lambda: len(alerts(real)) == 3, what="an alert for two deleted topics and a compacted one")


def test_an_offset_past_the_end_is_reported_and_the_partition_read_again(real):
    real.create(partitions=1)
    real.send([rating("a")])
    real.store.namespace.call("HSET", "offsets", real.topics.own().key(0), 50)
    real.start()
    real.wait_for_users("a")
    assert "ends before offset 50" in alerts(real)[0]


def test_the_broker_is_down_at_the_start_and_later_restarts(real_kafka, redis_url, namespace, tmp_path):
    broker = Kafka(tmp_path / "kafka", heap="256m")
    with Rig(broker, redis_url, namespace, tmp_path, topic="ratings") as rig:
        process, unlucky = rig.start(), rig.start()
        process.wait_for_output("Ingest is waiting: Cannot reach Kafka")
        assert unlucky.stop() == 0
        with broker:
            rig.wait_until_idle()
            assert rig.config("ratings")["retention.ms"] == str(30 * 24 * 3600 * 1000)
            rig.send([rating("a")], "ratings")
            rig.wait_for_users("a")
            broker.kill()
            wait_until(lambda: "Cannot reach Kafka" in problem(rig) and rig.figures()[0]["stalled"])
            broker.start()
            rig.send([rating("b")], "ratings")
            rig.wait_for_users("ab")
            assert not alerts(rig)
        assert process.stop() == 0
