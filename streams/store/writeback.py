"""Turning the log into stored statistics. The steps of a round, in order:

1. `stage`    apply the entries to a ledger, and write what changed as loose segments
2. `compact`  merge the segments that are due, into more loose ones
3. `commit`   check the lease and the chain, and swap the manifest: the only step that readers see
4. `collect`  delete the segments that no manifest names
5. `trim`     delete the log entries that the statistics hold

The writer has a ledger of its own and sums stored segments, so it never touches a model that answers
queries. After any failure it is out of step with Redis, and a new one must be made.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from recsys_core.batch import FORGET, Batch
from recsys_core.config import Config
from streams.store import log
from streams.store.dead_letters import Eraser
from streams.store.draft import Draft
from streams.store.entries import urgent_part
from streams.store.erasure import forgotten_until, without_forgotten
from streams.store.lease import Lease
from streams.store.ledger_tables import LedgerTables
from streams.store.log import Backlog, Record
from streams.store.positions import EntryId
from streams.store.snapshot import Snapshot

STEPS = ("stage", "compact", "commit", "collect", "trim")
ROUND_EVENTS = 1_000_000
COMPACT_SECONDS = 0.05  # a round may spend this on compaction, or as long as staging took


class Writer:
    def __init__(self, lease: Lease, config: Config, keep_seconds: float) -> None:
        snapshot = Snapshot.fetch(lease.namespace, pairs=False)
        self.manifest = snapshot.manifest
        self.ledger = snapshot.ledger(config)
        self.backlog = Backlog(self.manifest.reader(lease.namespace), ROUND_EVENTS)
        self._namespace = lease.namespace
        self._keep_seconds = keep_seconds
        self._draft = Draft(lease, self.manifest)
        self._tables = LedgerTables(self._draft, self.ledger)
        self._eraser = Eraser(lease.namespace, lambda user_id: forgotten_until(user_id, self.ledger) >= 0)
        self._scanned = self.manifest.progress.link  # how far `write_urgent` has looked
        self._compacted = False
        self.collect()  # what an earlier writer left

    def write_back(self, until: EntryId | None = None, most_events: int = ROUND_EVENTS) -> int:
        """One round, over the log up to an entry. Returns how many entries it took."""
        self.backlog.fill()
        records = self.backlog.take(min(most_events, ROUND_EVENTS), until)
        started = time.thread_time()
        if records:
            self.stage(records)
        if not self._compacted:
            self.compact(max(COMPACT_SECONDS, time.thread_time() - started))
        if records or self._draft.changed:
            self.commit()
            self.collect()
        self.trim()
        return len(records)

    def stage(self, records: Sequence[Record]) -> None:
        self._store(Batch.join([entry.batch for _, entry in records]))
        for record in records:
            self.manifest.progress.advance(*record)

    def compact(self, seconds: float) -> None:
        self._compacted = self._tables.compact(seconds)

    def commit(self) -> None:
        self._draft.commit()
        self.backlog.reader.generation = self.manifest.generation

    def collect(self) -> None:
        self._draft.collect()

    def trim(self) -> None:
        self._draft.trim(self._keep_seconds)
        if self.ledger.forgotten:
            self._eraser.sweep(())

    def write_urgent(self) -> None:
        """While memory is full: store forgettings, deletions and hidings ahead of their turn.

        The position does not move. Applying them again in their turn changes nothing.
        """
        start = max(self._scanned, self.manifest.progress.link)
        urgent, named, self._scanned = [], False, start
        for link, entry in self._read_from(start):
            self._scanned = link
            if len(part := urgent_part(entry.batch)):
                urgent.append(part)
            named = (
                named
                or (part.value == FORGET).any()
                or without_forgotten(entry.batch, self.ledger) is not entry.batch
            )
        if urgent:
            self._draft.even_when_full = True
            self._store(Batch.join(urgent))
            self.commit()
            self._draft.even_when_full = False
            self.collect()
        if named:
            self._erase_from_log()
        self.trim()

    def _erase_from_log(self) -> None:
        for link, entry in self._read_from(self.manifest.progress.link):
            if link > self._scanned:
                break
            if (rest := without_forgotten(entry.batch, self.ledger)) is not entry.batch:
                erased = entry.erased + len(entry.batch) - len(rest)
                rest_entry = replace(
                    entry, batch=rest, erased=erased, needs_generation=self.manifest.generation
                )
                log.rewrite(self._namespace, link, rest_entry)

    def _read_from(self, link: log.Link) -> Iterator[Record]:
        return replace(self.backlog.reader, last=link).read_all()

    def _store(self, batch: Batch) -> None:
        if len(batch):
            if erased := self._tables.add(batch):
                self._eraser.sweep(erased)
            self.manifest.clock, self._compacted = self.ledger.clock.newest, False
