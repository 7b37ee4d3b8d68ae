import socket
import time


def wait_until(condition, timeout=30, *, what=None, ignoring=(), interval=0.03):
    """Poll until `condition()` is true, and return its value. Errors in `ignoring` count as "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if last := condition():
                return last
        except ignoring as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited {timeout} s for {what or condition.__name__}; last saw {last!r}")
        time.sleep(interval)


_given = set()


def free_port():
    """A port that nothing listens on, and that no earlier call returned."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in _given:
            _given.add(port)
            return port
