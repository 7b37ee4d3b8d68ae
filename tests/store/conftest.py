import pytest

from streams.connection import connect
from streams.settings import Settings
from streams.store import Store, tables
from streams.worker import Worker
from tests.support import RedisServer


@pytest.fixture(scope="session")
def redis(redis_url):
    with connect(redis_url) as connection:
        yield connection


@pytest.fixture
def store(redis, namespace):
    return Store(redis, Settings(namespace=namespace, lease_seconds=0.4))


@pytest.fixture
def server(tmp_path):
    """A Redis that the test may break."""
    with RedisServer(tmp_path / "redis") as own:
        yield own


@pytest.fixture
def tiny_blocks(monkeypatch):
    """So that a few hundred events meet every kind of split and merge."""
    for name, value in {"BLOCK_WEIGHT": 150, "SHARE_WEIGHT": 15, "STACK_HEIGHT": 4}.items():
        monkeypatch.setattr(tables, name, value)


@pytest.fixture
def start_worker():
    workers = []

    def start(store, wait=True):
        workers.append(worker := Worker(store, store.settings))
        worker.start()
        assert not wait or worker.wait_ready(120)
        return worker

    yield start
    for worker in workers:
        worker.stop()
