"""Reading with librdkafka, outside the consumer group: for the dry run, and where aiokafka cannot."""

from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, TopicPartition

from streams.errors import SlopestreamError, Unavailable
from streams.kafka.security import confluent_options
from streams.settings import Settings


class Message(NamedTuple):
    partition: int
    offset: int
    timestamp: int
    value: bytes | None


def read(settings: Settings, topic: str, starts: dict[int, int], timeout: float) -> Iterator[Message]:
    """The committed messages of some partitions, from an offset in each to its present end."""
    # librdkafka wants a group's name, but with assigned partitions it never joins.
    options = {"group.id": settings.namespace, "enable.auto.commit": False, "enable.partition.eof": True}
    options |= {"isolation.level": "read_committed", "fetch.wait.max.ms": 50}
    options |= {"auto.offset.reset": "error", "check.crcs": True}
    with closing(Consumer(confluent_options(settings) | options)) as consumer:
        unread = set(starts)
        consumer.assign([TopicPartition(topic, number, offset) for number, offset in starts.items()])
        while unread:
            if (message := consumer.poll(timeout)) is None:
                raise Unavailable(f"Kafka sent nothing of topic {topic} for {timeout:g} s.")
            partition = message.partition() or 0
            if not (error := message.error()):
                yield Message(partition, message.offset() or 0, message.timestamp()[1], message.value())
            elif error.code() == KafkaError._PARTITION_EOF:
                unread.discard(partition)
            else:
                raise SlopestreamError(f"Cannot read topic {topic}: {error.str()}")
