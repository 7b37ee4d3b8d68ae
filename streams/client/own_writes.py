"""Remembers how far a client has written, so that its queries can wait for that."""

import threading
import time

from streams.store.positions import merge_positions

KEEP_SECONDS = 30


class OwnWrites:
    """A position is kept for one to two periods of KEEP_SECONDS.

    By then every healthy worker has applied it. Keeping it for good would fail every query once it could no
    longer be reached, as when its topic has been deleted.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._periods: dict[int, str] = {}
        self._merged: tuple[int, str | None] = (0, None)  # with the period in which it was worked out

    def add(self, position: str | None) -> None:
        with self._lock:
            now = _period()
            self._periods[now] = merge_positions(self._periods.get(now), position)
            self._merge(now)

    def position(self) -> str | None:
        with self._lock:
            if (now := _period()) != self._merged[0]:
                self._merge(now)
            return self._merged[1]

    def _merge(self, now: int) -> None:
        self._periods = {period: text for period, text in self._periods.items() if period >= now - 1}
        self._merged = (now, merge_positions(*self._periods.values()) or None)


def _period() -> int:
    return int(time.monotonic() // KEEP_SECONDS)
