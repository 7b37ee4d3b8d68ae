"""The service on each kind of Redis, through the failure that each is there for."""

import random

import pytest

from streams import Client
from streams.connection import REDIS_ERRORS
from tests.faults.deployment import PATIENCE, Deployment
from tests.faults.table import inflict
from tests.support import RedisCluster, RedisSentinel, RedisTls, wait_until


def survives(fault, site):
    """Callers who were connected before the fault are answered after it too."""
    with Client(site.redis.url, namespace=site.namespace, timeout=PATIENCE) as client:
        site.send(1000)
        client.recommend("u1")
        inflict(fault, site, random.Random(1))
        site.check()
        with Client(site.workers[0].url) as over_http:
            assert client.recommend("u1") == over_http.recommend("u1") != []


def lag_and_kill(site, primary, replica):
    """The replica misses a write-back, since the primary no longer lets it synchronise."""
    primary.client.acl_setuser("default", enabled=True, commands=["-psync", "-sync"])
    primary.client.client_kill_filter(_type="replica")
    site.wait_for_write_back()
    primary.kill()
    wait_until(lambda: replica.replication()["role"] == "master", ignoring=REDIS_ERRORS, what="a failover")


def test_cluster_failover_to_a_lagging_replica(tmp_path, real_kafka):
    def fail_over(site, _):
        lag_and_kill(site, *cluster.shard(f"{{{site.namespace}}}"))

    with (
        RedisCluster(tmp_path, replicas=True, cluster_replica_validity_factor=0) as cluster,
        Deployment(tmp_path, real_kafka, cluster, size=1) as site,
    ):
        survives(fail_over, site)


def test_sentinel_failover_to_a_lagging_replica(tmp_path, real_kafka):
    with RedisSentinel(tmp_path) as pair, Deployment(tmp_path, real_kafka, pair, size=1) as site:
        survives(lambda *_: lag_and_kill(site, pair.primary, pair.replica), site)


def test_a_managed_redis_with_tls_a_password_and_no_config_command(tmp_path, real_kafka):
    options = {"rename_command": 'CONFIG ""', "maxmemory_policy": "volatile-lru", "appendonly": "yes"}
    with RedisTls(tmp_path / "redis", requirepass="hunter2", **options) as server:
        with pytest.raises(REDIS_ERRORS, match="unknown command"):
            server.client.config_get()
        server.url = server.url.replace("://", "://:hunter2@")
        with Deployment(tmp_path, real_kafka, server, size=1) as site:
            survives(lambda *_: server.restart(), site)
    assert not any("hunter2" in process.output for process in site.processes.started)
