"""Writing events to our own topic: one JSON object a message, keyed by user."""

import time
from collections.abc import Iterator
from contextlib import suppress

import orjson
from confluent_kafka import KafkaError, KafkaException, Message, Producer

from recsys_core.batch import DELETE, FORGET, INTERACTION, RATING_UNIT, SECOND, Batch
from recsys_core.errors import InvalidEvent
from recsys_core.limits import MAX_EVENT_BYTES
from streams.errors import SlopestreamError, Unavailable
from streams.kafka.security import confluent_options
from streams.kafka.topics import Topic, Topics
from streams.settings import Settings
from streams.store import kafka_position

LOOK_EVERY = 1.0  # seconds between checks that the topic is still the same one

_TYPES = {INTERACTION: b'"type":"interaction"', DELETE: b'"type":"delete"'}
_REFUSALS = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.INVALID_RECORD,
)


class Writer:
    """Thread-safe. A `patient` one fills larger batches and outlasts a broker's restart."""

    def __init__(self, settings: Settings, patient: bool) -> None:
        self._topics = Topics(settings, timeout=10 if patient else 3)
        self._patient = patient
        self._options = confluent_options(settings) | {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",  # as Java's, so that a user has one partition whoever writes
            "compression.type": "lz4",
            "linger.ms": 5 if patient else 0,
            "message.timeout.ms": 120_000 if patient else 3000,
            "message.max.bytes": MAX_EVENT_BYTES + 10_000,  # room for the key
            "socket.nagle.disable": True,
        }
        self._open: tuple[Topic, Producer] | None = None
        self._looked = 0.0

    def write(self, batch: Batch) -> str:
        """Returns the position once Kafka has acknowledged every message."""
        topic, producer = self._current()
        delivery = _Delivery()
        try:
            delivery.run(producer, topic.name, messages(batch))
        except KafkaException as failure:
            self._open = None  # some failures leave an idempotent producer unusable
            error = failure.args[0]
            kind = SlopestreamError if error.code() in _REFUSALS else Unavailable
            raise kind(
                f"Kafka acknowledged {delivery.acknowledged:,} of {len(batch):,} events for topic "
                f"{topic.name}: {error.str()}. It is safe to send them all again."
            ) from None
        return kafka_position({topic.key(number): last + 1 for number, last in delivery.last.items()})

    def close(self) -> None:
        self._open = None

    def _current(self) -> tuple[Topic, Producer]:
        current = self._open
        if current and time.monotonic() - self._looked < LOOK_EVERY:
            return current
        try:
            topic = self._topics.own()
        except Unavailable:
            if current and self._patient:
                return current
            raise
        if not current or current[0] != topic:
            current = (topic, Producer(self._options))
            with suppress(KafkaException):
                current[1].list_topics(topic.name, timeout=1)  # else it first looks a second from now
        self._open, self._looked = current, time.monotonic()
        return current


class _Delivery:
    """The fate of one call's messages. Any thread that polls the producer may report it."""

    def __init__(self) -> None:
        self.acknowledged = 0
        self.last: dict[int, int] = {}  # offset by partition
        self._error: KafkaError | None = None

    def run(self, producer: Producer, topic: str, keyed: Iterator[tuple[str, bytes]]) -> None:
        produce, report, sent = producer.produce, self._report, 0
        for key, value in keyed:
            while True:
                try:
                    produce(topic, value, key, on_delivery=report)
                    break
                except BufferError:
                    self._poll(producer)
            sent += 1
        while self.acknowledged < sent:
            self._poll(producer)

    def _poll(self, producer: Producer) -> None:
        producer.poll(0.005)  # short, because another thread may have served our last report
        if self._error:
            raise KafkaException(self._error)

    def _report(self, error: KafkaError | None, message: Message) -> None:
        if error:
            self._error = error
            return
        partition, offset = message.partition() or 0, message.offset() or 0
        if offset > self.last.get(partition, -1):
            self.last[partition] = offset
        self.acknowledged += 1


def messages(batch: Batch) -> Iterator[tuple[str, bytes]]:
    """Each event's key and JSON. Catalogue entries come first, keyed by item."""
    entries = [(item.item_id, item.model_dump_json(exclude_none=True).encode()) for item in batch.catalog]
    if any(len(entry) > MAX_EVENT_BYTES for _, entry in entries):
        raise InvalidEvent(f"a catalogue entry is larger than {MAX_EVENT_BYTES:,} bytes")
    yield from entries

    # Each distinct id and value is encoded once, and a row only joins the pieces.
    users = [b'{"user_id":%b,' % orjson.dumps(user_id) for user_id in batch.users]
    items = [b'"item_id":%b,' % orjson.dumps(item_id) for item_id in batch.items] + [b""]
    values = batch.value.tolist()
    kinds = {value: _TYPES.get(value) or b'"rating":%a' % (value / RATING_UNIT) for value in set(values)}
    kinds[FORGET] = b'"type":"forget_user"'
    times = orjson.dumps((batch.time / SECOND).tolist())[1:-1].split(b",")
    for user, item, value, moment in zip(
        batch.user.tolist(), batch.item.tolist(), values, times, strict=False
    ):
        yield batch.users[user], b'%b%b%b,"timestamp":%b}' % (users[user], items[item], kinds[value], moment)
