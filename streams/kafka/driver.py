"""The Faust app, and all that reaches into Faust or aiokafka. Each change to them says why it is needed.

The app works in lockstep: ask the sink where to read, fetch, hand the whole fetch to the agent, wait for it.
Only the sink moves its cursors, so whatever Faust drops on the way, as at a rebalance, is simply read again.
"""

import asyncio
import logging
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import aiokafka
import faust
import uvloop
from aiokafka import TopicPartition, errors
from aiokafka.consumer.fetcher import PartitionRecords
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.coordinator.protocol import ConsumerProtocolMemberMetadata
from aiokafka.protocol.metadata import MetadataRequest
from faust.tables import TableManager
from faust.transport.drivers import aiokafka as base
from faust.types import TP, ConsumerMessage
from mode.threads import WorkerThread

from streams.errors import SlopestreamError
from streams.kafka.security import aiokafka_options
from streams.kafka.turns import Cursor, Fetched, Sink
from streams.pacing import Pacer
from streams.settings import Settings

logger = logging.getLogger(__name__)
_faust_logger = logging.getLogger("faust")  # else our subclasses would chatter under our name

POLL = 0.5  # seconds that a turn waits for messages
MAX_RECORDS = 20_000  # in one turn
COMMIT_EVERY = 1.0
WORTH_A_TURN = 256 * 1024  # bytes

# aiokafka lets the broker create any topic that it asks about, which would bring back a deleted source.
aiokafka.client.MetadataRequest = partial(MetadataRequest, allow_auto_topic_creation=False)
# It copies each compiled record into a Python object, and the compiled one has all that we need.
PartitionRecords._consumer_record = lambda _self, _partition, record: record

_REFUSALS = (
    errors.GroupAuthorizationFailedError,
    errors.TopicAuthorizationFailedError,
    errors.InvalidSessionTimeoutError,
    errors.InconsistentGroupProtocolError,
)


def _assignor(sink: Sink) -> type:
    """Shares the partitions among the members that write to one Redis.

    Two deployments with the same namespace share a group, and each would silently get half of the events.
    """

    class ByRedis(RoundRobinPartitionAssignor):  # type: ignore[misc]
        name = "slopestream"

        @classmethod
        def metadata(cls, topics: Collection[str]) -> Any:
            return ConsumerProtocolMemberMetadata(cls.version, list(topics), sink.redis_id)

        @classmethod
        def assign(cls, cluster: Any, members: dict[str, Any]) -> dict[str, Any]:
            teams: dict[bytes, dict[str, Any]] = defaultdict(dict)
            for member, metadata in members.items():
                teams[metadata.user_data][member] = metadata
            share = super().assign
            return {member: part for team in teams.values() for member, part in share(cluster, team).items()}

    return ByRedis


class _Thread(base.AIOKafkaConsumerThread):  # type: ignore[misc]
    """Owns the aiokafka consumer. Heartbeats run here, so a sink that blocks does not lose the group."""

    logger = _faust_logger
    Worker = type("Daemon", (WorkerThread,), {"daemon": property(lambda _: True, lambda *_: None)})

    _assignment: Any = None
    _at: Collection[Cursor] = ()  # where aiokafka stands, within that assignment
    _committed: dict[Any, int] | None = None
    _committed_at = 0.0
    _commit_task: "asyncio.Task[None] | None" = None

    def _create_worker_consumer(self, _transport: Any) -> Any:
        settings, self._pacer = self.app.options, Pacer()
        session = round(settings.kafka_session_timeout * 1000)
        return aiokafka.AIOKafkaConsumer(
            **aiokafka_options(settings),
            group_id=settings.namespace,
            partition_assignment_strategy=[_assignor(self.app.sink)],
            isolation_level="read_committed",  # Faust's would count aborted transactions
            auto_offset_reset="none",  # any other choice skips lost messages in silence
            enable_auto_commit=False,
            fetch_max_wait_ms=round(POLL * 1000),  # a seek waits for the fetch in flight
            metadata_max_age_ms=min(session, 5000),  # finds added partitions
            session_timeout_ms=session,
            heartbeat_interval_ms=min(session // 4, 1000),
            max_poll_interval_ms=60_000,
        )

    def run(self, work: Coroutine[Any, Any, Any]) -> "asyncio.Future[Any]":
        """Faust's own way into this thread costs more, and cannot be cancelled."""
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self.thread_loop))

    async def check_group(self) -> None:
        """After a group error aiokafka waits until someone has looked at it, and Faust never does."""
        if coordinator := self._consumer._coordinator:
            try:
                coordinator.check_errors()
            except errors.KafkaError as error:
                if coordinator._coordination_task.done():
                    raise
                self._note(error)
            if (fetching := self._consumer._fetcher._fetch_task).done():
                fetching.result()  # else its death would look like a quiet topic

    async def fetch(self, cursors: list[Cursor]) -> list[Fetched]:
        consumer = self._consumer
        assignment = consumer._subscription.subscription.assignment
        wanted = {TopicPartition(cursor.topic, cursor.partition): cursor for cursor in cursors}
        wanted = {tp: cursor for tp, cursor in wanted.items() if assignment and tp in assignment.tps}
        at = self._at if assignment is self._assignment else ()
        self._assignment, self._at = assignment, ()  # after a turn that ends early, all seek again
        if not wanted:
            with consumer._subscription.fetch_context():  # counts as polling, which keeps us in the group
                await asyncio.sleep(POLL / 5)
            return []
        for tp, cursor in wanted.items():
            if cursor not in at:
                consumer.seek(tp, cursor.offset)
        self._commit_for_monitors(wanted)
        try:
            return await self._read(wanted, assignment)
        except errors.KafkaError as error:
            if assignment.active:  # else it is about offsets that we have yet to seek to
                self._note(error)
                await asyncio.sleep(POLL)
            return []

    async def _read(self, wanted: dict[Any, Cursor], assignment: Any) -> list[Fetched]:
        consumer = self._consumer
        try:
            records = await consumer.getmany(*wanted, timeout_ms=POLL * 1000, max_records=MAX_RECORDS)
        except errors.OffsetOutOfRangeError as error:
            if not assignment.active:
                return []
            return [await self._first_offset(tp, wanted[tp]) for tp in error.args[0]]
        self._let_gather(self._pacer.pause_after(sum(map(len, records.values())), time.monotonic()))
        if not assignment.active:
            return []
        # The position, unlike the last record's offset, is past any trailing transaction marker.
        ends = {tp: assignment.state_value(tp).position for tp in wanted}
        self._at = {Cursor(*wanted[tp][:3], end) for tp, end in ends.items()}
        return [
            Fetched(wanted[tp], end, records.get(tp, ()))
            for tp, end in ends.items()
            if end != wanted[tp].offset
        ]

    def _let_gather(self, seconds: float) -> None:
        """The broker holds the next fetch so long. A sleep would not do, as aiokafka fetches ahead."""
        fetcher = self._consumer._fetcher
        fetcher._fetch_min_bytes = WORTH_A_TURN if seconds else 1
        fetcher._fetch_max_wait_ms = round((seconds or POLL) * 1000)

    async def _first_offset(self, tp: Any, cursor: Cursor) -> Fetched:
        first = (await self._consumer.beginning_offsets([tp]))[tp]
        return Fetched(cursor, first, out_of_range=True, read_before=bool(await self._consumer.committed(tp)))

    def _commit_for_monitors(self, wanted: dict[Any, Cursor]) -> None:
        """Tells Kafka what Redis has stored. Nothing is ever read from these offsets."""
        if time.monotonic() - self._committed_at < COMMIT_EVERY:
            return
        offsets = {tp: cursor.offset for tp, cursor in wanted.items() if cursor.offset}

        async def commit() -> None:
            with suppress(errors.KafkaError, errors.IllegalStateError):
                await self._consumer.commit(offsets)
                self._committed = offsets

        self._committed_at = time.monotonic()
        if offsets and offsets != self._committed and (not self._commit_task or self._commit_task.done()):
            self._commit_task = asyncio.create_task(commit())

    def _note(self, error: Exception) -> None:
        if isinstance(error, _REFUSALS):
            raise SlopestreamError(
                f"Kafka refused ingest: {error}. It needs to read its topics and the group "
                f"{self.app.options.namespace}, with a --kafka-session-timeout that the broker allows."
            )
        logger.warning("Kafka: %s. Trying again.", error)


class _Consumer(base.Consumer):  # type: ignore[misc]
    logger = _faust_logger

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon, thread_loop=uvloop.new_event_loop())

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[Any, Any]]:
        """A whole fetch travels as one message, because Faust spends about 50 µs on each."""
        app = self.app
        try:
            fetched = await self._thread.run(self._thread.fetch([] if app.busy else app.sink.cursors()))
        except Exception as error:
            app.fail(error)
            await asyncio.sleep(POLL)
            return
        if fetched:
            topic, partition, *_ = fetched[0].cursor
            route = TP(topic, partition)
            app.taken.clear()
            # Always offset 0: Faust drops a message whose offset is below the last, as in a recreated topic.
            message = ConsumerMessage(topic, partition, 0, 0, 0, (), None, fetched, None, 0, 0, route)
            message.generation_id = app.consumer_generation_id
            yield route, message
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL):
                    await app.taken.wait()

    async def seek_to_committed(self) -> dict[Any, int]:
        """Faust would go to Kafka's committed offsets after each rebalance. Only Redis's count."""
        return {}

    def verify_event_path(self, now: float, tp: Any) -> None:
        """Faust's own stall warnings misread the clock and our offsets. The health check does this job."""


class _Transport(base.Transport):  # type: ignore[misc]
    Consumer = _Consumer


class _NoTables(TableManager):  # type: ignore[misc]
    logger = _faust_logger

    async def on_start(self) -> None:
        """Without the second that Faust waits for tables to be declared."""
        await self._update_channels()
        await self.recovery.start()


class _App(faust.App):  # type: ignore[misc]
    logger = _faust_logger

    class BootStrategy(faust.App.BootStrategy):  # type: ignore[misc]
        enable_kafka_producer = False
        enable_sensors = False

    def __init__(self, settings: Settings, topics: Sequence[str], sink: Sink, folder: str) -> None:
        super().__init__(
            "slopestream",
            broker="kafka://",  # the consumer is given the real addresses
            datadir=folder,  # else it writes to the current folder
            web_enabled=False,  # else it listens on every interface
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_wait_empty=False,
            stream_recovery_delay=0,
            TableManager=_NoTables,
        )
        self.options, self.sink = settings, sink
        self.busy, self.taken = False, asyncio.Event()
        self.failure: BaseException | None = None
        self.agent(self.topic(*topics, value_serializer="raw", acks=False), name="ingest")(self._ingest)
        self.on_partitions_assigned.connect(self._assigned)
        self.on_partitions_revoked.connect(self._revoked)

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def fail(self, error: BaseException) -> None:
        self.failure = self.failure or error

    async def _assigned(self, _app: Any, partitions: set[Any], **_: Any) -> None:
        self.sink.assign({(tp.topic, tp.partition) for tp in partitions})

    async def _revoked(self, *_: Any, **__: Any) -> None:
        self.sink.assign(None)

    async def _ingest(self, stream: AsyncIterator[list[Fetched]]) -> None:
        async for fetched in stream:
            self.busy = True
            try:
                await self.sink.take(fetched)
            except Exception as error:
                self.fail(error)  # Faust would restart the agent and go on as if nothing had happened
            finally:
                self.busy = False
                self.taken.set()


async def consume(settings: Settings, topics: Sequence[str], sink: Sink) -> None:
    """Feeds the sink until cancelled. Raises whatever the sink or the app fails with."""
    with tempfile.TemporaryDirectory(prefix="slopestream-") as folder:
        app = _App(settings, topics, sink, folder)
        starting = asyncio.create_task(app.start())  # it ends only once the group is joined
        try:
            # In a loop that Faust does not own, a crashed app just stands still.
            while not (
                failure := app.failure or app.crash_reason or (starting.done() and starting.exception())
            ):
                await asyncio.sleep(POLL)
                thread = app.consumer._thread
                if thread._consumer and thread.thread_loop.is_running():
                    await thread.run(thread.check_group())
            raise failure
        finally:
            starting.cancel()
            # Leaving the group hands the partitions on at once, but takes a broker.
            await asyncio.wait([asyncio.create_task(app.stop())], timeout=3)
