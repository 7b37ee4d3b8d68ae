"""How a process ends: in good order on a signal, and for certain when one of its threads has crashed."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from streams.errors import SlopestreamError

logger = logging.getLogger(__name__)


@contextmanager
def until_signalled() -> Iterator[None]:
    """SIGINT, SIGTERM or SIGHUP leaves the block quietly. A second SIGINT or SIGTERM ends the process."""
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signals.append(signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in signals:
            # A closing terminal sends SIGHUP twice.
            signal.signal(number, signal.SIG_IGN if number == signal.SIGHUP else signal.SIG_DFL)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, interrupt) for number in signals}
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def alongside(name: str, work: Callable[[threading.Event], None]) -> Iterator[None]:
    """Run `work` in a thread during the block. At the end its event is set, and it is waited for."""
    stopping = threading.Event()
    thread = threading.Thread(target=work, args=[stopping], name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


class Failure:
    """Carries the first failure of any thread to the main one."""

    def __init__(self) -> None:
        self._happened = threading.Event()
        self._message = ""

    def report(self, message: str) -> None:
        self._message = self._message or message
        self._happened.set()

    def wait(self, seconds: float | None = None) -> None:
        if self._happened.wait(seconds):
            raise SlopestreamError(self._message)


@contextmanager
def watching_threads(grace: float) -> Iterator[Failure]:
    """After a thread crashes, the main one has `grace` seconds to leave the block. Then the process ends.

    A process that has lost a thread may look alive and do nothing. It is safe to start again.
    """
    failure, left = Failure(), threading.Event()

    def crashed(crash: threading.ExceptHookArgs) -> None:
        if isinstance(crash.exc_value, SlopestreamError):
            message = str(crash.exc_value)
        else:
            message = f"Thread {threading.current_thread().name} crashed, so the process ends."
            logger.error("Unexpected error", exc_info=crash.exc_value)
        failure.report(message)
        # Not in this thread, which the main one may be about to join.
        threading.Thread(target=end_soon, args=[message], daemon=True).start()

    def end_soon(message: str) -> None:
        if not left.wait(grace):
            logger.critical(message)
            os._exit(1)

    before, threading.excepthook = threading.excepthook, crashed
    try:
        yield failure
    finally:
        left.set()
        threading.excepthook = before
