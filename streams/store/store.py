"""A namespace as ingest, publishers and `status` see it."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import orjson

from recsys_core.batch import Batch
from recsys_core.config import Config
from streams.connection import Connection
from streams.embedded.disk import sync_if_embedded
from streams.errors import SlopestreamError, Unavailable
from streams.settings import Settings
from streams.store import log
from streams.store.boards import Alert, Board, Report
from streams.store.dead_letters import DeadLetter
from streams.store.entries import NO_EVENTS, Entry, Span, is_urgent
from streams.store.errors import Full
from streams.store.namespace import Feed, Meta, Namespace, new_token
from streams.store.positions import EntryId, Offsets, entry_id, merge_positions

logger = logging.getLogger(__name__)

ENTRY_ROWS = 100_000
ENTRY_ITEMS = 2_000
ALERT_SECONDS = 7 * 86_400


@dataclass(frozen=True, slots=True)
class Status:
    namespace: str
    format: int
    max_history: int
    feed: Feed | None
    events: int  # ever appended
    events_written: int  # of those, in the stored statistics
    log_bytes: int  # not yet written back
    written_at: float | None  # the last write-back, in epoch seconds
    stored_bytes: int  # of all segments
    redis_bytes: int | None  # of the whole server
    lease_holder: str | None
    blocked: str | None  # why no events are taken now
    offsets: Offsets  # the next one to read, by partition
    dead_letter_count: int
    dead_letters: list[DeadLetter]  # the newest first
    reports: list[Report]
    alerts: list[Alert]


class Store:
    """Opens a namespace, or creates it. Every method raises Unavailable while Redis is out of reach."""

    def __init__(self, redis: Connection, settings: Settings, create: bool = True) -> None:
        self.redis = redis
        self.settings = settings
        self.namespace = Namespace(redis, settings.namespace)
        self._reports = Board(self.namespace, "reports")
        self._alerts = Board(self.namespace, "alerts")
        self._known: Meta | None = None
        if not create and not self.namespace.meta():
            raise SlopestreamError(
                f"namespace {settings.namespace} holds nothing; check --namespace, --redis and --data-dir"
            )
        self.namespace.check_server()
        self.meta()

    def meta(self) -> Meta:
        """The stored settings, checked against ours. A namespace that has vanished is started again."""
        known = self._known
        while not (meta := self.namespace.meta()):
            self.namespace.create((known or self.settings).max_history, known.feed if known else None)
        self.check_max_history(meta.max_history, f"namespace {self.namespace.name}")
        if known and known.epoch != meta.epoch:
            self.report_loss("Redis was emptied")
        self._known = meta
        return meta

    def check_max_history(self, stored: int, where: str) -> None:
        wanted = self.settings.max_history
        if "max_history" in self.settings.model_fields_set and stored != wanted:
            raise SlopestreamError(
                f"{where} was built with max_history {stored}; leave the setting out, "
                f"or rebuild with `slopestream verify --repair --max-history {wanted}`"
            )

    def config(self) -> Config:
        """The model's settings, with the namespace's own `max_history`."""
        return self.settings.config().model_copy(update={"max_history": self.meta().max_history})

    # Writing

    def append(
        self, batch: Batch, spans: Sequence[Span] = (), dead: Sequence[DeadLetter] = (), timeout: float = 10
    ) -> str:
        """Add events to the log, and return their position. Waits up to `timeout` for Redis and for room.

        With spans, the events, the dead letters and the offsets are stored together or not at all; after
        OffsetMismatch, read on from `offsets()`. Without spans, a namespace that is fed from Kafka takes
        only an `urgent_part`.
        """
        if spans:
            return self._append(Entry(batch, spans), dead, False, timeout)
        position = ""
        for piece in _pieces(batch):
            position = merge_positions(position, self._append(Entry(piece), dead, is_urgent(piece), timeout))
            dead = ()
        sync_if_embedded(self.redis)
        return position

    def append_weights(self, state: dict[str, Any]) -> None:
        self._append(Entry(weights=state), (), True, timeout=0)

    def _append(self, entry: Entry, dead: Sequence[DeadLetter], urgent: bool, timeout: float) -> str:
        token, deadline, pause = new_token(), time.monotonic() + timeout, 0.01
        while True:
            try:
                position = log.append(self.namespace, token, entry, dead, self.settings.log_limit, urgent)
                if position:
                    return position
                self.meta()
            except Unavailable:
                if time.monotonic() + pause > deadline:
                    raise
                time.sleep(pause)
                pause = min(2 * pause, 0.25)

    def blocked(self) -> str | None:
        """Why only urgent events are taken now, if that is so."""
        if reason := self.namespace.call("GET", "full"):
            return str(reason.decode())
        return log.LOG_FULL if self.log_bytes() >= self.settings.log_limit else None

    def block(self, reason: str, seconds: float) -> None:
        """Take only urgent events for this long."""
        with suppress(Full):  # then Redis itself takes none
            self.namespace.call("SET", "full", reason, "PX", round(seconds * 1000))

    def log_bytes(self) -> int:
        """Of the entries that are not written back yet."""
        total, written = self.namespace.call("HMGET", "meta", "bytes", "written_bytes")
        return int(total or 0) - int(written or 0)

    def head(self) -> EntryId:
        return entry_id(self.namespace.call("HGET", "meta", "head") or b"0-0")

    # Kafka

    def offsets(self) -> Offsets:
        """The next offset to read, for each partition that has one."""
        return {name: int(offset) for name, offset in sorted(self.namespace.fields("offsets").items())}

    def feed(self) -> Feed | None:
        return self.meta().feed

    def set_feed(self, feed: Feed) -> None:
        meta = self.meta()
        self.namespace.call("HSET", "meta", "feed", orjson.dumps(feed))
        self._known = replace(meta, feed=feed)

    def dead_letters(self, n: int = 20) -> list[DeadLetter]:
        """The newest first."""
        return [DeadLetter.decode(stored) for stored in self.namespace.call("LRANGE", "dead", 0, n)[:n]]

    # Watching

    def report(self, role: str, name: str, figures: dict[str, Any], seconds: float = 10) -> None:
        """Say that a process is alive for the next `seconds`. The figures must name no user."""
        self._reports.put(f"{role} {name}", figures, seconds)

    def withdraw(self, role: str, name: str) -> None:
        self._reports.drop(f"{role} {name}")

    def reports(self, role: str | None = None) -> list[Report]:
        found = []
        for key, age, figures in self._reports.read():
            own_role, _, name = key.partition(" ")
            if role in (None, own_role):
                found.append(Report(own_role, name, age, figures))
        return found

    def alert(self, name: str, message: str, seconds: float = ALERT_SECONDS) -> None:
        """Show a message in `status` and the metrics. It replaces the last one of that name."""
        self._alerts.put(name, message, seconds)

    def clear_alert(self, name: str) -> None:
        self._alerts.drop(name)

    def alerts(self) -> list[Alert]:
        return [Alert(*fields) for fields in self._alerts.read()]

    def report_loss(self, what: str) -> None:
        """Redis no longer has events that it acknowledged."""
        if self._known and self._known.feed:
            logger.warning("%s; what it lost is read from Kafka again", what)
            return
        message = f"{what}, and no Kafka topic can replay what it lost; restore a backup or publish again"
        logger.error(message)
        self.alert("data_lost", message)

    def status(self, dead_letters: int = 20) -> Status:
        meta, fields = self.meta(), self.namespace.fields("meta")
        lease, used = self.namespace.call("GET", "lease"), self.namespace.info("memory").get("used_memory")

        def count(name: str) -> int:
            return int(fields.get(name, 0))

        return Status(
            namespace=self.namespace.name,
            format=count("format"),
            max_history=meta.max_history,
            feed=meta.feed,
            events=count("events"),
            events_written=count("written_events"),
            log_bytes=self.log_bytes(),
            written_at=count("written_at") / 1000 or None,
            stored_bytes=count("stored_bytes"),
            redis_bytes=int(used) if used else None,
            lease_holder=lease.decode().rpartition(" ")[0] if lease else None,
            blocked=self.blocked(),
            offsets=self.offsets(),
            dead_letter_count=count("dead_letters"),
            dead_letters=self.dead_letters(dead_letters),
            reports=self.reports(),
            alerts=self.alerts(),
        )


def _pieces(batch: Batch) -> Iterator[Batch]:
    """The batch in parts that are each quick for Redis to take."""
    if len(batch.user) <= ENTRY_ROWS and len(batch.catalog) <= ENTRY_ITEMS:
        yield batch
        return
    for start in range(0, len(batch.catalog), ENTRY_ITEMS):
        yield replace(NO_EVENTS, catalog=batch.catalog[start : start + ENTRY_ITEMS])
    for start in range(0, len(batch.user), ENTRY_ROWS):
        yield batch.take(slice(start, start + ENTRY_ROWS))
