"""The manifest: which segments make up the statistics, and how much of the log they hold."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson

from streams.store.codec import pack, unpack
from streams.store.entries import Entry
from streams.store.errors import ChainBroken, Damaged, reading
from streams.store.log import Link, LogReader
from streams.store.namespace import Meta, Namespace, Script
from streams.store.positions import Offsets, entry_id

_READ = Script("segments", "return {redis.call('HGETALL', meta), redis.call('HGETALL', segments)}")
_FIRST_STATE: dict[str, Any] = {"offsets": {}, "clock": [], "count": 0}


class Segment(NamedTuple):
    """What the manifest says of one immutable value."""

    order: int  # a later segment has a higher one
    name: str
    kind: str
    block: int | None  # the lowest key of its block; None if it is recent and spans them all
    weight: int  # about its number of rows
    bytes: int

    @property
    def key(self) -> str:
        return f"segment:{self.name}"


@dataclass(slots=True)
class Progress:
    """What the log had said up to an entry, apart from its events."""

    link: Link
    events: int = 0
    offsets: Offsets = field(default_factory=dict)
    weights: dict[str, Any] | None = None

    def advance(self, link: Link, entry: Entry) -> None:
        self.link = link
        self.events += len(entry.batch) + entry.erased
        self.offsets.update((span.partition, span.next) for span in entry.spans)
        self.weights = entry.weights or self.weights


@dataclass(slots=True)
class Manifest:
    meta: Meta
    generation: int  # counts the commits
    stamp: str  # random at each commit, since a restored Redis may count the same number twice
    progress: Progress
    clock: list[tuple[int, int]]
    segments: list[Segment]  # oldest first

    @classmethod
    def read(cls, namespace: Namespace) -> "Manifest":
        stored, listed = namespace.run(_READ)
        fields = {name.decode(): value for name, value in zip(stored[::2], stored[1::2], strict=True)}
        if not (meta := namespace.parse_meta(fields)):
            raise ChainBroken("Redis was emptied", lost=True)
        with reading("the manifest"):
            link = Link(
                entry_id(fields["written"]), fields["written_token"].decode(), int(fields["written_bytes"])
            )
            state = unpack(fields["state"]) if "state" in fields else deepcopy(_FIRST_STATE)
            weights = unpack(fields["weights"])["weights"] if "weights" in fields else None
            progress = Progress(link, int(fields.get("written_events", 0)), state["offsets"], weights)
            segments = sorted(Segment(*orjson.loads(text)) for text in listed[1::2])
            if len(segments) != state["count"]:
                raise Damaged(f"it lists {len(segments)} segments of {state['count']}")
            generation, stamp = int(fields.get("generation", 0)), fields["stamp"].decode()
            return cls(meta, generation, stamp, progress, state["clock"], segments)

    def state(self) -> bytes:
        return pack({"offsets": self.progress.offsets, "clock": self.clock, "count": len(self.segments)})

    def reader(self, namespace: Namespace) -> LogReader:
        """A reader of what the statistics do not hold yet."""
        return LogReader(namespace, self.meta.epoch, self.generation, self.progress.link)
