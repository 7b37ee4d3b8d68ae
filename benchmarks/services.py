"""The running service on real Kafka and Redis, with everything on this machine."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import orjson
import psutil
import pyarrow as pa

from benchmarks import hashes, traffic
from benchmarks.checks import check_slope_one
from benchmarks.report import Row, median_ms, seconds
from benchmarks.transports import http_caller, rpc_caller
from recsys_core.recommender import warm_up
from recsys_core.tables import batch_of_table
from streams import Client
from streams.connection import connect
from streams.publisher import Publisher
from streams.settings import Settings
from streams.store import Store
from streams.store.pairs import read_pair
from tests.support import Processes, RedisServer, free_port, wait_until
from tests.support.kafka import Kafka


class Service:
    """A broker, Redis, ingest and one worker, with default settings."""

    def __init__(self, stack, folder):
        self.kafka = stack.enter_context(Kafka(folder / "kafka", heap="1g", long_run=True))
        traffic.warm_up_broker(self.kafka.address)
        self.redis = stack.enter_context(RedisServer(folder / "redis"))
        self.processes = stack.enter_context(Processes(folder, redis=self.redis.url))
        warm_up()  # else the empty worker would hold the compiler's memory
        self.worker = self.processes.start("worker").wait_ready()
        # It is paused while the backlog is published, and must not lose its partitions meanwhile.
        self.ingest = self.processes.start("ingest", kafka=self.kafka.address, kafka_session_timeout=120)
        self.store = Store(connect(self.redis.url), Settings())
        self.client = Client(self.redis.url, timeout=600)
        wait_until(lambda: any(r.figures["partitions"] for r in self.store.reports("ingest")), 60)

    def settle(self):
        """Wait until all is written back, and then for any merging of segments."""
        wait_until(lambda: self.store.log_bytes() == 0, 600, interval=0.2)
        time.sleep(3)

    def cpu_seconds(self):
        return sum(sum(each.cpu_times()[:2]) for each in (*_family(self.worker), *_family(self.ingest)))

    def used(self):
        return self.redis.client.info("memory")["used_memory"]


def _family(process):
    """With its children, such as the lease holder's writer."""
    return [psutil.Process(process.pid), *process.descendants()]


def _resident(process):
    return sum(each.memory_info().rss for each in _family(process))


def measure(frame, found, folder):
    users = frame.user_id.drop_duplicates().sample(2000, replace=True, random_state=0).tolist()
    with RedisServer(folder / "hashes") as server:
        hash_rate, hash_bytes = hashes.measure(frame, server.client)
    # The last tenth arrives live.
    backlog, fast, steady, slow = np.split(
        np.arange(len(frame)), (len(frame) * np.array([0.9, 0.97, 0.994])).astype(int)
    )

    with ExitStack() as stack:
        service = Service(stack, folder)
        service.settle()  # and the writer's process has started
        empty_worker, empty_redis = _resident(service.worker), service.used()
        rate = _drain_backlog(service, frame.iloc[backlog], users[0])
        yield Row("Kafka backlog to queryable", rate, "events/s", "Redis hashes", hash_rate, 200)
        service.settle()
        yield from _queries(service, users)

        with traffic.arriving(service.kafka.address, frame.iloc[fast], 5000) as going_on:
            times = traffic.paced_latencies(rpc_caller(service.redis.url), users, 200, going_on)
        yield Row("Query p99 at 5,000 events/s", np.percentile(times, 99), "ms", target=10)
        service.settle()
        yield from _freshness(service, frame.iloc[steady])
        service.settle()
        yield from _quiet(service, frame.iloc[slow])
        check_slope_one(service.client, frame, users[:3])

        pairs = service.store.reports("worker")[0].figures["pairs"]
        work = "Worker memory for each directed pair"
        yield Row(
            f"{work}, after streaming", (_resident(service.worker) - empty_worker) / pairs, "B", target=24
        )
        stored = (service.used() - empty_redis) / pairs
        yield Row("Redis memory for each directed pair", stored, "B", target=8)
        yield Row("Redis memory for each directed pair", stored, "B", "Redis hashes", hash_bytes)

        service.worker.stop()
        ready = seconds(lambda: service.worker.start().wait_ready())
        peer = ("Surprise Slope One fit", found["fit"], 5) if "fit" in found else ()
        yield Row("A new worker, from launch to ready", ready, "s", *peer)
        check_slope_one(service.client, frame, users[3:6])
        service.settle()
        yield Row(f"{work}, newly loaded", (_resident(service.worker) - empty_worker) / pairs, "B", target=24)

    command = [sys.executable, "-c", "from recsys_core import Recommender; Recommender()"]
    uncached = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    first = seconds(lambda: subprocess.run(command, env=uncached, check=True, capture_output=True))
    yield Row("The first-ever compile", first, "s", target=20)


def _drain_backlog(service, frame, user):
    service.ingest.signal(signal.SIGSTOP)
    with Publisher(Settings(kafka=service.kafka.address), wait=True) as publisher:
        service.client.wait_for(publisher.publish(batch_of_table(pa.table(frame))))
    service.ingest.signal(signal.SIGCONT)
    return len(frame) / seconds(lambda: service.client.recommend(user))


def _queries(service, users):
    port, program = free_port(), (sys.executable, "-m", "benchmarks.transports")
    empties = [
        service.processes.start(*arguments, command=program)
        for arguments in (("rpc", service.redis.url), ("http", port))
    ]
    wait_until(lambda: http_caller(port), ignoring=OSError)
    transports = {
        "Redis RPC": (lambda: rpc_caller(service.redis.url), rpc_caller(service.redis.url, "empty")),
        "HTTP": (lambda: http_caller(service.worker.port), http_caller(port)),
    }
    for name, (caller, empty) in transports.items():
        ours, floor = median_ms(caller(), users), median_ms(empty, users)
        yield Row(f"Top 10, default, over {name}", ours, "ms", "an empty handler", floor, 1 / 3)
        yield Row(
            f"Top 10, default, over {name}", traffic.throughput(caller, users), "queries/s", target=3000
        )
    for process in empties:
        process.kill()


def _freshness(service, frame):
    """A probe user rates two items of their own in turn, and we ask until each rating shows."""
    kafka, visible, stored = traffic.producer(service.kafka.address, linger_ms=0), [], []
    kafka.list_topics("ratings", timeout=30)
    client, waiting, sent = Client(service.redis.url), {}, 0

    def rate(user, item):
        event = {"user_id": user, "item_id": item, "rating": float(frame.rating.iat[0])}
        kafka.produce("ratings", orjson.dumps(event), user)
        kafka.poll(0)

    rate("probe", "probe 0")
    wait_until(lambda: client.history("probe"))
    with traffic.arriving(service.kafka.address, frame, 1000) as going_on:
        while going_on() or waiting:
            if going_on():
                sent += 1
                start, item = time.perf_counter(), f"probe {sent % 2}"
                rate("probe", item)
                while client.history("probe", n=1)[0].item_id != item:
                    time.sleep(0.0005)
                visible.append((time.perf_counter() - start) * 1000)
                waiting[sent] = start, service.store.status(0).events
            # Reading a pair decodes a block, so watch the count of written events instead.
            written = service.store.status(0).events_written
            for probe in [probe for probe, (_, events) in waiting.items() if events <= written]:
                stored.append(time.perf_counter() - waiting.pop(probe)[0])
            time.sleep(0.04)
    kafka.flush()
    assert read_pair(service.store, "probe 0", "probe 1").count == 1
    work = "Kafka to answer at 1,000 events/s"
    yield Row(f"{work}, median", np.median(visible), "ms", target=10)
    yield Row(f"{work}, p99", np.percentile(visible, 99), "ms", target=50)
    yield Row("Kafka to Redis's statistics at 1,000 events/s, worst", max(stored), "s", target=2)


def _quiet(service, frame):
    def costs():
        sent = service.redis.client.info("stats")["total_net_input_bytes"]
        return np.array([time.monotonic(), service.cpu_seconds(), sent])

    with traffic.arriving(service.kafka.address, frame, 100):
        start = costs()
    took, cpu, sent = costs() - start
    yield Row("Ingest and worker at 100 events/s", 100 * cpu / took, "% of a core", target=15)
    yield Row("Sent to Redis for each event at 100 events/s", sent / len(frame) / 1000, "KB", target=8)
    service.settle()
    start = costs()
    time.sleep(15)
    took, cpu, _ = costs() - start
    yield Row("Ingest and worker when idle", 100 * cpu / took, "% of a core", target=3)
