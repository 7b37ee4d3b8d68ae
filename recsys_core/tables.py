"""Events from a pandas, Polars or Arrow table, a column at a time."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from recsys_core.arrays import Array
from recsys_core.batch import CODES, FORGET, RATING_UNIT, SECOND, UNDATED, Batch
from recsys_core.errors import InvalidEvent
from recsys_core.events import Item, Scale, parse_event
from recsys_core.fields import MILLISECONDS_FROM, Id, RatingValue, stamp, to_seconds
from recsys_core.limits import MAX_SECONDS_AHEAD

_id = TypeAdapter[str](Id).validator.validate_python
_rating = TypeAdapter[float](RatingValue).validator.validate_python
_RATING, _UNKNOWN = 0, -1
_TYPES = {"rating": _RATING, **CODES}


def is_table(source: object) -> bool:
    return hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns")


def batch_of_table(table: Any, scale: Scale = None) -> Batch:
    """The rows as a batch, or InvalidEvent for the first bad one. Columns are named like event fields."""
    batch, problems = read_table(table, scale, most_problems=1)
    for row, reason in problems:
        raise InvalidEvent(f"row {row}: {reason}")
    return batch


def read_table(
    table: Any, scale: Scale = None, undated: bool = False, most_problems: int | None = None
) -> tuple[Batch, list[tuple[int, str]]]:
    """A batch of the good rows, and the position and reason of the bad ones.

    Rows without a time get the arrival time or, if `undated`, count as history.
    """
    try:
        table = _with_plain_columns(pa.table(table))
    except (pa.ArrowException, TypeError) as error:
        raise InvalidEvent(f"each column of a table must hold one type: {error}") from None
    users, user = _distinct(table, "user_id", _id)
    items, item = _distinct(table, "item_id", _id)
    kind = _mapped(table, "type", _TYPES.__getitem__, missing=_RATING, bad=_UNKNOWN)
    name = "rating" if "rating" in table.column_names else "preference"
    rating = _mapped(table, name, _rating, missing=np.nan, bad=np.nan)
    seconds = _seconds(table)

    low, high = scale or (-np.inf, np.inf)
    good = (kind > _RATING) | ((kind == _RATING) & (rating >= low) & (rating <= high))
    good &= (user >= 0) & ((item >= 0) | (kind == FORGET)) & ~(seconds < 0)
    value = np.where(kind == _RATING, np.rint(np.nan_to_num(rating) * RATING_UNIT), kind).astype(np.int32)
    item[kind == FORGET] = -1
    timeless = np.isnan(seconds)
    micros = np.rint(np.nan_to_num(seconds) * SECOND).astype(np.int64)
    count = int(timeless.sum())
    micros[timeless] = UNDATED if undated else round(stamp(count) * SECOND) + np.arange(count)

    catalog, problems = _other_rows(table, (~good).nonzero()[0], scale, undated, most_problems)
    batch = Batch(users, items, user, item, value, micros, catalog)
    return batch if good.all() and FORGET not in kind else batch.take(good, catalog=True), problems


def _other_rows(
    table: pa.Table, rows: Array, scale: Scale, undated: bool, most_problems: int | None
) -> tuple[list[Item], list[tuple[int, str]]]:
    """What the columns did not pass is a catalogue entry, or gets its reason from the event's own rules."""
    catalog: list[Item] = []
    problems = []
    for start in range(0, len(rows), 10_000):
        part = rows[start : start + 10_000]
        for row, taken in zip(part.tolist(), table.take(part).to_pylist(), strict=True):
            # NaN, which differs from itself, is how pandas and NumPy leave a cell empty.
            cells = {name: cell for name, cell in taken.items() if cell is not None and cell == cell}
            try:
                event = parse_event({"timestamp": UNDATED if undated else stamp()} | cells, scale)
            except InvalidEvent as error:
                problems.append((row, str(error)))
                if len(problems) == most_problems:
                    return catalog, problems
            else:
                assert event.type == "item"
                catalog.append(event)
    return catalog, problems


def _with_plain_columns(table: pa.Table) -> pa.Table:
    """No categoricals, string views or float ids: pandas makes integers floats when one is missing."""
    for index, field in enumerate(table.schema):
        column = table.column(index)
        if pa.types.is_dictionary(field.type):
            column = column.cast(pa.dictionary(pa.int32(), _plain(field.type.value_type)))
            column = column.cast(column.type.value_type)
        column = column.cast(_plain(column.type))
        if field.name in ("user_id", "item_id") and pa.types.is_floating(column.type):
            column = column.cast(pa.int64())
        table = table.set_column(index, field.name, column)
    return table


def _plain(kind: pa.DataType) -> pa.DataType:
    return pa.large_string() if pa.types.is_string_view(kind) else kind


def _distinct(table: pa.Table, name: str, rule: Callable[[Any], Any]) -> tuple[list[Any], Array]:
    """A column's distinct values that pass a rule, and each row's index in them: -1 if missing, -2 if bad."""
    if name not in table.column_names or table[name].null_count == len(table):
        return [], np.full(len(table), -1, np.int32)
    if pa.types.is_nested(table[name].type):
        raise InvalidEvent(f"{name}: must hold single values, not {table[name].type}")
    encoded = pc.dictionary_encode(table[name].combine_chunks())
    values, positions = [], []
    for cell in encoded.dictionary.to_pylist():
        try:
            values.append(rule(cell))
            positions.append(len(values) - 1)
        except (ValueError, KeyError):
            positions.append(-2)
    return values, np.array([*positions, -1], np.int32)[encoded.indices.fill_null(-1).to_numpy()]


def _mapped(table: pa.Table, name: str, rule: Callable[[Any], Any], missing: float, bad: float) -> Array:
    values, index = _distinct(table, name, rule)
    column: Array = np.array([*values, bad, missing])[index]
    return column


def _seconds(table: pa.Table) -> Array:
    """Each row's epoch seconds: NaN if it has none, negative if they are invalid."""
    kind = table["timestamp"].type if "timestamp" in table.column_names else pa.null()
    if pa.types.is_timestamp(kind):
        ticks = table["timestamp"].cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy()
        seconds = ticks / {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind):
        seconds = table["timestamp"].cast(pa.float64(), safe=False).fill_null(np.nan).to_numpy()
        seconds = np.where(seconds >= MILLISECONDS_FROM, seconds / 1000, seconds)
    else:
        return _mapped(table, "timestamp", to_seconds, missing=np.nan, bad=-1)
    return np.where((seconds < 0) | (seconds > time.time() + MAX_SECONDS_AHEAD), -1, seconds)
