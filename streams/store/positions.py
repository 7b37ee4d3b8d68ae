"""Positions: how far a write got, as text that a later query can wait for.

A position lists a log entry (`1700000000000-0`), next Kafka offsets (`ratings/3:1502`), or both.
The name of a partition is up to ingest: any text without a comma, a colon or a space.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from recsys_core.errors import InvalidQuery

Offsets = dict[str, int]
EntryId = tuple[int, int]  # Redis's milliseconds, and a counter within them

_ENTRY = re.compile(r"([0-9]{1,19})-([0-9]{1,19})")
_OFFSET = re.compile(r"([^,:\s]{1,400}):([0-9]{1,19})")


@dataclass(frozen=True, slots=True)
class Position:
    entry: EntryId = (0, 0)
    offsets: Offsets = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> "Position":
        entry = (0, 0)
        offsets: Offsets = {}
        for part in filter(None, text.split(",")):
            if found := _ENTRY.fullmatch(part):
                entry = max(entry, (int(found[1]), int(found[2])))
            elif found := _OFFSET.fullmatch(part):
                offsets[found[1]] = max(offsets.get(found[1], 0), int(found[2]))
            else:
                raise InvalidQuery("after: must be a position that a write returned")
        return cls(entry, offsets)

    def __str__(self) -> str:
        parts = [f"{partition}:{offset}" for partition, offset in sorted(self.offsets.items())]
        return ",".join([entry_text(self.entry), *parts] if any(self.entry) else parts)

    def covers(self, other: "Position") -> bool:
        return self.entry >= other.entry and all(
            self.offsets.get(partition, 0) >= offset for partition, offset in other.offsets.items()
        )


def entry_id(text: bytes) -> EntryId:
    milliseconds, _, counter = text.partition(b"-")
    return int(milliseconds), int(counter)


def entry_text(entry: EntryId) -> str:
    return f"{entry[0]}-{entry[1]}"


def kafka_position(next_offsets: Mapping[str, int]) -> str:
    """The position of messages in Kafka, from each partition's last offset plus one."""
    return str(Position(offsets=dict(next_offsets)))


def merge_positions(*positions: str | None) -> str:
    """The position that is reached when all of these are."""
    return str(Position.parse(",".join(filter(None, positions))))
