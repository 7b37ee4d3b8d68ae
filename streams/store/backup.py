"""A namespace as one file, and back: statistics, ratings, tombstones, offsets, weights and dead letters.

The file is a signature and then values, each after its length: a header, the segments as they are stored,
and the log entries that they do not hold yet. Each value has its own checksum.
"""

from dataclasses import dataclass, replace
from typing import BinaryIO

from streams.embedded.disk import sync_if_embedded
from streams.errors import SlopestreamError
from streams.store import log
from streams.store.codec import check, pack, unpack
from streams.store.dead_letters import KEPT
from streams.store.draft import Draft
from streams.store.entries import Entry
from streams.store.errors import Damaged, reading
from streams.store.lease import Lease
from streams.store.manifest import Manifest, Segment
from streams.store.namespace import FORMAT, new_token
from streams.store.segments import fetch_with_log, present
from streams.store.store import Store

SIGNATURE = b"Slopestream backup\n"
_LARGEST_VALUE = 512 * 2**20  # as in Redis


@dataclass(frozen=True, slots=True)
class Summary:
    segments: int
    bytes: int
    events: int


def export(store: Store, file: BinaryIO) -> Summary:
    """Write all that was acknowledged before now. Ingest and workers may go on."""
    manifest, values, records = fetch_with_log(store.namespace)
    progress = replace(manifest.progress, offsets=dict(manifest.progress.offsets))
    for record in records:
        progress.advance(*record)
    header = {
        "format": FORMAT,
        "max_history": manifest.meta.max_history,
        "salt": manifest.meta.salt.hex(),
        "clock": manifest.clock,
        "written_events": manifest.progress.events,
        "offsets": progress.offsets,
        "weights": manifest.progress.weights,
        "dead_letter_count": int(store.namespace.call("HGET", "meta", "dead_letters") or 0),
        "dead_letters": [letter.encode().decode() for letter in store.dead_letters(KEPT)],
        "segments": [list(segment) for segment in manifest.segments],
        "entries": len(records),
    }
    size = file.write(SIGNATURE) + _write(file, pack(header))
    for segment in manifest.segments:
        with reading(f"segment {segment.name} of the {segment.kind}"):
            size += _write(file, check(present(segment, values.get(segment.name))))
    for _, entry in records:
        size += _write(file, replace(entry, spans=(), erased=0, needs_generation=0).encode())
    return Summary(len(manifest.segments), size, progress.events)


def restore(store: Store, file: BinaryIO) -> Summary:
    """Fill an empty namespace. Nothing shows until the whole file has been read and found sound."""
    _require_empty(store)
    if file.read(len(SIGNATURE)) != SIGNATURE:
        raise SlopestreamError("this is not a file that `slopestream export` wrote")
    with Lease(store.namespace, "restore", store.settings.lease_seconds).seized() as lease:
        draft = Draft(lease, Manifest.read(store.namespace))
        try:
            with reading("the backup"):
                return _restore(store, draft, file)
        except Damaged as error:
            raise SlopestreamError(f"the backup is damaged: {error.reason}; nothing was restored") from None
        finally:
            draft.collect()


def _restore(store: Store, draft: Draft, file: BinaryIO) -> Summary:
    namespace, manifest = store.namespace, draft.manifest
    header = unpack(_read(file))
    if header["format"] > FORMAT:
        raise SlopestreamError(f"the backup has format {header['format']}; upgrade Slopestream to read it")
    store.check_max_history(header["max_history"], "the backup")
    segments = [Segment(*fields) for fields in header["segments"]]
    for segment in segments:
        draft.put(segment.kind, segment.block, segment.weight, present(segment, _read(file)))
    bodies = [_read(file) for _ in range(header["entries"])]

    _require_empty(store)
    store.alert("restore", "a restore has not finished; start it again in an empty namespace")
    manifest.clock = header["clock"]
    progress = manifest.progress
    progress.events, progress.offsets, progress.weights = (
        header["written_events"],
        header["offsets"],
        header["weights"],
    )
    settings = {"max_history": header["max_history"], "salt": header["salt"]}
    draft.commit(rebuilt=True, events=progress.events, dead_letters=header["dead_letter_count"], **settings)
    events = progress.events
    for entry in map(Entry.decode, bodies):
        log.append(namespace, new_token(), entry, (), limit=2**53, urgent=True)
        events += len(entry.batch)
    if header["dead_letters"]:
        namespace.call("RPUSH", "dead", *header["dead_letters"])
    if progress.offsets:
        namespace.call("HSET", "offsets", *(part for offset in progress.offsets.items() for part in offset))
    store.clear_alert("restore")
    sync_if_embedded(store.redis)
    return Summary(len(segments), sum(segment.bytes for segment in segments) + sum(map(len, bodies)), events)


def _require_empty(store: Store) -> None:
    if store.head() != (0, 0) or store.namespace.call("HGET", "meta", "generation"):
        raise SlopestreamError(
            f"namespace {store.namespace.name} already holds data; restore into another with --namespace"
        )


def _write(file: BinaryIO, value: bytes) -> int:
    return file.write(len(value).to_bytes(8, "little")) + file.write(value)


def _read(file: BinaryIO) -> bytes:
    length = int.from_bytes(file.read(8), "little")
    if not 0 < length <= _LARGEST_VALUE or len(value := file.read(length)) < length:
        raise Damaged("it is cut short")
    return check(value)
