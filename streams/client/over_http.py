"""A call as `POST /api/<method>`."""

import time
from contextlib import suppress
from typing import Any

import httpx
import orjson

from streams.api.wire import encode
from streams.client.modes import done
from streams.errors import SlopestreamError, Unavailable

_GATEWAY_TROUBLE = (429, 502, 503, 504)


class HttpTransport:
    def __init__(self, url: str, api_key: str | None, blocking: bool) -> None:
        headers = {b"Content-Type": b"application/json"}
        if api_key:
            # httpx would refuse it too, but quote the key in its error.
            if not api_key.isprintable() or api_key != api_key.strip():
                raise SlopestreamError("The API key has a line break or a space at one end. Remove it.")
            headers[b"X-API-Key"] = api_key.encode()
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            raise SlopestreamError("The URL is not valid. Write http://HOST:PORT.") from None
        self._name = f"{address.scheme}://{address.netloc.decode()}"  # without a password
        self._blocking = blocking
        self._http: Any = (httpx.Client if blocking else httpx.AsyncClient)(base_url=address, headers=headers)

    async def send(self, method: str, params: object, deadline: float) -> dict[str, Any]:
        """The reply, which holds `result` or `error`."""
        seconds = max(deadline - time.monotonic(), 0.005)
        try:
            response = await done(self._http.post(f"/api/{method}", content=encode(params), timeout=seconds))
        except httpx.TimeoutException:
            raise Unavailable(f"The worker at {self._name} did not answer in time.") from None
        except httpx.RequestError as error:
            reason = str(error) or type(error).__name__
            raise Unavailable(f"No worker answers at {self._name}: {reason}") from None
        with suppress(ValueError, TypeError, KeyError):
            body = orjson.loads(response.content)
            if response.is_success:
                return {"result": body}
            return {"error": {"code": body["error"]["code"], "message": body["error"]["message"]}}
        # A proxy answered, or something that is not Slopestream.
        kind = Unavailable if response.status_code in _GATEWAY_TROUBLE else SlopestreamError
        raise kind(f"{self._name} answered HTTP {response.status_code}, but not as a Slopestream worker.")

    async def close(self) -> None:
        await done(self._http.close() if self._blocking else self._http.aclose())
