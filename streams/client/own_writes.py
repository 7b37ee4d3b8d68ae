"""Remembers how far a client has written, so that its queries can wait for that."""

import logging
import threading
from time import monotonic

from streams.store.positions import Position, merge_positions

logger = logging.getLogger(__name__)

KEEP_SECONDS = 30  # for the other workers, once one has shown a write
GIVE_UP_SECONDS = 300


class OwnWrites:
    """Positions in two generations. At each turn the older is dropped, and the newer becomes the older.

    Keeping one for good would fail every query once it could not be reached, as when its topic is deleted.
    """

    def __init__(self) -> None:
        self.position: str | None = None  # of both generations
        self._lock = threading.Lock()
        self._older = self._newer = ""
        self._turned_at = monotonic()

    def add(self, position: str | None) -> None:
        with self._lock:
            self._newer = merge_positions(self._newer, position)
            self.position = merge_positions(self._older, self._newer) or None

    def seen(self, after: str) -> None:
        """A query that waited for this position was answered."""
        with self._lock:
            due = monotonic() - self._turned_at >= KEEP_SECONDS
            if due and Position.parse(after).covers(Position.parse(self._older)):
                self._turn()

    def missed(self) -> None:
        """A query that waited was not."""
        with self._lock:
            if monotonic() - self._turned_at >= GIVE_UP_SECONDS:
                if self._older:
                    logger.warning("Queries no longer wait for the writes up to %s.", self._older)
                self._turn()

    def _turn(self) -> None:
        self._older, self._newer, self._turned_at = self._newer, "", monotonic()
        self.position = self._older or None
