"""How a table lies in segments, so that the bytes written follow what changed and not the table's size.

A table is cut by key into *blocks*. A block is a base segment and a stack of later changes, and is
rewritten when those outgrow it. A small change would touch many blocks for a few rows each, so it first
waits in a stack of *recent* segments that span all keys, until there is enough to hand out.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Generic

import numpy as np

from recsys_core.arrays import Array
from streams.store.codec import pack
from streams.store.draft import Draft
from streams.store.kinds import Kind, Part
from streams.store.manifest import Segment
from streams.store.segments import decode_segment, fetch_segments

BLOCK_WEIGHT = 2**16  # of a base, when a block is cut
SHARE_WEIGHT = 2**13  # for each block, at which the recent segments are handed out
RECENT_WEIGHT = 2**20  # at which they are handed out however many blocks there are
STACK_HEIGHT = 24
OUTGROWN = 0.7  # the bytes of a block's changes, against its base


class Table(Generic[Part]):
    """The segments of one kind. Keys below the first block's belong to it."""

    def __init__(self, kind: Kind[Part], segments: Iterable[Segment]) -> None:
        self.kind = kind
        self.recent: list[Segment] = []
        self.blocks: dict[int, list[Segment]] = {}
        for segment in segments:
            if segment.kind == kind.name:
                stack = self.recent if segment.block is None else self.blocks.setdefault(segment.block, [])
                stack.append(segment)

    def block_of(self, key: int) -> int:
        lows = sorted(self.blocks) or [0]
        return lows[max(bisect_right(lows, key) - 1, 0)]

    def shares(self, part: Part) -> Iterator[tuple[int, Part]]:
        """The rows of a part that fall in each block, for those that get any."""
        lows, keys = sorted(self.blocks) or [0], self.kind.keys(part)
        cuts = [0, *keys.searchsorted(np.array(lows[1:], np.int64)).tolist(), len(keys)]
        for low, (start, end) in zip(lows, pairwise(cuts), strict=True):
            if start < end:
                yield low, self.kind.take(part, slice(start, end))


class TableWriter(Table[Part]):
    def __init__(self, kind: Kind[Part], draft: Draft) -> None:
        super().__init__(kind, draft.manifest.segments)
        self._draft = draft

    def add(self, part: Part) -> None:
        weight = self._weight(part)
        if weight >= self._worth_handing_out():
            self._hand_out_recent()  # first, since it is older
            self._hand_out(part)
        elif weight:
            self.recent.append(self._put(None, part))

    def purge(self, keys: Array) -> None:
        """Leave no superseded row under these keys in any segment."""
        if len(keys):
            self._hand_out_recent()
            for low in {self.block_of(key) for key in keys.tolist()}:
                if len(self.blocks.get(low, ())) > 1:
                    self._rewrite(low)

    def clear(self) -> None:
        for stack in (self.recent, *self.blocks.values()):
            self._draft.drop(stack)
        self.recent, self.blocks = [], {}

    def due(self) -> Iterator[Callable[[], None]]:
        """The merges that are due, the most pressing first. Do each before asking for the next."""
        if sum(segment.weight for segment in self.recent) >= self._worth_handing_out():
            yield self._hand_out_recent
        elif len(self.recent) > STACK_HEIGHT:
            yield partial(self._shorten, self.recent, None)

        def growth(low: int) -> float:
            base, *changes = self.blocks[low]
            return sum(segment.bytes for segment in changes) / base.bytes

        for low in sorted(self.blocks, key=growth, reverse=True):
            if growth(low) > OUTGROWN:
                yield partial(self._rewrite, low)
            elif len(self.blocks[low]) > STACK_HEIGHT:
                yield partial(self._shorten, self.blocks[low], low)

    def _worth_handing_out(self) -> int:
        return min(SHARE_WEIGHT * max(len(self.blocks), 1), RECENT_WEIGHT)

    def _hand_out_recent(self) -> None:
        if self.recent:
            recent, self.recent = self.recent, []
            self._hand_out(self.kind.merge(self._pull(recent), whole=False))

    def _hand_out(self, part: Part) -> None:
        for low, share in self.shares(part):
            stack = self.blocks.get(low)
            if stack and self._weight(share) < stack[0].weight:
                stack.append(self._put(low, share))
            else:
                self._rewrite(low, share)

    def _rewrite(self, low: int, *newer: Part) -> None:
        """Merge a block into one base: or several if it has grown, or none if nothing is left."""
        part = self.kind.merge([*self._pull(self.blocks.pop(low, [])), *newer], whole=True)
        keys, ends = self.kind.keys(part), self.kind.weights(part).cumsum(dtype=np.int64)
        if not len(keys):
            return
        pieces = max(1, round(ends[-1] / BLOCK_WEIGHT))
        middles = ends.searchsorted(ends[-1] * np.arange(1, pieces) // pieces)
        cuts = sorted({0, *keys.searchsorted(keys[middles]).tolist(), len(keys)})  # never within one key
        for start, end in pairwise(cuts):
            block = _boundary(*keys[start - 1 : start + 1].tolist()) if start else min(low, int(keys[0]))
            self.blocks[block] = [self._put(block, self.kind.take(part, slice(start, end)))]

    def _shorten(self, stack: list[Segment], block: int | None) -> None:
        """Merge the top of a stack, down to a segment that is large beside all above it."""
        first = len(stack) - STACK_HEIGHT // 2
        while first > 1 and 3 * stack[first - 1].bytes < sum(segment.bytes for segment in stack[first:]):
            first -= 1
        part = self.kind.merge(self._pull(stack[first:]), whole=False)
        stack[first:] = [self._put(block, part)] if self._weight(part) else []

    def _weight(self, part: Part) -> int:
        return int(self.kind.weights(part).sum(dtype=np.int64))

    def _put(self, block: int | None, part: Part) -> Segment:
        return self._draft.put(self.kind.name, block, self._weight(part), pack(self.kind.encode(part)))

    def _pull(self, segments: list[Segment]) -> list[Part]:
        """Read segments that are about to be replaced."""
        values = fetch_segments(self._draft.lease.namespace, segments)
        parts = [decode_segment(self.kind, segment, values.get(segment.name)) for segment in segments]
        self._draft.drop(segments)
        return parts


def _boundary(below: int, key: int) -> int:
    """The roundest number in (below, key]. The key itself could outlive its user as a hash of their id."""
    bits = (below ^ key).bit_length() - 1
    return key >> bits << bits if (below < 0) == (key < 0) else 0
