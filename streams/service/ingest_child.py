"""Ingest as a child of `serve`, so that decoding messages never competes with queries for the GIL."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from streams.errors import SlopestreamError
from streams.service.children import settings_from_parent, start_child
from streams.service.lifetime import alongside
from streams.settings import Settings

logger = logging.getLogger(__name__)

_REFUSED = os.EX_CONFIG  # the exit status for what a restart cannot cure
_STOP_SECONDS = 5
_LONGEST_PAUSE = 30.0


@contextmanager
def supervised_ingest(settings: Settings, redis_url: Callable[[], str]) -> Iterator[None]:
    """Keep an ingest process running. Its refusal, such as of a password, is raised in a thread."""

    def supervise(stopping: threading.Event) -> None:
        pause = 0.0
        while not stopping.wait(pause):
            began = time.monotonic()
            status = _run_child(settings, redis_url(), stopping)
            quickly = time.monotonic() - began < _LONGEST_PAUSE
            pause = min(2 * pause + 0.25, _LONGEST_PAUSE) if quickly else 0.25
            if not stopping.is_set():
                logger.error("Ingest ended with status %d, and starts again in %g s.", status, pause)

    with alongside("ingest-supervisor", supervise):
        yield


def _run_child(settings: Settings, redis_url: str, stopping: threading.Event) -> int:
    with start_child(__name__, settings, redis_url) as child:
        assert child.stdin and child.stdout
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
    from streams.service import run_ingest

    settings = settings_from_parent()
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    try:
        run_ingest(settings)
    except SlopestreamError as error:
        print(error)
        sys.exit(_REFUSED)


if __name__ == "__main__":
    _main()
