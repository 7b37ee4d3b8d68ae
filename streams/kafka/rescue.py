"""Reads with librdkafka what aiokafka cannot parse.

Brokers accept records that aiokafka fails on, such as one whose header has a name that is not UTF-8.
Left alone, it would fail at that record after every restart.
"""

import logging
import time
from collections.abc import Iterator
from typing import Any

from aiokafka.consumer.fetcher import PartitionRecords

from streams.errors import SlopestreamError
from streams.kafka.reader import Message, read
from streams.settings import Settings

logger = logging.getLogger(__name__)

# The group's heartbeats wait meanwhile, so each rescue is short.
TIMEOUT = 3
MOST_MESSAGES, MOST_BYTES = 10_000, 8 * 2**20
RETRY_AFTER = 5.0  # seconds, when librdkafka could read nothing either


def rescue_unparsed_records(settings: Settings) -> None:
    """Holds for every aiokafka consumer of this process."""
    unpack = PartitionRecords._unpack_records
    resting: dict[Any, float] = {}  # until when, by partition

    def unpack_or_rescue(records: Any) -> Iterator[Any]:
        try:
            yield from unpack(records)
        except Exception:  # each codec has errors of its own
            place = records._tp
            if time.monotonic() < resting.get(place, 0):
                time.sleep(0.01)  # aiokafka fetches the same batch again at once
                return
            messages = _read_on(settings, place.topic, place.partition, records.next_fetch_offset)
            if not messages:
                resting[place] = time.monotonic() + RETRY_AFTER
            for message in messages:
                records.next_fetch_offset = message.offset + 1
                yield message

    PartitionRecords._unpack_records = unpack_or_rescue


def _read_on(settings: Settings, topic: str, partition: int, offset: int) -> list[Message]:
    messages, size = [], 0
    try:
        for message in read(settings, topic, {partition: offset}, TIMEOUT):
            messages.append(message)
            size += len(message.value or b"")
            if len(messages) == MOST_MESSAGES or size >= MOST_BYTES:
                break
    except SlopestreamError as error:
        # Raising would cost the other partitions their turn. Nor is it skipped: a replica may be sound.
        logger.error("%s:%d is unreadable at offset %d. %s", topic, partition, offset, error)
    return messages
