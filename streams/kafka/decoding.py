"""From messages to events. Whatever a message holds, the outcome is events, nothing, or a reason."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Annotated, Any, Literal, NamedTuple, Protocol

import msgspec

from recsys_core.errors import InvalidEvent
from recsys_core.events import Event, Scale, parse_event
from recsys_core.fields import to_seconds
from recsys_core.limits import MAX_EVENT_BYTES, MAX_ID_LENGTH, MAX_RATING
from streams.kafka.mapping import Mapping
from streams.kafka.topics import topic_names
from streams.settings import Settings

MAX_MAPPED_EVENTS = 100_000  # from one message, whose lists multiply

_UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)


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
                    row.timestamp = _time_of(record) if row.timestamp is None else to_seconds(row.timestamp)
                    if row.rating is None:
                        row.rating = row.preference
                    if row.rating is not None or row.type != "rating":
                        row.user_id, row.item_id = str(row.user_id), str(row.item_id)
                        add(row)
                        continue
                except _UNREADABLE:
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
        except _UNREADABLE:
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


def _quick_reader(mappings: Sequence[Mapping], scale: Scale) -> Callable[[bytes], Any] | None:
    """Reads the usual message into a look-alike of its event, at a fraction of pydantic's cost.

    It may refuse a valid message, which then takes the full route, but must never accept an invalid field.
    """
    low, high = scale or (-MAX_RATING, MAX_RATING)
    text = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_LENGTH)]
    number = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
    rating = Annotated[float, msgspec.Meta(ge=max(low, -MAX_RATING), le=min(high, MAX_RATING))]
    kind = mappings[0].type if mappings else "rating"
    fields: dict[str, tuple[Any, ...]] = {  # each with its type, and its default if it has one
        "user_id": (text | number,),
        "item_id": (text | number,),
        "type": (Literal["rating", "interaction", "delete"], kind),
        "rating": (rating, None),
        "preference": (rating, None),
        "timestamp": (float | str | None, None),
    }
    if len(mappings) > 1 or kind in ("item", "forget_user"):
        return None
    theirs = mappings[0].names if mappings else {name: name for name in fields}
    if not {"user_id", "item_id"} <= theirs.keys():
        return None
    # A field that is not mapped keeps its default, under a name that messages do not use.
    names = {name: theirs.get(name, f"slopestream: no {name}") for name in fields}
    listed: list[Any] = [(name, *rest) for name, rest in fields.items()]
    try:
        row = msgspec.defstruct("Row", listed, rename=names, gc=False)
    except ValueError:  # one of their names is used twice, or holds a quote
        return None
    return msgspec.json.Decoder(row).decode
