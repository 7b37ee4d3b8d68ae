"""From messages to events. Whatever a message holds, the outcome is events, nothing, or a reason."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

import msgspec

from recsys_core.errors import InvalidEvent
from recsys_core.events import Event, Scale, parse_event
from recsys_core.fields import to_seconds
from recsys_core.limits import MAX_EVENT_BYTES
from streams.kafka.mapping import Mapping
from streams.kafka.topics import topic_names
from streams.quick import FIELDS, UNREADABLE, Reader, quick_reader
from streams.settings import Settings

MAX_MAPPED_EVENTS = 100_000  # from one message, whose lists multiply


class Record(Protocol):
    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int | None: ...  # milliseconds
    @property
    def value(self) -> bytes | None: ...


class Rejected(NamedTuple):
    record: Record
    reason: str


class Decoder:
    """Decodes one topic's messages: in our own format, or through each of the topic's mappings."""

    def __init__(self, mappings: Sequence[Mapping], scale: Scale) -> None:
        self._scale = scale
        self._mappings = mappings
        self._quick = _quick_reader(mappings, scale)

    def decode(self, records: Iterable[Record], events: list[Event]) -> list[Rejected]:
        """Adds the records' events to `events`, in order and fit for `Batch.of`. Returns what was wrong."""
        rejected: list[Rejected] = []
        quick, add = self._quick, events.append
        for record in records:
            value = record.value
            if quick and value and len(value) <= MAX_EVENT_BYTES:
                try:
                    row = quick(value)
                    if row.timestamp is None:
                        row.timestamp = _time_of(record)
                    add(row)
                    continue
                except UNREADABLE:
                    pass
            found, reason = self.decode_in_full(record)
            events += found
            if reason:
                rejected.append(Rejected(record, reason))
        return rejected

    def decode_in_full(self, record: Record) -> tuple[list[Event], str | None]:
        """By the rules themselves. One bad event of a message does not take the others with it."""
        try:
            candidates = self._candidates(record.value)
        except InvalidEvent as error:
            return [], str(error)
        except RecursionError:  # from Python 3.12, JSON may nest deeper than functions can
            return [], "the message is nested too deeply"
        events, reason = [], None
        for candidate in candidates:
            try:
                event = parse_event(candidate, self._scale)
                if event.timestamp is None:
                    event.timestamp = _time_of(record)
                events.append(event)
            except InvalidEvent as error:
                reason = reason or str(error)
        return events, reason

    def _candidates(self, value: bytes | None) -> Sequence[object]:
        if not value:
            raise InvalidEvent("the message is empty")
        if len(value) > MAX_EVENT_BYTES:
            raise InvalidEvent(f"the message is larger than {MAX_EVENT_BYTES:,} bytes")
        if not self._mappings:
            return [value]
        try:
            message = msgspec.json.decode(value)  # unlike orjson, it keeps a long integer id exact
        except UNREADABLE:
            raise InvalidEvent("the message is not valid JSON") from None
        mapped = (candidate for mapping in self._mappings for candidate in mapping.apply(message))
        candidates = list(islice(mapped, MAX_MAPPED_EVENTS + 1))
        if len(candidates) > MAX_MAPPED_EVENTS:
            raise InvalidEvent(f"the message gives more than {MAX_MAPPED_EVENTS:,} events")
        return candidates


def decoders(settings: Settings) -> dict[str, Decoder]:
    """A decoder for each topic, by name."""
    return {
        name: Decoder([Mapping(each) for each in settings.sources if each.topic == name], settings.scale)
        for name in topic_names(settings)
    }


def _time_of(record: Record) -> float | None:
    milliseconds = record.timestamp
    if milliseconds is None or milliseconds < 0:
        return None
    try:
        return to_seconds(milliseconds / 1000)
    except ValueError as error:
        raise InvalidEvent(f"timestamp: the Kafka record's time {error}") from None


def _quick_reader(mappings: Sequence[Mapping], scale: Scale) -> Reader | None:
    if not mappings:
        return quick_reader({name: name for name in FIELDS}, "rating", scale)
    return quick_reader(mappings[0].names, mappings[0].type, scale) if len(mappings) == 1 else None
