"""The change log. Each entry has a random token and names its predecessor's, which makes a chain.

The stream `log` holds the chain and wakes readers. The entries' bodies lie in the hash `bodies`, so that
a read can be bounded in bytes and a forgotten user can be erased from an entry that is still needed.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import orjson

from streams.line import Line
from streams.store.dead_letters import KEPT, DeadLetter
from streams.store.entries import Entry
from streams.store.errors import ChainBroken, Damaged, FedFromKafka, Full, LogFull, OffsetMismatch, reading
from streams.store.namespace import Namespace, Script
from streams.store.positions import EntryId, entry_id, entry_text

URGENT_RESERVE = 16 * 2**20  # bytes beyond the log's limit, for urgent entries
RECEIPT_SECONDS = 60  # how long a direct write can be repeated without effect
LOG_FULL = "the log is full of events that no worker has written back yet; check that a worker is running"

_APPEND = Script(
    "log bodies offsets dead full",
    f"""
local receipt = KEYS[7]
local token, body, events, limit, urgent, spans, dead_count = unpack(ARGV, 1, 7)
local head, previous, bytes, written, feed =
  unpack(redis.call('HMGET', meta, 'head', 'head_token', 'bytes', 'written_bytes', 'feed'))
if not head then return {{'missing', ''}} end

spans = cjson.decode(spans)
if #spans > 0 then
  local repeated, expected = true, true
  for _, span in ipairs(spans) do
    local stored = redis.call('HGET', offsets, span[1]) or ''
    expected, repeated = expected and stored == span[2], repeated and stored == span[3]
  end
  if repeated then return {{'ok', head}} end
  if not expected then return {{'offset', ''}} end
else
  local done = redis.call('GET', receipt)
  if done then return {{'ok', done}} end
  if feed and urgent == '0' then return {{'fed', ''}} end
end

local waiting = (bytes or 0) - (written or 0)
if urgent == '1' then
  if waiting >= limit + {URGENT_RESERVE} then return {{'full', ''}} end
  even_when_full()
else
  local reason = redis.call('GET', full)
  if reason or waiting >= tonumber(limit) then return {{'full', reason or ''}} end
end

redis.call('HSET', bodies, token, body)
bytes = redis.call('HINCRBY', meta, 'bytes', #body)
local id = redis.call('XADD', log, '*', 'token', token, 'previous', previous, 'bytes', bytes)
redis.call('HSET', meta, 'head', id, 'head_token', token)
redis.call('HINCRBY', meta, 'events', events)
for _, span in ipairs(spans) do redis.call('HSET', offsets, span[1], span[3]) end
if #spans == 0 then redis.call('SET', receipt, id, 'EX', {RECEIPT_SECONDS}) end
if #ARGV > 7 then
  redis.call('LPUSH', dead, unpack(ARGV, 8))
  redis.call('LTRIM', dead, 0, {KEPT - 1})
  redis.call('HINCRBY', meta, 'dead_letters', dead_count)
end
return {{'ok', id}}
""",
)

_READ = Script(
    "log bodies",
    """
local entries, room = {}, tonumber(ARGV[2])
for _, entry in ipairs(redis.call('XRANGE', log, '(' .. ARGV[1], '+', 'COUNT', 1000)) do
  local fields = entry[2]
  local body = redis.call('HGET', bodies, fields[2]) or ''
  table.insert(entries, {entry[1], fields[2], fields[4], fields[6], body})
  room = room - #body
  if room <= 0 then break end
end
return {redis.call('HMGET', meta, 'epoch', 'head_token', 'trimmed', 'rebuilt'), entries}
""",
)

_REWRITE = Script(
    "bodies",
    """
even_when_full()
if redis.call('HEXISTS', bodies, ARGV[1]) == 1 then redis.call('HSET', bodies, ARGV[1], ARGV[2]) end
""",
)

_BACKLOG = Script(
    "log",
    """
local events, written = unpack(redis.call('HMGET', meta, 'events', 'written'))
local oldest = redis.call('XRANGE', log, '(' .. (written or '0-0'), '+', 'COUNT', 1)[1]
return {events or 0, oldest and now() - string.match(oldest[1], '%d+') or 0}
""",
)

_READ_BYTES = 4 * 2**20


class Link(NamedTuple):
    """An entry's place in the chain."""

    id: EntryId
    token: str
    bytes: int  # of all entries ever, up to this one


class Wait(NamedTuple):
    """How long a reader may wait for an entry, and on which connection."""

    line: Line
    seconds: float


Record = tuple[Link, Entry]
DAMAGED = Entry()  # stands in for an entry that cannot be read


def append(
    namespace: Namespace, token: str, entry: Entry, dead: Sequence[DeadLetter], limit: int, urgent: bool
) -> str | None:
    """One attempt, which may be repeated with the same token. None if the namespace is gone."""
    # As text, since Lua's numbers cannot hold every offset.
    spans = orjson.dumps([["" if part is None else str(part) for part in span] for span in entry.spans])
    letters = [letter.encode() for letter in dead[-KEPT:]]
    arguments = (token, entry.encode(), len(entry.batch), limit, int(urgent), spans, len(dead), *letters)
    outcome, detail = namespace.run(_APPEND, *arguments, more_keys=[f"receipt:{token}"])
    if outcome == b"offset":
        raise OffsetMismatch
    if outcome == b"full":
        raise Full(detail.decode()) if detail else LogFull(LOG_FULL)
    if outcome == b"fed":
        raise FedFromKafka(f"namespace {namespace.name} is fed from Kafka; publish to its topic with --kafka")
    return str(detail.decode()) if outcome == b"ok" else None


def backlog(namespace: Namespace) -> tuple[int, float]:
    """The events ever appended, and the seconds that the oldest entry has waited to be written back."""
    events, milliseconds = namespace.run(_BACKLOG)
    return int(events), max(milliseconds, 0) / 1000


def rewrite(namespace: Namespace, link: Link, entry: Entry) -> None:
    namespace.run(_REWRITE, link.token, entry.encode())


@dataclass(slots=True)
class LogReader:
    """Reads on from a manifest, and checks at every read that it is still on the chain."""

    namespace: Namespace
    epoch: str
    generation: int
    last: Link
    at_head: bool = False
    skip_damaged: bool = False

    def read(self, wait: Wait | None = None) -> list[Record]:
        """The next entries. At the head it can wait for one."""
        last = entry_text(self.last.id)
        if wait and self.at_head:
            milliseconds = max(round(wait.seconds * 1000), 1)  # to Redis, zero means for ever
            waiting = "XREAD", "COUNT", 1, "BLOCK", milliseconds, "STREAMS", self.namespace.key("log"), last
            reply = self.namespace.run_after(wait.line, waiting, _READ, last, _READ_BYTES)
        else:
            reply = self.namespace.run(_READ, last, _READ_BYTES)
        (epoch, head_token, trimmed, rebuilt), found = reply
        if epoch != self.epoch.encode():
            raise ChainBroken("Redis was emptied", lost=True)
        if int(rebuilt or 0) > self.generation:
            raise ChainBroken("the statistics were rebuilt")
        if (found[0][2] if found else head_token) != self.last.token.encode():
            if trimmed and entry_id(trimmed) > self.last.id:
                raise ChainBroken("the log was trimmed before it was read")
            raise ChainBroken("Redis went back to an older state", lost=True)
        ids: dict[str, str] = {}
        entries = [
            (Link(entry_id(name), token.decode(), int(total)), self._decode(name, body, ids))
            for name, token, _, total, body in found
        ]
        if entries:
            self.last = entries[-1][0]
        self.at_head = head_token == self.last.token.encode()
        return entries

    def read_all(self) -> Iterator[Record]:
        """The entries from here to the head."""
        yield from self.read()
        while not self.at_head:
            yield from self.read()

    def _decode(self, name: bytes, body: bytes, ids: dict[str, str]) -> Entry:
        try:
            with reading(f"log entry {name.decode()}"):
                entry = Entry.decode(body, ids)
        except Damaged:
            if not self.skip_damaged:
                raise
            return DAMAGED
        if entry.needs_generation > self.generation:
            raise ChainBroken("a user was erased from the log before it was read")
        return entry


class Backlog:
    """Entries that are read and not yet applied. Reading ahead keeps a slow reader safe from trimming."""

    def __init__(self, reader: LogReader, most_events: int) -> None:
        self.reader = reader
        self.records: deque[Record] = deque()
        self.events = 0
        self._most_events = most_events

    def fill(self, wait: Wait | None = None) -> None:
        while self.events < self._most_events:
            records = self.reader.read(wait)
            self.records += records
            self.events += sum(len(entry.batch) for _, entry in records)
            if self.reader.at_head:
                return

    def take(self, most_events: int, until: EntryId | None = None) -> list[Record]:
        """The oldest entries: the first whatever its size, and more up to so many events."""
        taken: list[Record] = []
        while self.records:
            link, entry = self.records[0]
            most_events -= len(entry.batch)
            if (taken and most_events < 0) or (until is not None and link.id > until):
                break
            taken.append(self.records.popleft())
            self.events -= len(entry.batch)
        return taken

    def put_back(self, records: list[Record]) -> None:
        self.records.extendleft(reversed(records))
        self.events += sum(len(entry.batch) for _, entry in records)

    def split_first(self, rows: int, previous: Link) -> None:
        """If the first entry is longer, its first rows become an entry that does not move the position."""
        if self.records and len(self.records[0][1].batch.user) > rows:
            link, entry = self.records.popleft()
            first, rest = entry.batch.take(slice(rows), catalog=True), entry.batch.take(slice(rows, None))
            self.records.extendleft(
                [(link, replace(entry, batch=rest)), (previous, Entry(first, sent=entry.sent))]
            )
