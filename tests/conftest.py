"""Fixtures for all tests. Two variables change a run:

SLOPESTREAM_TEST_DATA      the folder of the real data sets; tests that need them skip without it
SLOPESTREAM_TEST_CLUSTER   if set, `redis_url` is a Redis Cluster
"""

import os
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import Processes, RedisCluster, RedisServer
from tests.support.kafka import broker
from tests.support.processes import forget_callers_settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

forget_callers_settings()


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    """One real server for the whole run. Keep to a `namespace`, and never flush or reconfigure it."""
    kind = RedisCluster if os.environ.get("SLOPESTREAM_TEST_CLUSTER") else RedisServer
    with kind(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture(scope="session")
def kafka_broker(tmp_path_factory):
    """One broker for the whole run: Apache Kafka if `.real`, else librdkafka's mock."""
    with broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture(scope="session")
def kafka(kafka_broker):
    """Its bootstrap address."""
    return kafka_broker.address


@pytest.fixture(scope="session")
def real_kafka(kafka_broker):
    """The same broker, for tests of what the mock cannot do."""
    if not kafka_broker.real:
        pytest.skip("Apache Kafka needs Java and Maven")
    return kafka_broker


@pytest.fixture
def namespace():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def processes(tmp_path):
    """Starts `slopestream` commands in an empty folder, and ends them after the test."""
    with Processes(tmp_path) as started:
        yield started
    print(started.logs())  # pytest shows it after a failure


@pytest.fixture(scope="session")
def data_folder():
    if not (folder := os.environ.get("SLOPESTREAM_TEST_DATA")):
        pytest.skip("SLOPESTREAM_TEST_DATA does not name the folder of the real data sets")
    return Path(folder).resolve()


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test is skipped")


def pytest_sessionfinish(session):
    if session.config.getoption("--no-skips"):
        reporter = session.config.pluginmanager.get_plugin("terminalreporter")
        if reporter and reporter.stats.get("skipped"):
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


def pytest_collection_modifyitems(items):
    """The slowest files first, so that a parallel run does not end with one process on them alone."""
    order = {"faults": 0, "kafka": 1}
    items.sort(key=lambda item: order.get(item.path.parent.name, len(order)))
