"""Events and queries at a steady pace, from processes of their own."""

import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import orjson
from confluent_kafka import Consumer, Producer


def producer(address, linger_ms=5):
    """Five milliseconds is the default of librdkafka and of Kafka's own client."""
    return Producer({"bootstrap.servers": address, "linger.ms": linger_ms, "socket.nagle.disable": True})


def warm_up_broker(address, rounds=40_000):
    """A new JVM spends most of a core on compiling for a while, which a broker in service is long past."""
    writer = producer(address, linger_ms=0)
    options = {"group.id": "warm-up", "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 0}
    writer.list_topics("warm-up", timeout=30)
    with Consumer({"bootstrap.servers": address, **options}) as reader:
        reader.subscribe(["warm-up"])
        for _ in range(rounds):
            writer.produce("warm-up", b"{}")
            writer.flush()
            reader.poll(0)


def on_schedule(values, rate):
    """Each value at its moment, or at once if that has passed; with the moment."""
    start = time.perf_counter()
    for index, value in enumerate(values):
        due = start + index / rate
        if (early := due - time.perf_counter()) > 0:
            time.sleep(early)
        yield value, due


def _produce(address, events, rate, started):
    kafka = producer(address)
    kafka.list_topics("ratings", timeout=30)
    messages = [(orjson.dumps(event), event["user_id"]) for event in events]
    started.set()
    for message, _ in on_schedule(messages, rate):
        kafka.produce("ratings", *message)
        kafka.poll(0)
    assert kafka.flush(30) == 0


@contextmanager
def arriving(address, frame, rate):
    """Publishes the rows, one a message, while the block runs. Yields a test of whether more are to come."""
    context = multiprocessing.get_context("spawn")
    started = context.Event()
    process = context.Process(target=_produce, args=(address, frame.to_dict("records"), rate, started))
    process.start()
    started.wait(60)
    try:
        yield process.is_alive
    finally:
        process.join()
    assert process.exitcode == 0


def paced_latencies(call, users, rate, going_on):
    """Milliseconds from when each query was due, so that a stall counts against all that it delays."""
    times = []
    for user, due in on_schedule(np.resize(users, 10**6).tolist(), rate):
        call(user)
        times.append((time.perf_counter() - due) * 1000)
        if not going_on():
            break
    return times


def throughput(make_caller, users, callers=8):
    """Queries a second from callers that each send the next when the last is answered."""
    calls = [make_caller() for _ in range(callers)]
    with ThreadPoolExecutor(callers) as pool:
        start = time.perf_counter()
        list(pool.map(lambda call: [call(user) for user in users], calls))
        return callers * len(users) / (time.perf_counter() - start)
