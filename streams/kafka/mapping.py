"""A source's mapping: from someone else's message to would-be events in our format."""

from collections.abc import Iterator
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, ParseError
from jmespath.functions import Functions

from recsys_core.errors import InvalidEvent
from streams.errors import SlopestreamError
from streams.settings import Source

FIELDS = ("type", "user_id", "item_id", "rating", "timestamp", "title", "categories", "tags", "hidden")


class Mapping:
    """Refuses, when it is made, a source that could map no message."""

    def __init__(self, source: Source) -> None:
        self.type = source.type
        if unknown := sorted(source.fields.keys() - FIELDS):
            raise SlopestreamError(
                f"Source {source.topic}: fields has {unknown[0]!r}. Put our name on the left and the "
                f"message's on the right; ours are {', '.join(FIELDS)}."
            )
        if source.fields and source.expression is not None:
            raise SlopestreamError(f"Source {source.topic}: give fields or an expression, not both.")
        self._expression = None if source.expression is None else _compile(source.topic, source.expression)
        # The message's name for each of our fields. Its own `type` means something else unless it is mapped.
        unmapped = {name: name for name in FIELDS if name != "type" and name not in source.fields.values()}
        self.names = {} if self._expression else unmapped | source.fields

    def apply(self, message: Any) -> Iterator[dict[str, Any]]:
        if self._expression:
            found = self._search(message)
        elif isinstance(message, dict):
            found = [{ours: message.get(theirs) for ours, theirs in self.names.items()}]
        else:
            raise InvalidEvent("the message is not a JSON object")
        return (event for fields in found for event in _spread({"type": self.type}, fields))

    def _search(self, message: Any) -> list[Any]:
        assert self._expression
        try:
            found = self._expression.search(message)
        except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
            # The error's own text quotes the message.
            step = f"{name}()" if (name := getattr(error, "function_name", None)) else "it"
            raise InvalidEvent(f"expression: {step} met a value of the wrong type") from None
        # `condition && {...}` gives false for a message that is to be skipped.
        return [fields for fields in (found if isinstance(found, list) else [found]) if fields]


def _spread(shared: dict[str, Any], fields: Any) -> Iterator[dict[str, Any]]:
    """One event for each entry of `each`, or of a list in `item_id`.

    JMESPath cannot reach an order's customer from inside its list of products, so that is done here.
    """
    if not isinstance(fields, dict):
        raise InvalidEvent("expression: must give an object, a list of objects, or nothing")
    event = shared | {name: value for name, value in fields.items() if value is not None}
    each = event.pop("each", None)
    if isinstance(each, list):
        for inner in each:
            yield from _spread(event, inner)
    elif isinstance(event.get("item_id"), list):
        yield from (event | {"item_id": item_id} for item_id in event["item_id"])
    else:
        yield event


def _compile(topic: str, text: str) -> Any:
    try:
        expression = jmespath.compile(text)
    except JMESPathError as error:
        place = f" at character {error.lex_position + 1}" if isinstance(error, ParseError) else ""
        raise SlopestreamError(f"Source {topic}: the expression is not valid JMESPath{place}.") from None
    # JMESPath looks a function up only when it is called, which would reject every message.
    nodes = [expression.parsed]
    for node in nodes:
        if node["type"] == "function_expression" and node["value"] not in Functions.FUNCTION_TABLE:
            raise SlopestreamError(f"Source {topic}: JMESPath has no function {node['value']}().")
        nodes.extend(child for child in node["children"] if isinstance(child, dict))
    return expression
