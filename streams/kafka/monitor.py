"""Watches over ingest from a thread of its own: topics, lag, and the report that says whether all is well."""

import logging
import os
import socket
import threading
import time
from contextlib import suppress

from streams.api.queue import expire_unattended
from streams.connection import REDIS_ERRORS, server_info
from streams.errors import SlopestreamError, Unavailable
from streams.kafka.health import ROLE, STALLED_AFTER
from streams.kafka.sink import RedisSink
from streams.kafka.topics import MissingTopic, Topic, Topics
from streams.store import Feed, Store
from streams.store.positions import Offsets

logger = logging.getLogger(__name__)

EVERY = 1.0
REPORT_SECONDS = 15  # outlasts a round in which Kafka does not answer
REMIND_EVERY = 30.0
STUCK_AFTER = 120.0  # seconds for one partition, which in a large backlog waits its turn


class Monitor:
    def __init__(self, store: Store, sink: RedisSink, feed: Feed) -> None:
        self._store, self._sink, self._feed = store, sink, feed
        self._kafka = Topics(store.settings, timeout=3)
        self._known = dict(sink.topics)
        self._compacted: set[str] = set()
        self._ends: Offsets = {}  # Kafka's, as last seen
        self._behind: dict[tuple[str, int], float] = {}  # since when a partition has waited at an offset
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._well_at = self._logged_at = time.monotonic()
        self._logged: str | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="ingest-monitor", daemon=True)

    def __enter__(self) -> None:
        with suppress(Unavailable):
            self._look_at_redis()
        for topic in self._known.values():
            self._warn_if_compacted(topic.name)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join(1)  # it may be waiting for a server that is down

    def _run(self) -> None:
        while not self._stopping.is_set():
            lag, problem = self._look_at_kafka()
            stalled, problem = self._judge(lag, problem)
            sink = self._sink
            figures = {"host": socket.gethostname(), "lag": lag, "partitions": len(sink.partitions or ())}
            figures |= {"events": sink.events, "dead_letters": sink.dead_letters}
            with suppress(SlopestreamError, *REDIS_ERRORS):  # the sink meets the same trouble, and tells
                self._store.report(
                    ROLE, self._name, figures | {"problem": problem, "stalled": stalled}, REPORT_SECONDS
                )
                self._look_at_redis()
                self._look_for_loss()
            self._stopping.wait(EVERY)
        with suppress(SlopestreamError):
            self._store.withdraw(ROLE, self._name)

    def _look_at_redis(self) -> None:
        store = self._store
        if not store.feed():  # Redis was emptied, or restored from before ingest first ran
            store.set_feed(self._feed)
        with suppress(*REDIS_ERRORS):  # INFO may be disabled
            expire_unattended(store.redis, store.settings.namespace)
            server = server_info(store.redis, store.namespace.key("meta"), "server")
            self._sink.redis_id = str(server.get("run_id", "")).encode()

    def _look_at_kafka(self) -> tuple[int | None, str | None]:
        """The lag of this process's partitions, and what is wrong with Kafka."""
        sink, found, problem = self._sink, {}, None
        for name in self._known:
            try:
                found[name] = self._follow(self._kafka.describe(name))
            except Unavailable as error:
                return None, str(error)
            except MissingTopic:
                problem = f"Topic {name} was deleted. It is read again as soon as it is back."
            except SlopestreamError as error:
                return None, str(error)
        sink.topics = found
        partitions = [partition for partition in sink.partitions or () if partition[0] in found]
        ends = self._kafka.ends(partitions)
        if len(ends) < len(partitions):
            return None, problem or "Some partitions have no leader."
        by_key = {found[name].key(number): end for (name, number), end in ends.items()}
        stored = sink.offsets
        lag = sum(max(0, end - stored.get(key, 0)) for key, end in by_key.items())
        self._ends |= by_key
        return None if sink.partitions is None else lag, problem or self._find_stuck(by_key, stored)

    def _find_stuck(self, ends: Offsets, stored: Offsets) -> str | None:
        """The other partitions' progress would hide one that cannot be read."""
        now = time.monotonic()
        places = [(key, stored.get(key, 0)) for key, end in ends.items() if end > stored.get(key, 0)]
        self._behind = {place: self._behind.get(place, now) for place in places if not self._sink.waiting}
        for (key, offset), since in self._behind.items():
            if now - since > STUCK_AFTER:
                return f"Partition {key} does not advance from offset {offset}."
        return None

    def _look_for_loss(self) -> None:
        """What Redis lacks and Kafka cannot replay. The sink finds what retention has taken."""
        sink = self._sink
        current = {topic.key(n): name for name, topic in self._known.items() for n in range(topic.partitions)}
        for key in self._ends.keys() - current.keys():
            if (offset := sink.offsets.get(key, 0)) < self._ends.pop(key):
                self._report_loss(key, offset, "was deleted")
        while sink.went_back:
            key, offset = sink.went_back.popleft()
            if key not in current:
                self._report_loss(key, offset, "was deleted or is no longer followed")
            elif current[key] in self._compacted:
                self._report_loss(key, offset, "is compacted")

    def _report_loss(self, key: str, offset: int, fate: str) -> None:
        message = (
            f"Events may be lost: Redis lacks {key} from offset {offset}, and that topic {fate}. "
            "Restore a backup or publish them again."
        )
        logger.error(message)
        self._store.alert(f"kafka_gap {key}", message)

    def _follow(self, topic: Topic) -> Topic:
        if topic.id != self._known[topic.name].id:
            logger.warning("Topic %s was recreated. It is read from its start.", topic.name)
            self._warn_if_compacted(topic.name)
        self._known[topic.name] = topic
        return topic

    def _warn_if_compacted(self, name: str) -> None:
        self._compacted.discard(name)
        if self._kafka.is_compacted(name):
            self._compacted.add(name)
            logger.warning(
                "Topic %s is compacted: Kafka keeps only the last message of each key. If it is keyed by "
                "user, it loses history and cannot bring back what Redis loses. Set cleanup.policy=delete.",
                name,
            )

    def _judge(self, lag: int | None, problem: str | None) -> tuple[bool, str | None]:
        """Whether ingest is stalled, and what holds it up now. Each change is logged."""
        sink, now = self._sink, time.monotonic()
        problem = sink.waiting or problem
        moving = now - sink.stored_at < 2 * EVERY
        resting = lag == 0 and now - sink.turned_at < 2 * EVERY
        if (moving and sink.waiting) or (not problem and (moving or resting)):
            self._well_at = now
        stalled = now - self._well_at > STALLED_AFTER
        if stalled and not problem:
            joining = sink.partitions is None
            problem = "It cannot join its consumer group." if joining else "The consumer has stopped reading."
        gist = problem and problem[:20]  # the rest may hold a time or an address that keeps changing
        if problem and (gist != self._logged or now - self._logged_at > REMIND_EVERY):
            logger.warning("Ingest is waiting: %s", problem)
            self._logged_at = now
        elif self._logged and not problem:
            logger.info("Ingest goes on.")
        self._logged = gist
        return stalled, problem
