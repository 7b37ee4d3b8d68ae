import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from recsys_core.batch import Batch
from recsys_core.events import Rating
from streams.connection import REDIS_ERRORS, connect
from streams.embedded import program, redis_for, sole_service
from streams.errors import SlopestreamError
from streams.settings import Settings
from streams.store import Store
from tests.support import ended, wait_until

USER = """
import sys
from recsys_core.batch import Batch
from recsys_core.events import Rating
from streams.connection import connect
from streams.embedded import redis_for
from streams.settings import Settings

with redis_for(Settings(data_dir=sys.argv[1])) as url:
    connect(url).set("key", "kept")
    print(flush=True)
    input()
"""


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path / "data")


@pytest.fixture
def other_user(settings):
    """Another process that has started the server and written to it."""
    command = [sys.executable, "-c", USER, settings.data_dir]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield process
        process.kill()


def server_of(settings):
    return psutil.Process(int((settings.data_dir / "redis.pid").read_text()))


def stored(settings):
    with redis_for(settings) as url, connect(url) as client:
        return client.get("key")


@pytest.mark.parametrize("name", ["data", "long" * 50, "a b?c#d%20é@"])
def test_writes_outlive_the_server_which_ends_with_its_last_user(tmp_path, name):
    settings = Settings(data_dir=tmp_path / name)
    with redis_for(settings) as url, connect(url) as client:
        client.set("key", "kept")
        server = server_of(settings)
    assert ended(server)
    assert stored(settings) == b"kept"


def test_a_write_is_synced_before_it_is_acknowledged(settings, monkeypatch):
    synced = []
    monkeypatch.delattr("fcntl.F_FULLFSYNC", raising=False)
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(file.read()))
    with redis_for(settings) as url, connect(url) as client:
        position = Store(client, settings).append(Batch.of([Rating(user_id="u", item_id="i", rating=1)]))
    assert position.encode() in b"".join(synced)


def test_the_server_is_private(settings):
    with redis_for(settings):
        assert server_of(settings).net_connections("inet") == []
        for path in [settings.data_dir, settings.data_dir / "redis.sock", *settings.data_dir.rglob("*.aof")]:
            assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


def test_a_url_in_the_settings_leaves_the_folder_alone(tmp_path, redis_url):
    settings = Settings(redis=redis_url, data_dir=tmp_path / "data")
    with sole_service(settings), sole_service(settings), redis_for(settings) as url:
        assert url == redis_url
    assert not settings.data_dir.exists()


def test_the_server_stays_for_a_user_who_came_later(settings, other_user):
    with redis_for(settings) as url, connect(url) as client:
        server = server_of(settings)
        other_user.communicate(b"\n")
        assert client.get("key") == b"kept"
    wait_until(lambda: ended(server))


def test_users_who_come_and_go_at_once_lose_nothing(settings):
    def count(_):
        with redis_for(settings) as url, connect(url) as client:
            return client.incr("count")

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(count, range(40))) == list(range(1, 41))


def test_kill_9_of_the_user_leaves_no_server(settings, other_user):
    server = server_of(settings)
    other_user.kill()
    wait_until(lambda: ended(server))
    assert stored(settings) == b"kept"


def test_an_orphan_is_taken_over_and_stopped(settings, other_user):
    orphan = server_of(settings)
    orphan.parent().kill()
    other_user.kill()
    other_user.wait()
    assert stored(settings) == b"kept"
    wait_until(lambda: ended(orphan))


def test_a_killed_server_comes_back_with_its_writes(settings):
    with redis_for(settings) as url, connect(url) as client:
        client.set("key", "kept")
        server = server_of(settings)
        os.kill(server.pid, signal.SIGKILL)
        wait_until(lambda: ended(server))
        assert wait_until(lambda: client.get("key"), ignoring=REDIS_ERRORS) == b"kept"


def test_what_was_deleted_leaves_the_disk_within_the_hour(settings, other_user):
    def on_disk():
        return any(b"kept" in file.read_bytes() for file in settings.data_dir.rglob("*.aof"))

    other_user.communicate(b"\n")
    for file in settings.data_dir.rglob("*.aof"):
        os.utime(file, (0, 0))
    assert on_disk()
    with redis_for(settings) as url, connect(url) as client:
        client.delete("key")
        wait_until(lambda: not on_disk(), ignoring=FileNotFoundError)


def test_a_second_service_on_a_folder_is_refused(settings):
    with sole_service(settings), pytest.raises(SlopestreamError, match="already serving"):
        ExitStack().enter_context(sole_service(settings))
    with sole_service(settings):
        pass


def test_a_server_that_cannot_start_is_quoted(settings, other_user):
    other_user.communicate(b"\n")
    for file in settings.data_dir.rglob("*.aof"):
        file.write_text("damaged\r\n")
    with pytest.raises(SlopestreamError, match=r"did not start.*Bad file format"):
        stored(settings)


def test_a_file_in_place_of_the_folder_is_explained(settings):
    settings.data_dir.touch()
    with pytest.raises(SlopestreamError, match="--data-dir"):
        stored(settings)


def test_valkey_is_installed_when_path_has_no_recent_server(settings, tmp_path, monkeypatch):
    old = tmp_path / "redis-server"
    old.write_text("#!/bin/sh\necho Redis server v=6.0.16\n")
    old.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    with redis_for(settings) as url, connect(url) as client:
        assert client.info("server")["server_name"] == "valkey"


def test_a_failed_installation_names_the_alternatives(tmp_path, monkeypatch):
    async def offline(_prefix):
        raise RuntimeError("no\nnetwork")

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(program, "user_cache_path", lambda name: tmp_path / name)
    monkeypatch.setattr(program, "_install", offline)
    with pytest.raises(SlopestreamError, match=r"no network.*PATH.*--redis"):
        program.server_program()
