"""The ingest process: messages from Kafka go through the decoder into Redis's log, each exactly once."""

import asyncio
import gc
import logging
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import uvloop
from aiokafka.errors import KafkaConnectionError

from streams.connection import connect
from streams.errors import Unavailable
from streams.kafka.decoding import decoders
from streams.kafka.driver import consume
from streams.kafka.monitor import REMIND_EVERY, Monitor
from streams.kafka.rescue import rescue_unparsed_records
from streams.kafka.sink import RedisSink
from streams.kafka.topics import Topics, prepare
from streams.settings import Settings
from streams.store import Feed, Store

logger = logging.getLogger(__name__)

T = TypeVar("T")

MOST_STARTS = 10


def run_ingest(settings: Settings, redis_url: str) -> None:
    """Blocks until SIGTERM or SIGINT. Waits for servers that are down; raises what waiting cannot cure."""
    # The monitor says once what these would say ten times a second.
    for name in ("aiokafka", "faust", "mode"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        by_topic = decoders(settings)
        topics = _patiently(lambda: prepare(settings))
        store = _patiently(lambda: Store(connect(redis_url), settings))
        feed = Feed(settings.kafka or "", settings.topic)
        _patiently(lambda: store.set_feed(feed))
        sink = RedisSink(store, by_topic, topics)
        rescue_unparsed_records(settings)
        # A fetch makes many short-lived objects, and each full collection would walk all of Faust.
        gc.freeze()
        gc.set_threshold(100_000)
        with Monitor(store, sink, feed):
            _until_signalled(settings, sink)


def _patiently(attempt: Callable[[], T]) -> T:
    logged_at = -REMIND_EVERY
    while True:
        try:
            return attempt()
        except Unavailable as error:
            if time.monotonic() - logged_at >= REMIND_EVERY:
                logger.warning("Ingest is waiting: %s", error)
                logged_at = time.monotonic()
            time.sleep(0.5)


async def _consume_once_kafka_answers(settings: Settings, sink: RedisSink) -> None:
    """The broker may go down just as the app starts. A start that fails leaks its loop, so there are few."""
    topics = list(sink.topics)
    for _ in range(MOST_STARTS):
        with suppress(KafkaConnectionError):
            await consume(settings, topics, sink)
        kafka = Topics(settings, timeout=2)
        while True:
            with suppress(Unavailable):
                await asyncio.to_thread(kafka.describe, settings.topic)
                break
            await asyncio.sleep(0.5)
    raise Unavailable(f"Kafka at {settings.kafka} answers, but the consumer cannot connect to it.")


def _until_signalled(settings: Settings, sink: RedisSink) -> None:
    # Not asyncio.run, which at the end would wait for tasks that wait for a broker.
    loop = uvloop.new_event_loop()
    asyncio.set_event_loop(loop)
    running = loop.create_task(_consume_once_kafka_answers(settings, sink))
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, running.cancel)
    with suppress(asyncio.CancelledError):
        loop.run_until_complete(running)
