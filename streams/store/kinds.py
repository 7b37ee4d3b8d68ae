"""The five kinds of stored table. Each has rows sorted by an integer key, and a way to merge its parts."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any, Generic, TypeVar
from zlib import crc32

import numpy as np

from recsys_core.arrays import Array
from recsys_core.state.cells import Cells, narrowed, sum_cells
from recsys_core.state.layout import FIELDS, RATERS, USERS
from recsys_core.state.snapshot import Tails, join_tails
from streams.store.codec import Columns

Part = TypeVar("Part")
Texts = dict[int, str]


class Kind(ABC, Generic[Part]):
    name: str

    @abstractmethod
    def keys(self, part: Part) -> Array:
        """The key of each row, ascending."""

    @abstractmethod
    def weights(self, part: Part) -> Array:
        """The size of each row, in units of some eight bytes."""

    @abstractmethod
    def take(self, part: Part, rows: slice) -> Part: ...

    @abstractmethod
    def merge(self, parts: Sequence[Part], whole: bool) -> Part:
        """Parts, oldest first, as one. They are `whole` if nothing older is stored under their keys."""

    @abstractmethod
    def encode(self, part: Part) -> Columns: ...

    @abstractmethod
    def decode(self, columns: Columns) -> Part: ...


def _steps(column: Array) -> Array:
    """Each value less the one before, which is small in a sorted column."""
    return np.diff(column.astype(np.int64, copy=False), prepend=0)


def _text_weights(texts: Collection[str]) -> Array:
    weights: Array = 1 + np.fromiter(map(len, texts), np.int64, len(texts)) // 8
    return weights


def _same_length(*columns: Any) -> None:
    if len({len(column) for column in columns}) != 1:
        raise ValueError("its columns differ in length")


class PairKind(Kind[Cells]):
    """Sums that add up over the parts, by the numbers of the two items."""

    name = "pairs"

    def keys(self, part: Cells) -> Array:
        keys: Array = part.a.astype(np.int64) << 32 | part.b
        return keys

    def weights(self, part: Cells) -> Array:
        return np.ones(len(part), np.int8)

    def take(self, part: Cells, rows: slice) -> Cells:
        return part.take(rows)

    def merge(self, parts: Sequence[Cells], whole: bool) -> Cells:
        return sum_cells(parts)

    def encode(self, part: Cells) -> Columns:
        sums = list(part.sums)
        if np.array_equal(sums[RATERS], sums[USERS]):
            sums[RATERS] = sums[RATERS][:0]
        named = {str(field): column for field, column in enumerate(sums)}
        return {"unit": part.unit, "a": narrowed(_steps(part.a)), "b": narrowed(_steps(part.b)), **named}

    def decode(self, columns: Columns) -> Cells:
        sums = [columns[str(field)] for field in range(FIELDS)]
        if not len(sums[RATERS]):
            sums[RATERS] = sums[USERS]
        a, b = (columns[name].cumsum(dtype=np.int32) for name in "ab")
        _same_length(a, b, *sums)
        return Cells(columns["unit"], a, b, sums)


def user_keys(user_ids: Sequence[str]) -> Array:
    return np.fromiter(map(crc32, map(str.encode, user_ids)), np.int64, len(user_ids))


class HistoryKind(Kind[Tails]):
    """The ends of histories, each replacing what came after some point, by a hash of the user's id."""

    name = "histories"

    def keys(self, part: Tails) -> Array:
        return user_keys(part.user_ids)

    def weights(self, part: Tails) -> Array:
        weights: Array = part.length + _text_weights(part.user_ids)
        return weights

    def take(self, part: Tails, rows: slice) -> Tails:
        first = int(part.length[: rows.start].sum())
        facts = slice(first, first + int(part.length[rows].sum()))
        columns = (part.item[facts], part.value[facts], part.time[facts])
        return Tails(part.user_ids[rows], part.keep[rows], part.length[rows], *columns)

    def merge(self, parts: Sequence[Tails], whole: bool) -> Tails:
        if len(parts) == 1 and parts[0].length.all():
            return parts[0]
        return self.in_order(join_tails(parts, whole))

    def in_order(self, tails: Tails) -> Tails:
        return tails.take(self.keys(tails).argsort(kind="stable"))

    def encode(self, part: Tails) -> Columns:
        columns = {name: getattr(part, name) for name in ("user_ids", "keep", "length", "item", "value")}
        return columns | {"time": _steps(part.time)}

    def decode(self, columns: Columns) -> Tails:
        tails = Tails(**columns | {"time": columns["time"].cumsum()})
        _same_length(tails.user_ids, tails.keep, tails.length)
        _same_length(tails.item, tails.value, tails.time, range(tails.length.sum()))
        return tails


class TextKind(Kind[Texts]):
    """A text under each key, in the order of the keys. The newest wins."""

    def __init__(self, name: str) -> None:
        self.name = name

    def keys(self, part: Texts) -> Array:
        return np.fromiter(part, np.int64, len(part))

    def weights(self, part: Texts) -> Array:
        return _text_weights(part.values())

    def take(self, part: Texts, rows: slice) -> Texts:
        return dict(islice(part.items(), rows.start, rows.stop))

    def merge(self, parts: Sequence[Texts], whole: bool) -> Texts:
        if len(parts) == 1:
            return parts[0]
        return dict(sorted({key: text for part in parts for key, text in part.items()}.items()))

    def encode(self, part: Texts) -> Columns:
        return {"keys": _steps(self.keys(part)), "texts": list(part.values())}

    def decode(self, columns: Columns) -> Texts:
        return dict(zip(columns["keys"].cumsum().tolist(), columns["texts"], strict=True))


class TombstoneKind(Kind[Array]):
    """Rows of three numbers: the two halves of a forgotten user's digest, and a time. The latest wins."""

    name = "forgotten"

    def keys(self, part: Array) -> Array:
        return part[:, 0]

    def weights(self, part: Array) -> Array:
        return np.full(len(part), 3)

    def take(self, part: Array, rows: slice) -> Array:
        return part[rows]

    def merge(self, parts: Sequence[Array], whole: bool) -> Array:
        rows = np.unique(np.concatenate(parts), axis=0)
        last = np.ones(len(rows), np.bool_)
        last[:-1] = (rows[1:, :2] != rows[:-1, :2]).any(axis=1)
        return rows[last]

    def encode(self, part: Array) -> Columns:
        return {"rows": part}

    def decode(self, columns: Columns) -> Array:
        rows: Array = columns["rows"].reshape(-1, 3)
        return rows

    def from_times(self, times: dict[bytes, int]) -> Array:
        digests = np.frombuffer(b"".join(times), "<i8").reshape(-1, 2)
        return self.merge([np.column_stack([digests, np.array(list(times.values()), np.int64)])], False)

    def to_times(self, part: Array) -> dict[bytes, int]:
        return {row[:2].tobytes(): int(row[2]) for row in part.astype("<i8")}


PAIRS = PairKind()
HISTORIES = HistoryKind()
ITEMS = TextKind("items")  # each item's id, by number
CATALOG = TextKind("catalog")  # each item's catalogue events as JSON, by number
FORGOTTEN = TombstoneKind()
