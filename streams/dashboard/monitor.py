"""Looks at the namespace for all viewers at once: every second while there is one, else seldom."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from typing import Any

from streams.dashboard.frames import describe
from streams.dashboard.timeline import KEPT_SECONDS, Timeline
from streams.errors import SlopestreamError
from streams.store import Status, Store
from streams.worker import Worker

WATCHED_EVERY = 1.0
UNWATCHED_EVERY = 5.0  # so that whoever comes to see what went wrong finds the last minutes charted
DEAD_LETTERS = 6


class Monitor:
    def __init__(self, worker: Worker, store: Store) -> None:
        self._worker, self._store = worker, store
        self._timeline = Timeline()
        self._lock = asyncio.Lock()
        self._frame: dict[str, Any] = {}
        self._framed_at = self._looked_at = -float("inf")

    async def keep_history(self) -> None:
        while True:
            async with self._lock:
                if time.monotonic() - self._looked_at >= UNWATCHED_EVERY:
                    await asyncio.to_thread(self._look, 0)
            await asyncio.sleep(self._looked_at + UNWATCHED_EVERY - time.monotonic())

    async def frames(self, stopping: threading.Event) -> AsyncIterator[dict[str, Any]]:
        """One viewer's frames. The first has all points of the timeline, and the rest only new ones."""
        sent = 0.0
        while not stopping.is_set():
            async with self._lock:
                if time.monotonic() - self._framed_at >= WATCHED_EVERY:
                    self._frame = await asyncio.to_thread(self._draw)
                    self._framed_at = time.monotonic()
                frame = self._frame
            if points := [point for point in frame["points"] if point.time > sent]:
                sent = points[-1].time
            yield frame | {"points": points}
            await asyncio.sleep(self._framed_at + WATCHED_EVERY - time.monotonic())

    def _draw(self) -> dict[str, Any]:
        status, trouble = self._look(DEAD_LETTERS)
        timeline = {"time": time.time(), "points": list(self._timeline.points), "kept_seconds": KEPT_SECONDS}
        return describe(self._worker, self._store.settings, status, trouble) | timeline

    def _look(self, dead_letters: int) -> tuple[Status | None, str | None]:
        """The status, or why there is none."""
        try:
            status, trouble = self._store.status(dead_letters), None
        except SlopestreamError as error:
            status, trouble = None, str(error)
        self._timeline.record(time.time(), status)
        self._looked_at = time.monotonic()
        return status, trouble
