"""The rules for ids, ratings and times, shared by events and queries."""

import threading
import time
from datetime import UTC, date, datetime
from numbers import Integral, Real
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, GetPydanticSchema, WithJsonSchema
from pydantic_core import core_schema

from recsys_core.limits import MAX_ID_LENGTH, MAX_RATING, MAX_SECONDS_AHEAD

MILLISECONDS_FROM = 1e11  # as seconds this is the year 5138, as milliseconds 1973


def _integer_as_text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise ValueError
    return str(value)


# The first two branches stay inside pydantic's compiled core; the last takes NumPy's integers.
_text = core_schema.str_schema(min_length=1, max_length=MAX_ID_LENGTH, strict=True)
_digits = core_schema.str_schema(max_length=MAX_ID_LENGTH, coerce_numbers_to_str=True)
_id = core_schema.union_schema(
    [
        _text,
        core_schema.chain_schema([core_schema.int_schema(strict=True), _digits]),
        core_schema.no_info_before_validator_function(_integer_as_text, _text),
    ],
    mode="left_to_right",
    custom_error_type="id",
    custom_error_message=f"must be text of 1 to {MAX_ID_LENGTH} characters, or an integer",
    serialization=core_schema.simple_ser_schema("str"),
)
Id = Annotated[
    str,
    GetPydanticSchema(lambda _type, _handler: _id),
    WithJsonSchema({"type": ["string", "integer"], "minLength": 1, "maxLength": MAX_ID_LENGTH}),
]


def _refuse_booleans(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("must be a number, not true or false")
    return value


RatingValue = Annotated[
    float, Field(ge=-MAX_RATING, le=MAX_RATING, allow_inf_nan=False), BeforeValidator(_refuse_booleans)
]


def _read_time(value: Any) -> float:
    if isinstance(value, str):
        try:
            return float(value)
        except ValueError:
            value = datetime.fromisoformat(value)
    if isinstance(value, Real) and not isinstance(value, bool):
        return float(value)
    if not isinstance(value, date):
        raise ValueError
    moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def to_seconds(value: Any) -> float | None:
    """Epoch seconds from epoch seconds, epoch milliseconds or ISO 8601 (UTC unless it says otherwise)."""
    if value is None:
        return None
    try:
        seconds = float(value) if type(value) in (int, float) else _read_time(value)
    except (ValueError, OverflowError):
        raise ValueError("must be epoch seconds, epoch milliseconds or ISO 8601") from None
    if seconds >= MILLISECONDS_FROM:
        seconds /= 1000
    if not seconds >= 0:
        raise ValueError("must be a time in or after 1970")
    if seconds > time.time() + MAX_SECONDS_AHEAD:
        raise ValueError("is more than a day in the future")
    return seconds


Timestamp = Annotated[float | None, BeforeValidator(to_seconds, json_schema_input_type=float | str | None)]

_stamp_lock = threading.Lock()
_next_stamp = 0


def stamp(count: int = 1) -> float:
    """The time in epoch seconds, after all earlier stamps of this process. It takes `count` microseconds."""
    global _next_stamp
    with _stamp_lock:
        first = max(_next_stamp, time.time_ns() // 1000)
        _next_stamp = first + count
        return first / 1e6
