"""Rows of a catalogue, turned into item events."""

import ast
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, cast

import numpy as np

from recsys_core.batch import Batch
from recsys_core.errors import InvalidEvent
from recsys_core.events import Item, item_fields, parse_event, trusted_item
from recsys_core.limits import MAX_LABELS
from streams.files.cells import Ids, present
from streams.files.options import FileOptions
from streams.files.rows import Rows, Sieve
from streams.files.table import LIST_MARK, Table

LABEL_FIELDS = ("categories", "tags")
_NO_LABEL = ("", "(no genres listed)")
_TOTALS = ("total", "totals", "grand total", "sum")


class Entries:
    """Joins the rows of one item, as in a table with a row for each tag.

    Their categories and tags add up. Of any other field, the last value counts.
    """

    def __init__(self) -> None:
        self._labels: dict[tuple[str, str], list[str]] = {}  # by item and field, from the whole file
        self._new: dict[str, Item] = {}

    def add(self, row: Item) -> None:
        joined = {
            field: list(dict.fromkeys(self._labels.get((row.item_id, field), []) + labels))
            for field in LABEL_FIELDS
            if (labels := getattr(row, field)) is not None
        }
        for field, labels in joined.items():
            if len(labels) > MAX_LABELS:
                raise InvalidEvent(f"{field}: with its earlier rows, the item has more than {MAX_LABELS}")
        for field, labels in joined.items():
            self._labels[row.item_id, field] = labels
        earlier = item_fields(self._new[row.item_id]) if row.item_id in self._new else {}
        self._new[row.item_id] = trusted_item(earlier | item_fields(row) | joined)

    def take(self) -> Iterable[Item]:
        """An event for each item that had a row since the last call."""
        new, self._new = self._new, {}
        return new.values()


class CatalogRows:
    """An empty cell leaves the stored field as it is."""

    def __init__(self, table: Table, first: Rows, options: FileOptions) -> None:
        self._options = options
        self._entries = Entries()
        self.roles = table.roles
        at = self.roles["item"]
        self._ids = Ids("item_id", table.names[at], present(first.column(at), options))
        self._marks = {
            role: options.label_separator or label_separator(first.column(at).drop_null().to_pylist())
            for role, at in self.roles.items()
            if role in LABEL_FIELDS
        }
        self.notes = [f"{role} split at {mark!r}" for role, mark in self._marks.items() if mark != LIST_MARK]
        self.notes += ["item ids lose their .0"] * self._ids.were_floats

    def batch(self, rows: Rows, sieve: Sieve) -> Batch:
        cells = {role: present(rows.column(at), self._options) for role, at in self.roles.items()}
        sieve.reject(cells["item"].is_null(), "item_id: is missing")
        ids = self._ids.read(cells.pop("item"), sieve).to_pylist()
        texts = {role: column.to_pylist() for role, column in cells.items()}
        for row in np.flatnonzero(sieve.good).tolist():
            fields = {role: self._value(role, column[row]) for role, column in texts.items() if column[row]}
            try:
                if not fields and ids[row].casefold().rstrip(":") in _TOTALS:
                    raise InvalidEvent("it is a row of totals")
                self._entries.add(cast(Item, parse_event({"type": "item", "item_id": ids[row], **fields})))
            except InvalidEvent as error:
                sieve.tally.reject([int(rows.lines[row])], str(error))
        return Batch.of(self._entries.take())

    def _value(self, role: str, text: str) -> Any:
        # Composed, as keyboards type it, so that a search or a category filter finds it.
        text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
        return split_labels(text, self._marks[role]) if role in self._marks else text


def label_separator(cells: Iterable[str]) -> str:
    text = "".join(cells)
    return next((mark for mark in (LIST_MARK, "|", ";", ",") if mark in text), "|")


def split_labels(text: str, separator: str) -> list[str]:
    """From `a|b`, or from a list as Python or JSON writes it."""
    labels = text.split(separator)
    if text.startswith(("['", '["', "[]")):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            labels = [str(label) for label in ast.literal_eval(text)]
    return [label for label in map(str.strip, labels) if label not in _NO_LABEL]
