"""The faults. Each runs while events arrive, and puts back what it took away before it returns."""

import json
import signal
import uuid

import httpx

from streams import Client
from streams.connection import connect
from streams.kafka.topics import PARTITIONS
from streams.store import draft, log
from tests.faults.deployment import PATIENCE, in_the_background, pid_of
from tests.support import wait_until

# Processes


def kill_ingest(site, draw):
    victim = draw.choice(site.ingests)
    victim.kill()
    victim.start()


def kill_worker(site, draw):
    holder = site.lease_holder()
    victim = draw.choice([worker for worker in site.workers if worker is not holder])
    victim.kill()
    victim.start()


def kill_lease_holder(site, draw):
    victim = site.lease_holder()
    victim.kill()
    victim.start()


def kill_every_process(site, draw):
    for process in site.ingests + site.workers:
        process.kill()
    for process in site.ingests + site.workers:
        process.start()


def stop_ingest_past_its_session(site, draw):
    """Its partitions move on without it, and it wakes with offsets that are out of date."""

    def taken_over(status):
        others = [report for report in status.reports if pid_of(report.name) in alive]
        return sum(report.figures["partitions"] for report in others) == PARTITIONS

    victim = draw.choice(site.ingests)
    alive = {ingest.pid for ingest in site.ingests} - {victim.pid}
    victim.signal(signal.SIGSTOP)
    site.wait(taken_over, "the others to take its partitions")
    site.wait_for_write_back()
    victim.signal(signal.SIGCONT)


def restart_each_in_turn(site, draw):
    """Meanwhile a caller who never retries gets every answer."""
    answered = []

    def call():
        name = uuid.uuid4().hex
        request = {"jsonrpc": "2.0", "id": name, "method": "recommend", "params": {"user_id": "u1"}}
        redis.lpush(f"{site.namespace}:rpc", json.dumps(request))
        reply = redis.blpop([f"{site.namespace}:reply:{name}"], 8)
        assert reply and "result" in json.loads(reply[1]), f"call {len(answered)} got {reply}"
        answered.append(name)

    with connect(site.redis.url) as redis, in_the_background(call, pause=0.002):
        for pair in zip(site.workers, site.ingests, strict=True):
            for process in pair:
                assert process.stop() == 0, process.output[-3000:]
                process.start()
            site.wait_until_whole()
    assert answered


# The steps of a write-back, and lost replies


def _sprung(trap):
    assert trap.wait(PATIENCE), "the request that the proxy waits for never came"


def _kill_lease_holder_at(site, set_trap, script):
    killed = []

    def kill():
        killed.append(site.lease_holder())
        killed[0].kill()

    _sprung(set_trap(script.sha.encode(), kill))
    killed[0].start()


def kill_after_staging_a_segment(site, draw):
    _kill_lease_holder_at(site, site.redis.proxy.lose_reply_to, draft._PUT)


def kill_between_compaction_and_commit(site, draw):
    _kill_lease_holder_at(site, site.redis.proxy.lose_request, draft._COMMIT)


def kill_after_the_commit(site, draw):
    _kill_lease_holder_at(site, site.redis.proxy.lose_reply_to, draft._COMMIT)


def kill_while_collecting(site, draw):
    _sprung(site.redis.proxy.lose_request(draft._COMMIT.sha.encode()))  # so that there is garbage
    _kill_lease_holder_at(site, site.redis.proxy.lose_reply_to, draft._DELETE)


def kill_while_trimming(site, draw):
    _kill_lease_holder_at(site, site.redis.proxy.lose_reply_to, draft._TRIM)


def stop_lease_holder_past_its_lease(site, draw):
    """Its commit reaches Redis after its successor's, and then it wakes."""
    stopped = []

    def stop():
        stopped.append(site.lease_holder())
        stopped[0].signal(signal.SIGSTOP)
        site.lease_holder(other_than=stopped[0])
        site.wait_for_write_back()

    _sprung(site.redis.proxy.delay(draft._COMMIT.sha.encode(), stop))
    stopped[0].signal(signal.SIGCONT)


def lose_the_reply_to_an_append(site, draw):
    for _ in range(3):  # Now and then the append is a worker's, of its weights.
        _sprung(site.redis.proxy.lose_reply_to(log._APPEND.sha.encode()))


def lose_the_reply_to_a_commit(site, draw):
    _sprung(site.redis.proxy.lose_reply_to(draft._COMMIT.sha.encode()))


# Redis


def restart_redis(site, draw):
    server = site.redis.server
    server.client.shutdown(save=True)
    server.process.wait()
    server.start()


def restore_redis_from_an_older_copy(site, draw):
    site.redis.server.client.save()
    site.wait_for_write_back()
    site.redis.server.restart()


def fail_over_to_a_lagging_replica(site, draw):
    primary, replica = site.redis.server, site.redis.new_server()
    replica.client.replicaof("127.0.0.1", primary.port)
    replica.wait_for_primary()
    replica.client.replicaof("no", "one")
    site.wait_for_write_back()
    site.redis.server, site.redis.proxy.target_port = replica, replica.port
    primary.kill()


def empty_redis(site, draw):
    site.redis.server.client.flushall()


def fill_redis(site, draw):
    """Ingest waits and says why, and the workers go on answering."""
    redis = site.redis.server.client
    redis.config_set("maxmemory", 1)
    site.wait(lambda status: "out of memory" in str(status.reports), "ingest to report it")
    with Client(draw.choice(site.workers).url) as client:
        assert client.recommend("u1")
    redis.config_set("maxmemory", 0)


def freeze_redis(site, draw):
    """Nothing hangs in silence: the health check fails."""
    server, worker = site.redis.server.process, draw.choice(site.workers)
    server.send_signal(signal.SIGSTOP)
    wait_until(lambda: worker.health("live") == 503, ignoring=httpx.TransportError, what="a failing check")
    server.send_signal(signal.SIGCONT)


# Kafka


def kill_the_broker(site, draw):
    site.kafka.kill()
    site.kafka.start()


FAULTS = [
    kill_ingest,
    kill_worker,
    kill_lease_holder,
    kill_every_process,
    stop_ingest_past_its_session,
    restart_each_in_turn,
    kill_after_staging_a_segment,
    kill_between_compaction_and_commit,
    kill_after_the_commit,
    kill_while_collecting,
    kill_while_trimming,
    stop_lease_holder_past_its_lease,
    lose_the_reply_to_an_append,
    lose_the_reply_to_a_commit,
    restart_redis,
    restore_redis_from_an_older_copy,
    fail_over_to_a_lagging_replica,
    empty_redis,
    fill_redis,
    freeze_redis,
    kill_the_broker,
]


def inflict(fault, site, draw):
    """The fault strikes a service that is at work, and more events follow it."""
    site.wait_until_whole()
    with site.traffic():
        before = site.wait(lambda status: status, "Redis").events
        site.wait(lambda status: status.events > before, "events to flow")
        fault(site, draw)
    site.send(site.rate // 2)
