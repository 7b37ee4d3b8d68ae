"""Reading segments, while the lease holder goes on replacing them."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from streams.store.codec import unpack
from streams.store.errors import ChainBroken, Damaged, reading
from streams.store.log import Record
from streams.store.manifest import Manifest, Segment
from streams.store.namespace import Namespace

if TYPE_CHECKING:
    from streams.store.kinds import Kind

Part = TypeVar("Part")
Values = dict[str, bytes]

_FETCH_BYTES = 4 * 2**20  # in one reply


def fetch_segments(namespace: Namespace, segments: Sequence[Segment]) -> Values:
    """The values of those that exist, by name."""
    values: Values = {}
    group, size = [], 0
    for segment in segments:
        group.append(segment)
        size += segment.bytes
        if size >= _FETCH_BYTES or segment is segments[-1]:
            found = namespace.send("MGET", *(namespace.key(member.key) for member in group))
            values |= {member.name: value for member, value in zip(group, found, strict=True) if value}
            group, size = [], 0
    return values


def fetch_stored(
    namespace: Namespace, choose: Callable[[Manifest], Iterable[Segment]] = lambda manifest: manifest.segments
) -> tuple[Manifest, Values]:
    """A manifest with the chosen segments. One is left out only if Redis has lost it."""
    manifest = Manifest.read(namespace)
    values: Values = {}
    while True:
        wanted = list(choose(manifest))
        # Segments never change, so those fetched for an older manifest still serve.
        values |= fetch_segments(namespace, [segment for segment in wanted if segment.name not in values])
        values = {segment.name: values[segment.name] for segment in wanted if segment.name in values}
        if len(values) == len(wanted) or (newer := Manifest.read(namespace)).stamp == manifest.stamp:
            return manifest, values
        manifest = newer


def fetch_with_log(namespace: Namespace) -> tuple[Manifest, Values, list[Record]]:
    """All that is stored: a manifest, its segments and the log from there to its head."""
    while True:
        manifest, values = fetch_stored(namespace)
        try:
            return manifest, values, list(manifest.reader(namespace).read_all())
        except ChainBroken as broken:
            if Manifest.read(namespace).stamp == manifest.stamp:
                raise Damaged("it does not continue from the statistics", "the log") from broken


def present(segment: Segment, value: bytes | None) -> bytes:
    if value is None:
        raise Damaged("it is missing")
    if len(value) != segment.bytes:
        raise Damaged(f"it has {len(value):,} bytes of {segment.bytes:,}")
    return value


def decode_segment(kind: "Kind[Part]", segment: Segment, value: bytes | None) -> Part:
    with reading(f"segment {segment.name} of the {segment.kind}"):
        return kind.decode(unpack(present(segment, value)))
