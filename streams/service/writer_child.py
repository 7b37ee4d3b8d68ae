"""Write-back as a child of the worker, so that it never holds the GIL that a query is waiting for."""

import os
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from recsys_core.heap import set_up_heap
from streams.connection import connect
from streams.errors import SlopestreamError
from streams.service.children import settings_from_parent, start_child, tell
from streams.settings import Settings
from streams.store import Store
from streams.store.rounds import Order, Outcome, OwnRounds

NICENESS = 8  # beside a busy process it still gets a seventh of a core
_MARK = b"outcome "


class ChildRounds:
    def __init__(self, settings: Settings, redis_url: Callable[[], str]) -> None:
        self._settings, self._redis_url = settings, redis_url
        self._child: subprocess.Popen[bytes] | None = None

    def run(self, order: Order) -> Outcome:
        url = self._redis_url()
        try:
            child = self._child = self._child or start_child(__name__, self._settings, url)
        except OSError as error:
            return Outcome(trouble=f"the writer's process cannot start: {error}", died=True)
        assert child.stdout
        tell(child, msgspec.json.encode((url, order)))  # each time, in case it has yet to connect
        for line in child.stdout:
            if line.startswith(_MARK):  # a library may print too
                return msgspec.json.decode(line.removeprefix(_MARK), type=Outcome)
        self.close()
        return Outcome(trouble=f"the writer's process ended with status {child.returncode}", died=True)

    def memory(self) -> int:
        with suppress(psutil.Error):
            if child := self._child:
                held = psutil.Process(child.pid).memory_info()
                return int(held.rss - getattr(held, "shared", 0))  # the worker has the same libraries mapped
        return 0

    def interrupt(self) -> None:
        """It may die at any point of a round, as every writer may."""
        if child := self._child:
            child.kill()

    def close(self) -> None:
        if child := self._child:
            self._child = None
            with child:  # closes its pipes, and waits
                child.kill()


def _read_orders(orders: "queue.SimpleQueue[str]") -> None:
    for line in sys.stdin:
        orders.put(line)
    os._exit(0)


def _stand_back() -> None:
    os.nice(NICENESS)
    # Where Linux shares the CPU out by session, a process's own niceness counts only within that.
    with suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(os.nice(0)))


def _main() -> None:
    _stand_back()
    settings, orders = settings_from_parent(), queue.SimpleQueue[str]()
    threading.Thread(target=_read_orders, args=[orders], daemon=True).start()
    set_up_heap()
    rounds = None
    while True:
        url, order = msgspec.json.decode(orders.get(), type=tuple[str, Order])
        try:
            rounds = rounds or OwnRounds(Store(connect(url), settings))
            outcome = rounds.run(order)
        except SlopestreamError as error:
            outcome = Outcome(trouble=str(error))
        os.write(sys.stdout.fileno(), b"\n" + _MARK + msgspec.json.encode(outcome) + b"\n")


if __name__ == "__main__":
    _main()
