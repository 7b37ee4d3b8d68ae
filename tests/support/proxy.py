"""A TCP proxy in front of a Redis on loopback. It can delay or lose a chosen request, or lose its reply."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple


class Trap(NamedTuple):
    marker: bytes
    loses: str | None
    action: Callable[[], object]
    sprung: threading.Event


class Proxy:
    """Each trap waits for the next request that holds `marker`, and returns an Event that it then sets.

    New connections go to `target_port`, which may be changed, as a DNS name is in a managed failover.
    """

    def __init__(self, target_port):
        self.target_port = target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        self._trap = None
        self._lock = threading.Lock()

    def delay(self, marker, action):
        """Pass the request on only after `action` has returned."""
        return self._set(marker, None, action)

    def lose_request(self, marker, action=lambda: None):
        """Call `action` and cut the connection. Redis never sees the request."""
        return self._set(marker, "request", action)

    def lose_reply_to(self, marker, action=lambda: None):
        """Let Redis carry out the request, then call `action` and cut the connection."""
        return self._set(marker, "reply", action)

    def _set(self, marker, loses, action):
        trap = self._trap = Trap(marker, loses, action, threading.Event())
        return trap.sprung

    def _take_trap(self, request):
        with self._lock:
            if (trap := self._trap) and trap.marker in request:
                self._trap = None
                return trap

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._pass_requests, args=[client], daemon=True).start()

    def _pass_requests(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self.target_port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            doomed = []
            threading.Thread(target=self._pass_replies, args=[server, client, doomed], daemon=True).start()
            while request := client.recv(1 << 16):
                trap = self._take_trap(request)
                if trap and trap.loses == "reply":
                    doomed.append(trap)
                elif trap:
                    _spring(trap)
                    if trap.loses:
                        break
                server.sendall(request)
            server.shutdown(socket.SHUT_RDWR)

    def _pass_replies(self, server, client, doomed):
        with suppress(OSError):
            while reply := server.recv(1 << 16):
                if doomed and not reply.startswith(b"-"):
                    _spring(doomed.pop())
                    break
                if doomed:  # Refused, as a script is that Redis has not seen yet. Wait for the next.
                    self._trap = doomed.pop()
                client.sendall(reply)
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()


def _spring(trap):
    trap.action()
    trap.sprung.set()
