"""Sharing one server between all the commands that name the same data folder.

The first to come starts it and the last to leave stops it. Three locks in the folder arrange that:

    users.lock    shared, by every process that uses the server
    server.lock   by the server, so that two never write the same files
    serve.lock    by `slopestream serve`
"""

import fcntl
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

import redis
from redis.exceptions import BusyLoadingError

from streams.embedded import keeper
from streams.embedded.keeper import SOCKET
from streams.embedded.program import server_program
from streams.errors import SlopestreamError
from streams.settings import Settings

_LONGEST_SOCKET_PATH = 103  # on macOS; Linux allows four more bytes
_SILENCE_SECONDS = 30
_OPTIONS = {
    "port": "0",
    "unixsocket": SOCKET,
    "unixsocketperm": "600",
    "save": "",
    "appendonly": "yes",
    "appendfsync": "no",  # see disk.py
    # Plain commands, which every version of Redis and Valkey can read. Their snapshots have diverged.
    "aof-use-rdb-preamble": "no",
}


@contextmanager
def redis_for(settings: Settings) -> Iterator[str]:
    """The URL to use: the one in the settings, else that of the data folder's server, running meanwhile."""
    if settings.redis:
        yield settings.redis.get_secret_value()
        return
    folder = settings.data_dir.expanduser().resolve()
    with _lock_file(folder, "users") as users, _socket_url(folder) as url, redis.from_url(url) as client:
        fcntl.flock(users, fcntl.LOCK_SH)
        started = _reach(folder, client)
        try:
            yield url
        finally:
            if _try_lock(users):
                # The keeper would do this, but the folder should be at rest when the command returns.
                with suppress(redis.RedisError):
                    client.shutdown()
                users.close()
                if started:
                    with suppress(subprocess.TimeoutExpired):
                        started.wait(1)


@contextmanager
def sole_service(settings: Settings) -> Iterator[None]:
    """Refuse to be the second `serve` on a data folder."""
    if settings.redis:
        yield
        return
    folder = settings.data_dir.expanduser().resolve()
    with _lock_file(folder, "serve") as lock:
        if not _try_lock(lock):
            raise SlopestreamError(
                f"Slopestream is already serving {folder}. Stop that process, or choose another --data-dir."
            )
        yield


def _reach(folder: Path, client: redis.Redis) -> subprocess.Popen[bytes] | None:
    """Wait until the folder's server answers. Returns its keeper if it had to be started."""
    started = None
    heard = time.monotonic()
    while time.monotonic() - heard < _SILENCE_SECONDS:
        try:
            client.ping()
            return started
        except BusyLoadingError:
            heard = time.monotonic()
        except redis.RedisError:
            with _lock_file(folder, "server") as lock:
                if _try_lock(lock):
                    if started:
                        last_words = (folder / "redis.log").read_text(errors="replace").splitlines()[-1:]
                        raise SlopestreamError(
                            f"The embedded Redis did not start. {folder / 'redis.log'} ends: {last_words}"
                        ) from None
                    started = _start(folder, lock)
                    heard = time.monotonic()
        time.sleep(0.01)
    raise SlopestreamError(
        f"The embedded Redis of {folder} runs but does not answer. End the process in its redis.pid."
    )


def _start(folder: Path, lock: IO[str]) -> subprocess.Popen[bytes]:
    command = [server_program(), "--pidfile", "redis.pid"]
    command += [word for name, value in _OPTIONS.items() for word in (f"--{name}", value)]
    with (folder / "redis.log").open("wb") as log:
        # In a session of its own, so that Ctrl-C does not reach it while the service still needs it.
        return subprocess.Popen(
            [sys.executable, "-I", "-S", keeper.__file__, "users.lock", str(lock.fileno()), *command],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
            umask=0o077,
        )


@contextmanager
def _socket_url(folder: Path) -> Iterator[str]:
    with ExitStack() as stack:
        if len(os.fsencode(folder / SOCKET)) > _LONGEST_SOCKET_PATH:
            # The server binds a relative path. Clients get there through a link with a short name.
            link = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")), "data")
            link.symlink_to(folder)
            folder = link
        yield f"unix://{quote(str(folder / SOCKET))}"


def _lock_file(folder: Path, name: str) -> IO[str]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return (folder / f"{name}.lock").open("a")
    except OSError as error:
        raise SlopestreamError(
            f"Cannot use the data folder {folder}: {error.strerror}. Choose another with --data-dir."
        ) from None


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
