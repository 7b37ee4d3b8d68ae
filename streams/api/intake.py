"""Takes events from a request: the valid ones are stored, and each of the others gets its reason."""

from collections.abc import Iterable
from typing import Any

from recsys_core.batch import Batch
from recsys_core.errors import InvalidEvent
from recsys_core.events import Scale, parse_event
from recsys_core.fields import stamp
from streams.api.forgetting import cover_future_events
from streams.api.wire import MAX_EVENTS, Problem, Receipt, Refusal, Rejection, parse
from streams.publisher import Publisher
from streams.worker import Worker

# Unchecked events, each with the index by which the caller knows it.
Numbered = Iterable[tuple[int, object]]


def events_in_params(params: dict[str, Any]) -> Numbered:
    if params.keys() != {"events"} or not isinstance(params["events"], list):
        raise Refusal(Problem.PARAMS, "events: must be an array of events, and the only parameter")
    numbered = _numbered(params["events"])
    # Writes are stored side by side. Stamped now, those pushed one after another still count in that order.
    for event in params["events"]:
        if isinstance(event, dict) and event.get("timestamp") is None:
            event["timestamp"] = stamp()
    return numbered


def events_in_body(body: bytes) -> Numbered:
    """The events of a JSON object, a JSON array or JSON Lines."""
    try:
        value = parse(body)
    except Refusal:
        # Some lines of a broken array would pass for events.
        if body.lstrip()[:1] in (b"[", b""):
            raise
        lines = body.rstrip().split(b"\n", MAX_EVENTS)
        return [(index, line) for index, line in _numbered(lines) if line.strip()]
    return _numbered(value if isinstance(value, list) else [value])


def _numbered(events: list[Any]) -> Iterable[tuple[int, Any]]:
    if len(events) > MAX_EVENTS:
        raise Refusal(Problem.TOO_LARGE, f"The request holds more than {MAX_EVENTS:,} events. Split it.")
    return enumerate(events)


def publish(sources: Numbered, publisher: Publisher, worker: Worker, scale: Scale) -> Receipt:
    events, errors = [], []
    for index, source in sources:
        try:
            events.append(parse_event(source, scale))
        except InvalidEvent as error:
            errors.append(Rejection(index, str(error)))
    for event in events:
        if event.type == "forget_user":
            cover_future_events(event, worker)
    position = publisher.publish(Batch.of(events)) if events else None
    return Receipt(len(events), len(errors), errors, position)
