"""A worker: the stored statistics mirrored in memory, kept up to date from the log. Start at `worker.py`."""

from streams.worker.worker import Worker

__all__ = ["Worker"]
