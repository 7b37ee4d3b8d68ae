"""Reads with librdkafka what aiokafka cannot parse.

Brokers accept records that aiokafka fails on, such as one whose header has a name that is not UTF-8.
Left alone, it would fail at that record after every restart.
"""

from collections.abc import Iterator
from typing import Any

from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.errors import KafkaError

from streams.errors import SlopestreamError
from streams.kafka.reader import read
from streams.settings import Settings

# The group's heartbeats wait meanwhile, so each rescue is short.
TIMEOUT = 3
MOST_MESSAGES, MOST_BYTES = 10_000, 8 * 2**20


def rescue_unparsed_records(settings: Settings) -> None:
    """Holds for every aiokafka consumer of this process."""
    unpack = PartitionRecords._unpack_records

    def unpack_or_rescue(records: Any) -> Iterator[Any]:
        try:
            yield from unpack(records)
        except Exception:  # each codec has errors of its own
            for message in _read_on(settings, *records._tp, records.next_fetch_offset):
                records.next_fetch_offset = message.offset + 1
                yield message

    PartitionRecords._unpack_records = unpack_or_rescue


def _read_on(settings: Settings, topic: str, partition: int, offset: int) -> list[Any]:
    messages, size = [], 0
    try:
        for message in read(settings, topic, {partition: offset}, TIMEOUT):
            messages.append(message)
            size += len(message.value or b"")
            if len(messages) == MOST_MESSAGES or size >= MOST_BYTES:
                break
    except SlopestreamError as error:
        if not messages:  # Ingest says so and tries again: a damaged batch may be sound on another replica.
            raise KafkaError(f"{topic}:{partition} is unreadable at offset {offset}: {error}") from None
    return messages
