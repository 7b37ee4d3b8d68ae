"""Real servers and real processes for the tests."""

from tests.support.processes import Process, Processes, ended, slopestream
from tests.support.redis import RedisCluster, RedisSentinel, RedisServer, RedisTls
from tests.support.waiting import free_port, wait_until

__all__ = [
    "Process",
    "Processes",
    "RedisCluster",
    "RedisSentinel",
    "RedisServer",
    "RedisTls",
    "ended",
    "free_port",
    "slopestream",
    "wait_until",
]
