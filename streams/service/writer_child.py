"""Write-back as a child of the worker, so that it never holds the GIL that a query is waiting for."""

import os
import queue
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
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


class ChildRounds:
    def __init__(self, settings: Settings, redis_url: str) -> None:
        self._settings, self._redis_url = settings, redis_url
        self._child: subprocess.Popen[bytes] | None = None

    def run(self, order: Order) -> Outcome:
        child = self._child = self._child or start_child(__name__, self._settings, self._redis_url)
        assert child.stdout
        tell(child, msgspec.json.encode(order))
        if line := child.stdout.readline():
            return msgspec.json.decode(line, type=Outcome)
        self._child = None
        child.communicate()
        return Outcome(trouble=f"the writer's process ended with status {child.returncode}")

    def close(self) -> None:
        """It may die at any point of a round, as every writer may."""
        if child := self._child:
            child.kill()
            child.wait()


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
    assert settings.redis
    rounds = None
    while True:
        order = msgspec.json.decode(orders.get(), type=Order)
        try:
            rounds = rounds or OwnRounds(Store(connect(settings.redis.get_secret_value()), settings))
            outcome = rounds.run(order)
        except SlopestreamError as error:
            outcome = Outcome(trouble=str(error))
        held = psutil.Process().memory_info()
        own = held.rss - getattr(held, "shared", 0)  # the worker has the same libraries mapped
        print(msgspec.json.encode(replace(outcome, memory=own)).decode(), flush=True)


if __name__ == "__main__":
    _main()
