"""A TCP proxy in front of a Redis on loopback, which can lose a reply or act at a chosen request."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, target_port):
        self._target_port = target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        self._trap = None
        self._lock = threading.Lock()

    def lose_reply_to(self, marker, then=None):
        """Let Redis carry out the next request that holds `marker`, call `then`, and cut the connection.

        Returns an Event that is set when that has happened.
        """
        return self._set(marker, then, after=True)

    def hold(self, marker, then):
        """Call `then` before passing on the next request that holds `marker`."""
        return self._set(marker, then, after=False)

    def _set(self, marker, then, after):
        sprung = threading.Event()
        self._trap = (marker, then or (lambda: None), after, sprung)
        return sprung

    def _take_trap(self, request):
        with self._lock:
            if (trap := self._trap) and trap[0] in request:
                self._trap = None
                return trap

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._target_port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            doomed = []
            threading.Thread(target=self._reply, args=[server, client, doomed], daemon=True).start()
            while request := client.recv(1 << 20):
                if trap := self._take_trap(request):
                    _, then, after, sprung = trap
                    if after:
                        doomed.append((then, sprung))
                    else:
                        then()
                        sprung.set()
                server.sendall(request)
            server.shutdown(socket.SHUT_RDWR)

    @staticmethod
    def _reply(server, client, doomed):
        with suppress(OSError):
            while (reply := server.recv(1 << 20)) and not doomed:
                client.sendall(reply)
        for then, sprung in doomed:
            then()
            sprung.set()
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
