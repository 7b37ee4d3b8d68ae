"""The dry run: what the first messages of each topic would become. It stores and creates nothing."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from recsys_core.events import Event
from streams.errors import SlopestreamError, Unavailable
from streams.kafka.decoding import decoders
from streams.kafka.security import confluent_options
from streams.kafka.topics import MissingTopic, Topic, Topics
from streams.settings import Settings

TIMEOUT = 10


@dataclass(frozen=True, slots=True)
class Preview:
    """A message with neither events nor an error is skipped."""

    topic: str
    partition: int
    offset: int
    payload: bytes | None
    events: list[Event]
    error: str | None


class _Message(NamedTuple):
    partition: int
    offset: int
    timestamp: int
    value: bytes | None


def dry_run(settings: Settings, n: int = 10) -> Iterator[Preview]:
    """Up to `n` messages of each topic."""
    topics = Topics(settings)
    for name, decoder in decoders(settings).items():
        try:
            topic = topics.describe(name)
        except MissingTopic:
            if name == settings.topic and topics.may_create:
                continue
            raise
        for message in islice(_from_the_start(settings, topic), n):
            events, error = decoder.decode_in_full(message)
            yield Preview(name, message.partition, message.offset, message.value, events, error)


def _from_the_start(settings: Settings, topic: Topic) -> Iterator[_Message]:
    # librdkafka wants a group's name, but with assigned partitions it never joins.
    options = {"group.id": settings.namespace, "enable.auto.commit": False, "enable.partition.eof": True}
    options |= {"isolation.level": "read_committed", "fetch.wait.max.ms": 50}
    with closing(Consumer(confluent_options(settings) | options)) as consumer:
        unread = set(range(topic.partitions))
        consumer.assign([TopicPartition(topic.name, number, OFFSET_BEGINNING) for number in unread])
        while unread:
            if (message := consumer.poll(TIMEOUT)) is None:
                raise Unavailable(f"Kafka sent nothing of topic {topic.name} for {TIMEOUT} s.")
            partition = message.partition() or 0
            if not (error := message.error()):
                yield _Message(partition, message.offset() or 0, message.timestamp()[1], message.value())
            elif error.code() == KafkaError._PARTITION_EOF:
                unread.discard(partition)
            else:
                raise SlopestreamError(f"Cannot read topic {topic.name}: {error.str()}")
