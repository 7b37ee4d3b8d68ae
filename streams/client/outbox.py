"""Gets events ready to send: checked, stamped and cut into requests."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from orjson import Fragment
from pydantic import BaseModel

from recsys_core.errors import InvalidEvent
from recsys_core.events import parse_event
from recsys_core.fields import stamp

# Well below the server's limits, so that one request neither runs into the timeout nor holds up queries.
REQUEST_EVENTS = 5_000
REQUEST_BYTES = 2**20


def prepare(events: Any) -> list[list[Fragment]]:
    """The events' JSON, a list for each request. Raises InvalidEvent before anything is sent."""
    requests: list[list[Fragment]] = []
    size = 0
    for text in _texts(_each(events)):
        if not requests or len(requests[-1]) == REQUEST_EVENTS or size + len(text) > REQUEST_BYTES:
            requests.append([])
            size = 0
        requests[-1].append(Fragment(text))
        size += len(text)
    return requests


def _each(events: Any) -> Iterable[object]:
    if isinstance(events, Mapping | BaseModel):
        return [events]
    if hasattr(events, "columns"):
        from recsys_core.tables import batch_of_table  # loads Arrow, which few callers need

        return batch_of_table(events).events()
    return cast(Iterable[object], events)


def _texts(sources: Iterable[object]) -> Iterator[bytes]:
    for index, source in enumerate(sources):
        try:
            event = parse_event(source)
        except InvalidEvent as error:
            raise InvalidEvent(f"event {index}: {error}") from None
        if event.timestamp is None:
            # With its time fixed now, a repeat of the event can never override a later one.
            event = event.model_copy(update={"timestamp": stamp()})
        yield event.__pydantic_serializer__.to_json(event, exclude_none=True)
