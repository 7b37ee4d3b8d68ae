"""All that the two clients do: requests, retries, errors and reading their own writes."""

import asyncio
import random
import time
from typing import Any, Protocol, TypeVar, cast

from recsys_core.errors import InvalidEvent, InvalidQuery
from recsys_core.queries import Query
from streams.api.wire import Problem, Receipt, query_adapter, result_from_json
from streams.client import outbox
from streams.client.modes import done
from streams.client.own_writes import OwnWrites
from streams.errors import SlopestreamError, Unavailable
from streams.store.positions import merge_positions

R = TypeVar("R")

FIRST_PAUSE_SECONDS = 0.02
MAX_PAUSE_SECONDS = 0.5

_ERRORS = {Problem.PARAMS.code: InvalidQuery, Problem.UNAVAILABLE.code: Unavailable}


class Transport(Protocol):
    async def send(self, method: str, params: object, deadline: float) -> dict[str, Any]: ...

    async def close(self) -> None: ...


class Caller:
    def __init__(self, url: str, namespace: str, api_key: str | None, timeout: float, blocking: bool) -> None:
        if not timeout > 0:
            raise ValueError("timeout must be above zero")
        self.transport = _transport(url, namespace, api_key, timeout, blocking)
        self.writes = OwnWrites()
        self._timeout = timeout
        self._sleep = time.sleep if blocking else asyncio.sleep

    async def ask(self, query: Query[R]) -> R:
        params = query_adapter(query.method).dump_python(query, exclude_defaults=True)
        if after := self.writes.position:
            result = await self._call_after(query.method, params, after)
        else:
            result = await self.call(query.method, params)
        return cast(R, result_from_json(query, result))

    async def _call_after(self, method: str, params: dict[str, Any], after: str) -> Any:
        try:
            result = await self.call(method, params | {"after": after})
        except Unavailable:
            self.writes.missed()
            raise
        self.writes.seen(after)
        return result

    async def update(self, events: object) -> Receipt:
        sent, position = 0, None
        rejections: list[str] = []
        for request in outbox.prepare(events):
            receipt = await self.call("update", {"events": request})
            self.writes.add(receipt["position"])
            position = merge_positions(position, receipt["position"])
            rejections += [f"event {sent + error['index']}: {error['reason']}" for error in receipt["errors"]]
            sent += len(request)
        if rejections:  # by a rule that only the server knows, such as its rating scale
            raise InvalidEvent(
                f"{'; '.join(rejections[:5])}. {len(rejections):,} of {sent:,} events were rejected, "
                "and the others are stored."
            )
        return Receipt(accepted=sent, rejected=0, errors=[], position=position)

    async def call(self, method: str, params: object) -> Any:
        """The result. What is unavailable is tried again for as long as the timeout allows."""
        deadline = time.monotonic() + self._timeout
        pause = FIRST_PAUSE_SECONDS
        while True:
            try:
                reply = await self.transport.send(method, params, deadline)
                if error := reply.get("error"):
                    raise _ERRORS.get(error["code"], SlopestreamError)(error["message"])
                return reply["result"]
            except Unavailable:
                # An attempt with no time left would only hide this reason behind a timeout.
                if time.monotonic() + 2 * pause >= deadline:
                    raise
            await done(self._sleep(pause * random.uniform(0.5, 1)))
            pause = min(2 * pause, MAX_PAUSE_SECONDS)


def _transport(url: str, namespace: str, api_key: str | None, timeout: float, blocking: bool) -> Transport:
    # Each loads only its own library.
    if url.lower().startswith(("http://", "https://")):
        from streams.client.over_http import HttpTransport

        return HttpTransport(url, api_key, blocking)
    if url.lower().startswith(("redis", "unix")):
        from streams.client.over_redis import RedisTransport

        return RedisTransport(url, namespace, timeout, blocking)
    raise SlopestreamError("The URL must start with http://, https://, redis://, rediss:// or unix://.")
