"""The ways in which the store says no."""

from streams.errors import SlopestreamError, Unavailable


class Full(Unavailable):
    """There is no room for more events now, in a worker, in Redis or in the log."""


class LogFull(Full):
    """The log holds all that it may until a worker writes some of it back."""


class FedFromKafka(SlopestreamError):
    """The namespace takes its writes through its topic, so that the topic can replay them."""


class Damaged(SlopestreamError):
    """A stored value is missing or is not what was written."""


class OffsetMismatch(Exception):
    """Nothing was written, because Redis holds other offsets than were expected."""


class ChainBroken(Exception):
    """The log does not continue from the reader's last entry, so the reader must load again."""

    def __init__(self, reason: str, lost: bool = False) -> None:
        super().__init__(reason)
        self.lost = lost  # Redis no longer has events that it once had


class LeaseLost(Exception):
    """Another process writes the statistics now."""
