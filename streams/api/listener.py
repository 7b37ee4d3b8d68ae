"""Runs an ASGI application on uvicorn, in a thread of its own."""

import os
import socket
import threading
from ipaddress import ip_address
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from streams.errors import SlopestreamError

MAX_HEAD_BYTES = 64 * 1024  # the request line and the headers
DRAIN_SECONDS = 10

_HEADERS = [
    ("X-Content-Type-Options", "nosniff"),
    # In another site's frame, the dashboard's buttons could be clicked unawares.
    ("X-Frame-Options", "DENY"),
]


def resolve(host: str) -> tuple[socket.AddressFamily, str]:
    """The address that is listened on for a host. IPv4 is preferred."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, None, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise SlopestreamError(f"Cannot listen on {host!r}: it is no address or known name.") from None
    return family, str(address[0])


def is_loopback(host: str) -> bool:
    return ip_address(resolve(host)[1]).is_loopback


class Listener:
    def __init__(self, app: ASGIApp, host: str, port: int) -> None:
        self._host, self._port = host, port
        config = uvicorn.Config(
            app,
            loop="uvloop",
            http=_BoundedProtocol,
            ws="none",
            lifespan="on",
            headers=_HEADERS,
            server_header=False,
            proxy_headers=False,
            log_config=None,
            log_level="warning",
            access_log=False,  # It would keep the ids of users who ask to be forgotten.
            timeout_keep_alive=75,  # above the usual load balancers' 60 seconds
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        self._server = uvicorn.Server(config)
        self._thread: threading.Thread | None = None

    @property
    def url(self) -> str:
        """Where a caller on this machine reaches it."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self._host, self._host)
        return f"http://[{host}]:{self._port}" if ":" in host else f"http://{host}:{self._port}"

    def start(self) -> None:
        family, address = resolve(self._host)
        try:
            listening = socket.create_server((address, self._port), family=family)
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise SlopestreamError(
                f"Cannot listen on {self._host} port {self._port}: {reason}. Choose another --port or --host."
            ) from None
        self._port = listening.getsockname()[1]
        self._thread = threading.Thread(target=self._server.run, args=[[listening]], name="http", daemon=True)
        self._thread.start()
        while not self._server.started:
            self._thread.join(0.005)
            if not self._thread.is_alive():
                listening.close()
                raise SlopestreamError("The HTTP server did not start. The log says why.")

    def stop(self) -> None:
        """Closes the port, and answers the requests that have begun."""
        self._server.should_exit = True
        if self._thread:
            self._thread.join()


class _BoundedProtocol(HttpToolsProtocol):
    """uvicorn's httptools protocol would buffer a URL or header of any length, before any key is checked."""

    _head_bytes: int | None = None  # None unless a request's head is being read

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def data_received(self, data: Any) -> None:  # bytes or a view of them, by uvicorn's version
        super().data_received(data)
        if self._head_bytes is not None and not self.transport.is_closing():
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                self.send_400_response(f"The URL and headers are larger than {MAX_HEAD_BYTES:,} bytes.")
