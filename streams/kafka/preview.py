"""The dry run: what the first messages of each topic would become. It stores and creates nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from confluent_kafka import OFFSET_BEGINNING

from recsys_core.events import Event
from streams.kafka.decoding import decoders
from streams.kafka.reader import read
from streams.kafka.topics import MissingTopic, Topics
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
        starts = dict.fromkeys(range(topic.partitions), OFFSET_BEGINNING)
        for message in islice(read(settings, name, starts, TIMEOUT), n):
            events, error = decoder.decode_in_full(message)
            yield Preview(name, message.partition, message.offset, message.value, events, error)
