"""Who may call over HTTP: API keys, and no page of another site."""

from hashlib import sha256
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from pydantic import SecretStr
from starlette.types import ASGIApp, Receive, Scope, Send

from streams.api.responses import error_response
from streams.api.wire import Problem, Refusal
from streams.settings import Settings

# Everything else is guarded. These hold no data: the dashboard's page, its files, and the probes.
_PUBLIC = {"/", "/favicon.ico", "/openapi.json", "/health/live", "/health/ready"}
_PUBLIC_FOLDER = "/static/"


class Guard:
    """ASGI middleware. It decides from the headers, before any of the body is read."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._write_key = _digest_of(settings.api_key)
        self._read_key = _digest_of(settings.read_key)
        self._own_name = settings.host.lower()
        self._last_local_host: bytes | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and not _is_public(scope["path"]):
            try:
                scope["state"]["may_write"] = self._admit(dict(scope["headers"]))
            except Refusal as refusal:
                return await error_response(refusal)(scope, receive, send)
        await self._app(scope, receive, send)

    def _admit(self, headers: dict[bytes, bytes]) -> bool:
        """Whether the caller may write, or a Refusal if it may not even read."""
        if _from_another_site(headers):
            raise Refusal(Problem.FORBIDDEN, "Pages of other sites may not call. Call from your server.")
        if not self._write_key and not self._read_key:
            self._check_host(headers.get(b"host", b"localhost"))
            return True
        # Digests have one length, so the time taken tells nothing about a key.
        given = sha256(_given_key(headers)).digest()
        may_write, may_read = compare_digest(given, self._write_key), compare_digest(given, self._read_key)
        if not (may_write or may_read):
            raise Refusal(Problem.NO_KEY, "The API key is missing or wrong. Send it as X-API-Key.")
        return may_write

    def _check_host(self, host: bytes) -> None:
        # A site can point its own name at 127.0.0.1 (DNS rebinding). Only the Host header gives that away.
        if host != self._last_local_host and not self._is_local(host.decode("latin-1")):
            raise Refusal(Problem.FORBIDDEN, "Without an API key, call by localhost or a loopback address.")
        self._last_local_host = host

    def _is_local(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in ("localhost", self._own_name) or ip_address(name).is_loopback
        except ValueError:
            return False


def require_writer(scope: Scope) -> None:
    if not scope["state"]["may_write"]:
        raise Refusal(Problem.FORBIDDEN, "This key may only query.")


def _is_public(path: str) -> bool:
    return path in _PUBLIC or path.startswith(_PUBLIC_FOLDER)


def _from_another_site(headers: dict[bytes, bytes]) -> bool:
    """A page cannot forge these headers, and programs such as curl send neither."""
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    origin = headers.get(b"origin")
    return origin is not None and origin.partition(b"://")[2] != headers.get(b"host")


def _given_key(headers: dict[bytes, bytes]) -> bytes:
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    return headers.get(b"x-api-key", token if scheme.lower() == b"bearer" else b"")


def _digest_of(key: SecretStr | None) -> bytes:
    """Empty, and so equal to no digest, if the key is unset or empty."""
    return sha256(key.get_secret_value().encode()).digest() if key else b""
