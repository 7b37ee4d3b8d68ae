"""What passes between the Faust app and its sink in one turn."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

from streams.kafka.decoding import Record


class Cursor(NamedTuple):
    topic: str
    partition: int
    key: str  # the partition's name in Redis
    offset: int


class Fetched(NamedTuple):
    """What lies between a cursor and `next`. Markers and aborted messages take offsets but are no records."""

    cursor: Cursor
    next: int
    records: Sequence[Record] = ()
    # The cursor was outside the partition, and `next` is where that now begins.
    out_of_range: bool = False
    read_before: bool = False  # the group has committed an offset here


class Sink(Protocol):
    redis_id: bytes

    def assign(self, partitions: Collection[tuple[str, int]] | None) -> None: ...  # None during a rebalance
    def cursors(self) -> list[Cursor]: ...
    async def take(self, fetched: list[Fetched]) -> None: ...
