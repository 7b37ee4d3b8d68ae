"""Ingest as a child of `serve`, so that decoding messages never competes with queries for the GIL.

The child reads its settings from a pipe, where no secret shows in `ps`, and ends when that pipe closes.
The system closes it however the parent ends, kill -9 included.
"""

import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pydantic import SecretStr

from streams.errors import SlopestreamError
from streams.service.lifetime import alongside
from streams.settings import Settings

logger = logging.getLogger(__name__)

_REFUSED = os.EX_CONFIG  # the exit status for what a restart cannot cure
_STOP_SECONDS = 5
_LONGEST_PAUSE = 30.0


@contextmanager
def supervised_ingest(settings: Settings, redis_url: str) -> Iterator[None]:
    """Keep an ingest process running. Its refusal, such as of a password, is raised in a thread."""
    given = settings.model_dump(mode="json", exclude_unset=True) | {"redis": redis_url}
    given |= {name: value.get_secret_value() for name, value in settings if isinstance(value, SecretStr)}
    level = logging.getLevelName(logger.getEffectiveLevel())
    orders = json.dumps({"settings": given, "log_level": level}).encode() + b"\n"

    def supervise(stopping: threading.Event) -> None:
        pause = 0.0
        while not stopping.wait(pause):
            began = time.monotonic()
            status = _run_child(orders, stopping)
            quickly = time.monotonic() - began < _LONGEST_PAUSE
            pause = min(2 * pause + 0.25, _LONGEST_PAUSE) if quickly else 0.25
            if not stopping.is_set():
                logger.error("Ingest ended with status %d, and starts again in %g s.", status, pause)

    with alongside("ingest-supervisor", supervise):
        yield


def _run_child(orders: bytes, stopping: threading.Event) -> int:
    # -P keeps the working folder off the import path; a session of its own keeps Ctrl-C from it.
    command = [sys.executable, "-P", "-m", __name__]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0, start_new_session=True) as child:
        assert child.stdin and child.stdout
        with suppress(BrokenPipeError):
            child.stdin.write(orders)
        while child.poll() is None and not stopping.wait(0.2):
            pass
        child.stdin.close()
        try:
            if child.wait(_STOP_SECONDS) == _REFUSED:
                raise SlopestreamError(child.stdout.read().decode().strip())
        except subprocess.TimeoutExpired:
            child.kill()
    return child.returncode


def _end_with_the_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)  # Leaving the group in good order frees the partitions at once.
    time.sleep(_STOP_SECONDS)
    os._exit(1)


def _main() -> None:
    from streams.cli import logs
    from streams.service import run_ingest

    orders = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    logs.start(orders["log_level"])
    try:
        run_ingest(Settings(**orders["settings"]))
    except SlopestreamError as error:
        print(error)
        sys.exit(_REFUSED)


if __name__ == "__main__":
    _main()
