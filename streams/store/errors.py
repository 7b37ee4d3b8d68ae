"""The ways in which the store says no."""

from collections.abc import Iterator
from contextlib import contextmanager

from streams.errors import SlopestreamError, Unavailable


class Full(Unavailable):
    """There is no room for more events now, in a worker, in Redis or in the log."""


class LogFull(Full):
    """The log holds all that it may until a worker writes some of it back."""


class FedFromKafka(SlopestreamError):
    """The namespace takes its writes through its topic, so that the topic can replay them."""


class Damaged(SlopestreamError):
    """A stored value is missing or is not what was written."""

    def __init__(self, reason: str, what: str = "") -> None:
        advice = "run `slopestream verify --repair`, or restore a backup"
        super().__init__(f"{what} is damaged: {reason}; {advice}" if what else reason)
        self.reason, self.what = reason, what


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Whatever goes wrong in making sense of a stored value is damage to it."""
    try:
        yield
    except Damaged as error:
        raise Damaged(error.reason, error.what or what) from None
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise Damaged("its content makes no sense", what) from error


class OffsetMismatch(Exception):
    """Nothing was written, because Redis holds other offsets than were expected."""


class ChainBroken(Unavailable):
    """The log does not continue from the reader's last entry, so the reader must load again."""

    def __init__(self, reason: str, lost: bool = False) -> None:
        super().__init__(reason)
        self.lost = lost  # Redis no longer has events that it once had


class LeaseLost(Unavailable):
    """Another process writes the statistics now."""
