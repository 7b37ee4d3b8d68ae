"""`slopestream serve` on its embedded Redis, with no Kafka to read anything from again."""

import time

from streams import Client
from streams.connection import connect
from streams.embedded import redis_for
from streams.errors import Unavailable
from streams.settings import Settings
from streams.store import Store
from tests.faults.deployment import in_the_background
from tests.faults.truth import Stream, Truth
from tests.support import ended, wait_until

MAX_HISTORY = 20


def test_every_acknowledged_write_survives_kill_9(processes):
    stream, unacknowledged = Stream(seed=2, users=100, items=200), []
    service = processes.start("serve", max_history=MAX_HISTORY, lease_seconds=1).wait_ready()

    def write():
        """Only the events whose call failed are sent again."""
        unacknowledged[:] = unacknowledged or stream.take(20)
        try:
            client.update(unacknowledged)
            unacknowledged.clear()
        except Unavailable:
            time.sleep(0.1)

    with Client(service.url, timeout=1) as client, in_the_background(write, pause=0.02):
        for kill in (service.kill_all, service.kill):
            goal = len(stream) + 1000
            wait_until(lambda goal=goal: len(stream) > goal, what="writes")
            family = service.descendants()
            kill()
            wait_until(lambda family=family: all(map(ended, family)), what="no server to be left")
            service.start().wait_ready()

    truth = Truth(stream, MAX_HISTORY)
    with Client(service.url) as client:
        if unacknowledged:
            client.update(unacknowledged)
        settings = Settings(data_dir=processes.folder / ".slopestream")
        with redis_for(settings) as url, connect(url) as redis:
            store = Store(redis, settings)
            wait_until(lambda: store.status().log_bytes == 0, what="the write-back")
            truth.check_stored(store)
        truth.check_answers(client)
