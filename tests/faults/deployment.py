"""Ingest processes and workers on one namespace, with a producer, and the check that ends every fault."""

import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from confluent_kafka import Producer

from streams import Client
from streams.connection import connect
from streams.errors import Unavailable
from streams.settings import Settings
from streams.store import Store
from streams.store.positions import entry_text
from tests.faults.truth import Stream, Truth
from tests.support import Processes, RedisServer, wait_until
from tests.support.proxy import Proxy

LEASE_SECONDS = 1.5
PATIENCE = 90  # seconds; only a failing run waits this long
_PRODUCER = {
    "enable.idempotence": True,  # so that the topic holds each event once, whatever befalls the broker
    "queue.buffering.max.messages": 0,  # no limit
    "reconnect.backoff.max.ms": 500,
    "log_level": 0,
}


class ProxiedRedis:
    """One server behind a proxy, so that a fault can lose replies or put another server in its place."""

    def __init__(self, folder):
        self._folder = folder
        self._stack = ExitStack()

    def new_server(self):
        return self._stack.enter_context(RedisServer(self._folder / f"redis-{uuid.uuid4().hex[:6]}"))

    def __enter__(self):
        self.server = self.new_server()
        self.proxy = self._stack.enter_context(Proxy(self.server.port))
        self.url = self.proxy.url
        return self

    def __exit__(self, *_):
        self._stack.close()


class Deployment:
    """`kafka` and `redis` are running servers. `size` is the number of ingest processes, and of workers."""

    def __init__(self, folder, kafka, redis, size=3, stream=None, max_history=20, rate=200):
        self.kafka, self.redis, self.size = kafka, redis, size
        self.stream = Stream(seed=1, users=100, items=200) if stream is None else stream
        self.max_history, self.rate = max_history, rate
        self.namespace = f"faults-{uuid.uuid4().hex[:8]}"
        self.processes = Processes(
            folder,
            redis=redis.url,
            namespace=self.namespace,
            max_history=max_history,
            lease_seconds=LEASE_SECONDS,
        )

    def __enter__(self):
        reading = {"topic": self.namespace, "create_topic": True, "kafka_session_timeout": 2}
        start = self.processes.start
        with ExitStack() as stack:
            stack.enter_context(self.processes)
            self.ingests = [start("ingest", kafka=self.kafka.address, **reading) for _ in range(self.size)]
            self.workers = [start("worker") for _ in range(self.size)]
            self.wait_until_whole()
            self._producer = Producer({"bootstrap.servers": self.kafka.address, **_PRODUCER})
            self._stack = stack.pop_all()
        return self

    def __exit__(self, kind, *_):
        self._stack.close()
        if kind:
            print(self.processes.logs())

    # Events

    def send(self, count):
        for event in self.stream.take(count):
            # A tenth have no key, so one user's events arrive in any order.
            key = None if event["timestamp"] % 20 == 0 else event["user_id"]
            self._producer.produce(self.namespace, json.dumps(event), key)
        self._producer.poll(0)

    @contextmanager
    def traffic(self):
        """Events arrive all the while."""
        with in_the_background(lambda: self.send(max(self.rate // 20, 1)), pause=0.05):
            yield

    # Watching

    @contextmanager
    def store(self):
        """On a new connection, which knows of any failover."""
        with connect(self.redis.url) as redis:
            yield Store(redis, Settings(namespace=self.namespace))

    def wait(self, condition, what):
        """Until `condition(status)` gives something true, which is returned."""

        def holds():
            with self.store() as store:
                return condition(store.status(dead_letters=0))

        return wait_until(holds, PATIENCE, what=what, ignoring=Unavailable, interval=0.1)

    def lease_holder(self, other_than=None):
        def holder(status):
            alive = {each.pid: each for each in self.workers if each.running and each is not other_than}
            return status.lease_holder and alive.get(pid_of(status.lease_holder))

        return self.wait(holder, "a lease holder")

    def wait_for_write_back(self):
        """Until events that Redis does not have yet are in its statistics. It needs `traffic`."""
        before = self.wait(lambda status: status, "Redis").events
        self.wait(lambda status: status.events_written > before, "a write-back")

    def wait_until_whole(self):
        def all_report(status):
            for process in self.ingests + self.workers:
                assert process.running, f"{process.log.name} ended:\n{process.output[-3000:]}"
            pids = {pid_of(report.name) for report in status.reports}
            return all(ingest.pid in pids for ingest in self.ingests)

        for worker in self.workers:
            worker.wait_ready()
        self.wait(all_report, "every ingest process")

    def check(self):
        """Each event was stored once, and Redis and every worker equal the batch computation."""
        assert self._producer.flush(PATIENCE) == 0, "Kafka did not take every event"
        self.wait_until_whole()
        sent = len(self.stream)
        status = self.wait(lambda s: s.events_written >= sent and s, f"{sent:,} events to be written back")
        assert status.events == sent, f"{status.events:,} events were stored, and {sent:,} sent"
        losses = [alert for alert in status.alerts if not alert.name.endswith("_full")]
        assert not losses and not status.dead_letter_count, (losses, status.dead_letter_count)

        truth = Truth(self.stream, self.max_history)
        with self.store() as store:
            truth.check_stored(store)
            head = entry_text(store.head())
        lists = []
        for worker in self.workers:
            with Client(worker.url, timeout=PATIENCE) as client:
                client.wait_for(head)
                truth.check_answers(client)
                lists.append(client.recommend_many([f"u{user}" for user in range(50)]))
        assert all(each == lists[0] for each in lists), "the workers give different lists"


def pid_of(name):
    """A process calls itself HOST:PID, and a worker adds a token."""
    return int(name.split(":")[1])


@contextmanager
def in_the_background(step, pause):
    """Repeat `step` in a thread for the length of the block, and then raise what it raised."""
    done = threading.Event()

    def repeat():
        while not done.wait(pause):
            step()

    with ThreadPoolExecutor(1) as pool:
        repeating = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        repeating.result()
