"""The next manifest, while its segments are being written.

A segment is *loose* until a commit names it, and again once a commit has replaced it. Readers ignore loose
segments, and the lease holder deletes them. So a writer may die at any point and leave only garbage.
"""

from collections.abc import Iterable
from typing import Any

import orjson

from streams.store.codec import pack
from streams.store.errors import ChainBroken
from streams.store.lease import Lease, guarded
from streams.store.manifest import Manifest, Segment
from streams.store.namespace import new_token
from streams.store.positions import entry_text

_PUT = guarded(
    "loose",
    """
if ARGV[4] == '1' then even_when_full() end
redis.call('SADD', loose, ARGV[2])
return redis.call('SET', KEYS[4], ARGV[3])
""",
)

_COMMIT = guarded(
    "loose segments log",
    """
local stamp, id, token = unpack(ARGV, 2, 4)
local added, dropped = cjson.decode(ARGV[5]), cjson.decode(ARGV[6])
if redis.call('HGET', meta, 'stamp') ~= stamp then return 'the manifest changed' end
local moved = redis.call('HGET', meta, 'written_token') ~= token
if moved then
  local entry = redis.call('XRANGE', log, id, id)[1]
  if not entry or entry[2][2] ~= token then return 'the log changed' end
end
for name in pairs(added) do
  if redis.call('SISMEMBER', loose, name) == 0 then return 'Redis lost a new segment' end
end

even_when_full()
for name, text in pairs(added) do
  redis.call('HSET', segments, name, text)
  redis.call('SREM', loose, name)
end
for _, name in ipairs(dropped) do
  redis.call('HDEL', segments, name)
  redis.call('SADD', loose, name)
end
redis.call('HSET', meta, 'written', id, 'written_token', token, unpack(ARGV, 7))
if moved then redis.call('HSET', meta, 'written_at', string.format('%d', now())) end
return 'ok'
""",
)

_DELETE = guarded(
    "loose",
    """
for i = 2, #ARGV do
  if redis.call('SREM', loose, ARGV[i]) == 1 then redis.call('UNLINK', KEYS[i + 2]) end
end
return 1
""",
)

_TRIM = guarded(
    "log bodies",
    """
local written, cutoff, count = redis.call('HGET', meta, 'written'), now() - ARGV[2], 0
for _, entry in ipairs(redis.call('XRANGE', log, '-', written or '-', 'COUNT', ARGV[3])) do
  if tonumber(string.match(entry[1], '%d+')) > cutoff then break end
  redis.call('HDEL', bodies, entry[2][2])
  redis.call('XDEL', log, entry[1])
  redis.call('HSET', meta, 'trimmed', entry[1])
  count = count + 1
end
return count
""",
)

_AT_ONCE = 500  # deletions in one command


class Draft:
    def __init__(self, lease: Lease, manifest: Manifest) -> None:
        self.lease = lease
        self.manifest = manifest
        self.even_when_full = False  # write although Redis is at its memory limit
        self._order = max((segment.order for segment in manifest.segments), default=0)
        self._weights = manifest.progress.weights
        self._added: dict[str, Segment] = {}
        self._dropped: set[str] = set()

    @property
    def changed(self) -> bool:
        return bool(self._added or self._dropped)

    def put(self, kind: str, block: int | None, weight: int, value: bytes) -> Segment:
        self._order += 1
        segment = Segment(self._order, new_token(), kind, block, weight, len(value))
        self.lease.run(_PUT, segment.name, value, int(self.even_when_full), more_keys=[segment.key])
        self._added[segment.name] = segment
        return segment

    def drop(self, segments: Iterable[Segment]) -> None:
        names = {segment.name for segment in segments}
        unpublished = [name for name in names if self._added.pop(name, None)]
        self._dropped |= names.difference(unpublished)
        self._delete(unpublished)

    def commit(self, rebuilt: bool = False, **fields: Any) -> None:
        """Make the draft the manifest, with these further fields. `rebuilt` has every worker load again."""
        manifest, progress, stamp = self.manifest, self.manifest.progress, new_token()
        kept = [segment for segment in manifest.segments if segment.name not in self._dropped]
        manifest.segments = [*kept, *self._added.values()]
        manifest.generation += 1
        fields |= {
            "stamp": stamp,
            "generation": manifest.generation,
            "state": manifest.state(),
            "written_bytes": progress.link.bytes,
            "written_events": progress.events,
            "stored_bytes": sum(segment.bytes for segment in manifest.segments),
        }
        if progress.weights is not self._weights:
            fields["weights"] = pack({"weights": progress.weights})
        if rebuilt:
            fields["rebuilt"] = manifest.generation
        added = {name: orjson.dumps(list(segment)).decode() for name, segment in self._added.items()}
        outcome = self.lease.run(
            _COMMIT,
            manifest.stamp,
            entry_text(progress.link.id),
            progress.link.token,
            orjson.dumps(added),
            orjson.dumps(list(self._dropped)),
            *(part for field in fields.items() for part in field),
        )
        if outcome != b"ok":
            raise ChainBroken(outcome.decode())
        manifest.stamp, self._weights = stamp, progress.weights
        self._added, self._dropped = {}, set()

    def collect(self) -> None:
        """Delete the loose segments. Not between `put` and `commit`."""
        while names := self.lease.namespace.call("SRANDMEMBER", "loose", _AT_ONCE):
            self._delete([name.decode() for name in names])

    def trim(self, keep_seconds: float) -> None:
        """Delete the log entries that are written back, once the workers have had time to read them."""
        while self.lease.run(_TRIM, round(keep_seconds * 1000), _AT_ONCE) == _AT_ONCE:
            pass

    def _delete(self, names: list[str]) -> None:
        if names:
            self.lease.run(_DELETE, *names, more_keys=[f"segment:{name}" for name in names])
