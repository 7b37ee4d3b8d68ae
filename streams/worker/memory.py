"""How much more a worker can take before it would be killed."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from recsys_core.heap import give_back

FULL_FROM, FULL_UNTIL = 0.8, 0.75  # shares of the limit; the rest is for queries, write-backs and loading
UNTIDY, TIDY_SECONDS = 1.002, 15  # it gives memory back after so much growth, and no more often than this
PAIR_BYTES = 48  # for both directions of a new pair
CGROUP = Path("/sys/fs/cgroup")
# In each version of cgroups: the file of the limit, and the processes' own memory in memory.stat.
_CONTAINER_FILES = (("memory.max", "anon"), ("memory/memory.limit_in_bytes", "total_rss"))


class Memory:
    def __init__(self, limit: int | None) -> None:
        self._process = psutil.Process()
        self._setting = limit or psutil.virtual_memory().total
        self.limit = self.used = 0
        self.of_writer: Callable[[], int] = lambda: 0  # in a process of its own
        self.full: str | None = None  # why no more events are taken
        self.measure()
        self._tidied, self._tidied_at = self.used, time.monotonic()

    def measure(self) -> None:
        self.used = self._process.memory_info().rss + self.of_writer()
        # What other processes hold, Redis above all, is not ours to take.
        free = min(psutil.virtual_memory().available, _container_room())
        self.limit = min(self._setting, self.used + free)
        if self.used < self.limit * (FULL_UNTIL if self.full else FULL_FROM):
            self.full = None
        else:
            self.full = (
                f"a worker uses {self.used / 2**20:,.0f} MiB of its memory limit of "
                f"{self.limit / 2**20:,.0f} MiB and takes no more events; give it more memory"
            )

    def tidy(self) -> None:
        """Short-lived arrays wander through the heap's holes, and so bring back pages that were given up."""
        self._tidied = min(self._tidied, self.used)
        if self.used > self._tidied * UNTIDY and time.monotonic() > self._tidied_at + TIDY_SECONDS:
            give_back()
            self.measure()
            self._tidied, self._tidied_at = self.used, time.monotonic()

    @property
    def room(self) -> int:
        return self.limit - self.used

    @property
    def room_for_pairs(self) -> int:
        return self.room // PAIR_BYTES

    def room_for_second_model(self) -> bool:
        self.measure()
        return 2 * self.used < self.limit * FULL_FROM


def _container_room() -> int:
    """What all processes in the container have left. psutil sees only the host."""
    for name, figure in _CONTAINER_FILES:
        with suppress(OSError, ValueError, KeyError):  # no such container, or "max"
            limit = int((CGROUP / name).read_text())
            lines = (CGROUP / name).with_name("memory.stat").read_text().splitlines()
            return limit - int(dict(map(str.split, lines))[figure])
    return 2**63
