"""Where a write goes: to the namespace's topic if it is fed from Kafka, else straight to the log."""

import logging
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Self

import numpy as np

from recsys_core.batch import FORGET, Batch
from streams.errors import SlopestreamError, Unavailable
from streams.settings import Settings
from streams.store import FedFromKafka, Feed, Full, Store, merge_positions, urgent_part
from streams.store.entries import NO_EVENTS

if TYPE_CHECKING:
    from streams.kafka.writer import Writer

logger = logging.getLogger(__name__)

BRIEF = 1.0  # seconds that a caller who must not wait gives Redis
PATIENT = 10.0  # seconds that one who may gives it, and between notes that the log is still full
LONG_LAG = 100_000  # messages


class Publisher:
    """Thread-safe. With `wait` it sits out a full log, as an import should; without, it raises Unavailable.

    It needs a store, or `settings.kafka`, or both.
    """

    def __init__(self, settings: Settings, store: Store | None = None, wait: bool = False) -> None:
        if not store and not settings.kafka:
            raise SlopestreamError("There is nowhere to publish to. Give --kafka or --redis.")
        self._settings = settings
        self._store = store
        self._wait = wait
        self._lock = threading.Lock()
        self._writer: Writer | None = None
        self._feed: Feed | None = None
        self._route()

    @property
    def destination(self) -> str:
        return f"topic {self._feed.topic}" if self._feed else "the log"

    def publish(self, batch: Batch) -> str:
        """Returns the events' position once they are acknowledged. After a failure, a repeat is harmless."""
        if not len(batch):
            return ""
        if time.monotonic() - self._routed_at > 1:  # ingest may have moved to another topic
            with suppress(Unavailable):
                self._route()
        if self._store and not self._feed:
            try:
                return self._to_log(self._store, batch)
            except FedFromKafka:  # ingest has started since we looked
                self._route()
        return self._to_topic(batch)

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _route(self) -> None:
        settings = self._settings
        stored = self._store.feed() if self._store else None
        brokers = settings.kafka or (stored.brokers if stored else None)
        named = not stored or "topic" in settings.model_fields_set
        if stored and named and settings.topic != stored.topic:
            raise SlopestreamError(
                f"Namespace {settings.namespace} is fed from topic {stored.topic}, not {settings.topic}. "
                "Leave --topic out, or check --namespace."
            )
        feed = Feed(brokers, stored.topic if stored else settings.topic) if brokers else None
        with self._lock:
            if feed and feed != self._feed:
                from streams.kafka.writer import Writer  # librdkafka is loaded only where it is used

                where = {"kafka": feed.brokers, "topic": feed.topic}
                self._writer = Writer(settings.model_copy(update=where), patient=self._wait)
            self._feed, self._routed_at = feed, time.monotonic()

    def _to_topic(self, batch: Batch) -> str:
        assert self._writer
        position = self._writer.write(batch)
        if self._store:
            # The topic has these events, so a Redis that is down is no reason to fail the write.
            with suppress(Unavailable):
                if len(ahead := _cannot_wait(self._store, batch)):
                    shortcut = self._store.append(ahead, timeout=BRIEF)
                    return shortcut if len(ahead) == len(batch) else merge_positions(position, shortcut)
        return position

    def _to_log(self, store: Store, batch: Batch) -> str:
        if self._wait:
            return self._to_log_when_there_is_room(store, batch)
        try:
            return store.append(batch, timeout=0)
        except Full as full:
            urgent = urgent_part(batch)
            if not 0 < len(urgent) < len(batch):
                raise
            store.append(urgent, timeout=BRIEF)
            raise Full(f"{full}; only the events that forget, delete or hide were taken") from None

    def _to_log_when_there_is_room(self, store: Store, batch: Batch) -> str:
        while True:
            try:
                return store.append(batch, timeout=PATIENT)
            except Full as full:
                logger.warning("Waiting: %s.", full)
                time.sleep(0.1)


def _cannot_wait(store: Store, batch: Batch) -> Batch:
    """What goes straight to the log as well, because its turn in the topic may be far off."""
    urgent = urgent_part(batch)
    if not len(urgent) or store.blocked():
        return urgent
    forgetting = urgent.take(np.flatnonzero(urgent.value == FORGET))
    return forgetting if len(forgetting) and _ingest_is_behind(store) else NO_EVENTS


def _ingest_is_behind(store: Store) -> bool:
    lags = [report.figures["lag"] for report in store.reports("ingest")]
    return not lags or None in lags or sum(lags) > LONG_LAG
