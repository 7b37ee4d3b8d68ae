"""Notices that a thread has stopped getting anywhere."""

import logging
import time

logger = logging.getLogger(__name__)


class Watchdog:
    def __init__(self, job: str) -> None:
        self._job = job
        self._due = float("inf")
        self._trouble: str | None = None

    def expect(self, seconds: float) -> None:
        """All is well, and the next word will come within this time."""
        if self._trouble:
            logger.info("%s works again", self._job)
        self._due, self._trouble = time.monotonic() + seconds, None

    def failed(self, error: Exception, patience: float) -> None:
        """It becomes a problem unless things go well again within this time."""
        if str(error) != self._trouble:
            logger.warning("%s failed: %s", self._job, error)
        self._due, self._trouble = min(self._due, time.monotonic() + patience), str(error) or repr(error)

    def problem(self) -> str | None:
        if time.monotonic() < self._due:
            return None
        return f"{self._job} has stalled" + (f": {self._trouble}" if self._trouble else "")
