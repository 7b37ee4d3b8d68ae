"""What keeps the demo moving: a stream of events, and people who ask for lists."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from random import Random

from recsys_core.batch import Batch
from recsys_core.events import Event
from streams.client import Client
from streams.demo.audience import Audience
from streams.errors import Unavailable
from streams.service.lifetime import alongside
from streams.worker import Worker

logger = logging.getLogger(__name__)

EVENT_RATE = 120
QUERY_RATE = 40
_TICK = 0.05
_QUERY_ROUND = 0.1
_FIRST_RELEASE_GAP = 12  # seconds


def tide(seconds: float) -> float:
    """How busy it is, around 1."""
    return 1 + 0.25 * math.sin(seconds / 7) + 0.12 * math.sin(seconds / 2.3)


def live_events(audience: Audience, rate: float) -> Iterator[Batch]:
    """An endless stream, of `rate` events a second on average."""
    crowd = audience.crowd()
    began = last = time.monotonic()
    owed = next_release = 0.0
    while True:
        time.sleep(_TICK)
        now = time.monotonic()
        owed += rate * tide(now - began) * min(now - last, 1)  # a stall is not made up for
        last = now
        events: list[Event] = []
        if now - began >= next_release:
            events.append(audience.release())
            # Trends fade over hours, so each release needs longer than the last to rise above the rest.
            next_release += max(_FIRST_RELEASE_GAP, next_release / 6)
        events += islice(crowd, int(owed))
        owed %= 1
        yield Batch.of(events)


@contextmanager
def asking(client: Client, worker: Worker) -> Iterator[None]:
    """Meanwhile, a thread asks for the lists of whoever was active last."""
    random = Random()

    def ask(stopping: threading.Event) -> None:
        while not stopping.wait(_QUERY_ROUND / tide(time.monotonic() * 0.7)):
            users = [event["user_id"] for event in worker.latest_events() if event.get("user_id")]
            try:
                for user_id in random.choices(users or [None], k=round(QUERY_RATE * _QUERY_ROUND)):
                    client.recommend(user_id)
            except Unavailable as error:
                logger.warning("A query of the demo failed: %s", error)

    with alongside("demo-queries", ask):
        yield
