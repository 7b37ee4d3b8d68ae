"""Ingest's Redis side: where to read from, and storing what was read together with its offsets."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Collection

from recsys_core.batch import Batch
from recsys_core.events import Event
from streams.errors import SlopestreamError, Unavailable
from streams.kafka.decoding import Decoder, Rejected
from streams.kafka.topics import Topic, Topics
from streams.kafka.turns import Cursor, Fetched
from streams.store import DeadLetter, OffsetMismatch, Span, Store
from streams.store.dead_letters import MAX_TEXT
from streams.store.positions import Offsets

logger = logging.getLogger(__name__)

LOOK_EVERY = 1.0  # seconds between looks at Redis's offsets, which a restore or failover can set back
RETRY_AFTER = 0.2
WARN_EVERY = 10.0


class RedisSink:
    """The monitor's thread reads the public attributes, and sets `topics` and `redis_id`."""

    def __init__(self, store: Store, decoders: dict[str, Decoder], topics: dict[str, Topic]) -> None:
        self._store = store
        self._decoders = decoders
        self._kafka = Topics(store.settings, timeout=3)
        self.topics = topics
        self.redis_id = b""
        self.partitions: Collection[tuple[str, int]] | None = None  # None while not in the group
        self.offsets: Offsets = {}  # as Redis holds them
        self.went_back: deque[tuple[str, int]] = deque()  # for the monitor to take
        self.waiting: str | None = None  # why Redis takes nothing now
        self.turned_at = self.stored_at = time.monotonic()
        self.events = self.dead_letters = 0
        self._looked_at = self._warned_at = -WARN_EVERY

    def assign(self, partitions: Collection[tuple[str, int]] | None) -> None:
        self.partitions = partitions
        self._looked_at = -LOOK_EVERY
        if partitions is not None:
            names = ", ".join(f"{topic}:{number}" for topic, number in sorted(partitions))
            logger.info("Reading %s.", names or "nothing: other ingest processes have every partition")

    def cursors(self) -> list[Cursor]:
        self.turned_at = time.monotonic()
        if self.turned_at - self._looked_at >= LOOK_EVERY:
            self._looked_at = self.turned_at
            self._look_at_offsets()
        if self.waiting:
            return []
        topics = self.topics
        return [
            Cursor(name, number, key := topics[name].key(number), self.offsets.get(key, 0))
            for name, number in self.partitions or ()
            if name in topics
        ]

    async def take(self, fetched: list[Fetched]) -> None:
        if not all(self._is_real_gap(part) for part in fetched if part.out_of_range):
            await asyncio.sleep(RETRY_AFTER)
            return
        events: list[Event] = []
        spans, dead = [], []
        for part in fetched:
            topic, _, key, offset = part.cursor
            dead += [_letter(part, each) for each in self._decoders[topic].decode(part.records, events)]
            spans.append(Span(key, offset if offset or key in self.offsets else None, part.next))
        batch = Batch.of(events)
        while True:
            try:
                for part in fetched:
                    if part.out_of_range:
                        self._report_gap(part)  # first, so that a crash cannot hide it
                self._store.append(batch, spans, dead, timeout=0)
                break
            except OffsetMismatch:
                self._looked_at = -LOOK_EVERY
                return
            except Unavailable as error:
                self.waiting = str(error)
                await asyncio.sleep(RETRY_AFTER)
        self.offsets = self.offsets | {span.partition: span.next for span in spans}
        self.waiting, self.stored_at = None, time.monotonic()
        self.events += len(batch)
        self.dead_letters += len(dead)
        if dead and self.stored_at - self._warned_at >= WARN_EVERY:
            self._warned_at, last = self.stored_at, dead[-1]
            logger.warning(
                "Dead letter at %s:%d, offset %d: %s (%d so far; `slopestream status` shows them).",
                *(last.topic, last.partition, last.offset, last.reason, self.dead_letters),
            )

    def _look_at_offsets(self) -> None:
        try:
            stored = self._store.offsets()
        except Unavailable as error:
            self.waiting = str(error)
            return
        if lost := [key for key, offset in self.offsets.items() if stored.get(key, 0) < offset]:
            logger.warning("Redis's offsets went back. What it lost is read from Kafka again.")
            self.went_back.extend((key, stored.get(key, 0)) for key in lost)
        self.offsets, self.waiting = stored, None

    def _is_real_gap(self, part: Fetched) -> bool:
        """It is none if the topic was recreated a moment ago, which the monitor is about to find."""
        topic, number, key, offset = part.cursor
        try:
            return part.next != offset and self._kafka.describe(topic).key(number) == key
        except SlopestreamError:
            return False

    def _report_gap(self, part: Fetched) -> None:
        topic, number, _, offset = part.cursor
        if part.next < offset:
            message = (
                f"Kafka has lost messages: {topic}:{number} now ends before offset {offset}, which was read. "
                "It is read again from its start."
            )
        elif offset or part.read_before or topic == self._store.settings.topic:
            message = (
                f"Events are lost: Redis lacks offsets {offset} to {part.next - 1} of {topic}:{number}, and "
                "Kafka no longer has them. Restore a backup or publish them again, and raise the retention."
            )
        else:
            return  # a source that is older than its retention, read for the first time
        self._store.alert(f"kafka_gap {topic}:{number}", message)
        logger.error(message)


def _letter(part: Fetched, rejected: Rejected) -> DeadLetter:
    payload = (rejected.record.value or b"")[: 4 * MAX_TEXT].decode(errors="backslashreplace")
    return DeadLetter(
        part.cursor.topic, part.cursor.partition, rejected.record.offset, payload, rejected.reason
    )
