"""JSON Lines: one event of any type a line, with our field names or other usual ones."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic_core import from_json

from recsys_core.batch import UNDATED, Batch
from recsys_core.errors import InvalidEvent
from recsys_core.events import Event, Scale, parse_event
from streams.files import columns
from streams.files.catalog import LABEL_FIELDS, Entries, label_separator, split_labels
from streams.files.cells import refuse_counts
from streams.files.options import FileOptions
from streams.files.rows import Rows, Sieve, Tally
from streams.files.times import Times
from streams.files.where import Where
from streams.quick import FIELDS, UNREADABLE, Reader, quick_reader

Record = dict[str, Any]


class JsonLines:
    def __init__(self, catalog: bool, options: FileOptions, scale: Scale, tally: Tally) -> None:
        self._catalog, self._options, self._scale, self._tally = catalog, options, scale, tally
        self._entries = Entries()
        self._renames = functools.lru_cache(1024)(self._find_renames)
        self._readers = functools.lru_cache(16)(self._find_reader)
        self.mapping: dict[str, str] = {}  # the name under which each field was first found

    def batches(self, blocks: Iterable[str]) -> Iterator[Batch]:
        start = 1
        for block in blocks:
            texts = block[:-1].split("\n")
            if start > 1 and (events := self._alike(texts)):
                start += len(texts)
                yield Batch.of(events)
                continue
            records = dict(self._records(texts, start))
            if self._options.where and records:
                records = self._matching(records)
            if start == 1 and not (self._catalog or self._options.implicit or self._scale):
                ratings = [self._fields(record).get("rating") for record in records.values()]
                refuse_counts(np.array([r for r in ratings if type(r) in (int, float)], float), "the rating")
            start += len(texts)
            yield Batch.of(self._events(records))

    def _alike(self, texts: list[str]) -> list[Event]:
        """The events of lines that are all valid and have the same keys, by the quick route. Else none."""
        if self._catalog or self._options.where:
            return []
        try:
            first = from_json(texts[0])
            read = self._readers(tuple(first)) if type(first) is dict else None
            rows = [*map(read, texts)] if read else []
        except UNREADABLE:
            return []
        for row in rows:
            if row.timestamp is None:
                row.timestamp = UNDATED
            if self._options.implicit and row.type == "rating":
                row.type = "interaction"
        return rows

    def _find_reader(self, keys: tuple[str, ...]) -> Reader | None:
        if len(set(map(columns.simplified, keys))) < len(keys):  # then their order matters
            return None
        renames = self._renames(keys, False)
        names = {field: field for field in FIELDS if field in keys} | renames
        if "rating" in names:  # it wins, and may be the very same key
            names.pop("preference", None)
        return quick_reader(names, "interaction" if self._options.implicit else "rating", self._scale, keys)

    def _records(self, texts: list[str], start: int) -> Iterator[tuple[int, Record]]:
        for line, text in enumerate(texts, start):
            try:
                record = from_json(text)  # unlike orjson, it keeps every digit of a long integer id
            except ValueError:
                record = None
            if type(record) is dict:
                yield line, record
            elif text.strip():
                self._tally.reject([line], "it is not one whole JSON object", text)

    def _matching(self, records: dict[int, Record]) -> dict[int, Record]:
        names = list(dict.fromkeys(name for record in records.values() for name in record))

        def column(at: int) -> pa.Array:
            values = (record.get(names[at]) for record in records.values())
            return pa.array([None if value is None else str(value) for value in values], pa.string())

        rows = Rows(np.array(list(records)), column)
        sieve = Sieve(rows.lines, self._tally)
        roles = columns.recognise(names, columns.CATALOG if self._catalog else columns.RATINGS, self._options)
        kept = Where(names, roles, self._options, Times(self._options)).keep(rows, sieve)
        return {line: records[line] for line in kept.lines.tolist()}

    def _events(self, records: dict[int, Record]) -> Iterator[Event]:
        for line, record in records.items():
            try:
                event = parse_event(self._fields(record), self._scale)
                # A line that names its type is an event, which replaces the fields that it has.
                if event.type == "item" and record.get("type") != "item":
                    self._entries.add(event)
                    continue
            except InvalidEvent as error:
                self._tally.reject([line], str(error))
                continue
            if event.timestamp is None and event.type != "item":
                event.timestamp = UNDATED
            yield event
        yield from self._entries.take()

    def _fields(self, record: Record) -> Record:
        is_item = self._catalog or record.get("type") == "item"
        if renames := self._renames(tuple(record), is_item):
            record = record | {field: record[name] for field, name in renames.items()}
        if is_item:
            labels = {field: text for field in LABEL_FIELDS if isinstance(text := record.get(field), str)}
            mark = self._options.label_separator
            split = {
                field: split_labels(text, mark or label_separator(text)) for field, text in labels.items()
            }
            return record | split | {"type": "item"}
        if self._options.implicit and record.get("type", "rating") == "rating":
            return record | {"type": "interaction"}
        return record

    def _find_renames(self, keys: tuple[str, ...], is_item: bool) -> dict[str, str]:
        roles = columns.recognise(list(keys), columns.CATALOG if is_item else columns.RATINGS, self._options)
        found = {columns.FIELDS.get(role, role): keys[at] for role, at in roles.items() if role != "clock"}
        self.mapping = found | self.mapping
        return {field: name for field, name in found.items() if field != name}
