"""Runs the embedded server for as long as any process uses it.

Users hold a shared lock on a file. The system releases it however they end, so even kill -9 leaves no server
behind. This file runs as a script and needs only the standard library, which keeps its process small.

    keeper.py USERS_LOCK_FILE SERVER_LOCK_FD COMMAND...
"""

import fcntl
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

SOCKET = "redis.sock"
REWRITE_SECONDS = 3600


def keep(users_lock: str, server_lock: int, command: list[str]) -> None:
    with open(users_lock) as users:
        server = subprocess.Popen(command, pass_fds=[server_lock])
        look_at = time.monotonic() + 2  # A short command is over by then.
        while True:
            with suppress(BlockingIOError):
                # Held to the end, so that nobody joins a server that is about to stop.
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if server.poll() is not None:
                if server.returncode >= 0:
                    return
                # A signal killed it. All that it acknowledged is in its file, so it can simply start again.
                server = subprocess.Popen(command, pass_fds=[server_lock])
            if time.monotonic() > look_at:
                look_at = time.monotonic() + 60
                _rewrite_if_due()
            time.sleep(0.2)
        server.terminate()
        server.wait()


def _rewrite_if_due() -> None:
    """The append-only file holds forgotten users until it is rewritten, which a small one never would be."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as server:
        bases = Path("appendonlydir").glob("*.base.*")
        if all(time.time() - base.stat().st_mtime > REWRITE_SECONDS for base in bases):
            server.settimeout(1)
            server.connect(SOCKET)
            server.sendall(b"BGREWRITEAOF\r\n")
            server.recv(100)


if __name__ == "__main__":
    keep(sys.argv[1], int(sys.argv[2]), sys.argv[3:])
