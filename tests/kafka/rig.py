"""A namespace with its topics, a way to write to them, and a view of what ingest has stored."""

import json
import shutil
import sys

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

from recsys_core.batch import Batch
from streams.connection import connect
from streams.kafka.topics import MissingTopic, Topics
from streams.settings import Settings
from streams.store import Store
from streams.store.entries import Entry
from tests.support import Process, wait_until

# `run_ingest` alone, so that a fault here is ingest's.
_MAIN = """
import json, logging, os
from streams.errors import SlopestreamError
from streams.kafka import health
from streams.settings import Settings
health.STALLED_AFTER = 2
from streams.kafka.ingest import run_ingest
logging.basicConfig(level="INFO", format="%(relativeCreated)d %(levelname)s %(message)s")
exec(os.environ["SLOPESTREAM_PRELUDE"])
try:
    run_ingest(Settings(**json.loads(os.environ["SLOPESTREAM_RIG"])), os.environ["SLOPESTREAM_REDIS"])
except SlopestreamError as error:
    raise SystemExit(str(error))
"""

needs_kcat = pytest.mark.skipif(not shutil.which("kcat"), reason="kcat is not installed")


def rating(user, item="i", value=4, **more):
    return {"user_id": user, "item_id": item, "rating": value, **more}


class Rig:
    def __init__(self, broker, redis_url, name, folder, **options):
        self.broker, self.redis_url, self.folder, self.topic = broker, redis_url, folder, name
        self.options = {"kafka": broker.address, "namespace": name, "topic": name}
        # The mock takes three seconds over a first join, and a shorter session never outlasts that.
        self.options |= {"kafka_session_timeout": 2 if broker.real else 5} | options
        self.store = Store(connect(redis_url), self.settings())
        self.admin = AdminClient({"bootstrap.servers": broker.address, "log_level": 0})
        self.topics = Topics(self.settings())
        self.started = []

    def settings(self, **options):
        return Settings(**self.options | options)

    def create(self, topic=None, partitions=2, config=None):
        topic = topic or self.topic
        if self.broker.real:
            self.admin.create_topics([NewTopic(topic, partitions, config=config or {})])[topic].result()
        else:
            self.producer().list_topics(topic)
        wait_until(lambda: self.topics.describe(topic), ignoring=MissingTopic)

    def exists(self, topic):
        return topic in self.admin.list_topics(timeout=10).topics

    def config(self, topic):
        (answer,) = self.admin.describe_configs([ConfigResource("topic", topic)]).values()
        return {name: entry.value for name, entry in answer.result().items()}

    def producer(self, **options):
        base = {"bootstrap.servers": self.broker.address, "log_level": 0, "message.max.bytes": 5_000_000}
        return Producer(base | {"enable.idempotence": True, "retry.backoff.ms": 20} | options)

    def send(self, messages, topic=None, producer=None, **arguments):
        """Dicts go as JSON; bytes and None as they are."""
        producer, errors = self.producer() if producer is None else producer, []
        for message in messages:
            value = json.dumps(message) if isinstance(message, dict) else message
            producer.produce(
                topic or self.topic, value, on_delivery=lambda e, _: errors.append(e), **arguments
            )
        assert producer.flush(30) == 0 and not any(errors)

    def start(self, prelude="", redis_url=None, **options):
        command = (sys.executable, "-c", _MAIN)
        variables = {"rig": self.options | options, "redis": redis_url or self.redis_url, "prelude": prelude}
        self.started.append(Process("ingest", folder=self.folder, command=command, **variables).start())
        return self.started[-1]

    def events(self):
        """All events in the log. No worker runs, so nothing trims it."""
        namespace = self.store.namespace
        chain = namespace.call("XRANGE", "log", "-", "+")
        bodies = [namespace.call("HGET", "bodies", fields[b"token"]) for _, fields in chain]
        return list(Batch.join([Batch.of([]), *(Entry.decode(body).batch for body in bodies)]).events())

    def users(self):
        return sorted(event.user_id for event in self.events())

    def wait_for_users(self, users):
        """Exactly these, so a lost event fails and so does a doubled one."""
        expected = sorted(users)
        wait_until(lambda: self.store.status(0).events >= len(expected), what=f"{len(expected)} events")
        assert self.users() == expected

    def figures(self):
        return [report.figures for report in self.store.reports("ingest")]

    def wait_until_idle(self, processes=1):
        wait_until(lambda: [each["lag"] for each in self.figures()] == [0] * processes, what="no lag")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill_all()
            print(f"--- {process.log.name}\n{process.output[-3000:]}")
