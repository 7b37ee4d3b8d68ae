"""A call as JSON-RPC over Redis lists."""

import secrets
import time
from typing import Any

import orjson

from streams.api import queue
from streams.api.wire import encode
from streams.client.modes import done
from streams.connection import REDIS_ERRORS, connect, connect_async, describe
from streams.errors import Unavailable

MAX_BLOCK_SECONDS = 1.0
FIRST_REPEAT_SECONDS = 1.0
SLACK_SECONDS = 0.25  # Redis ends a blocking command up to a tenth of a second late


class RedisTransport:
    def __init__(self, url: str, namespace: str, timeout: float, blocking: bool) -> None:
        self._url = url
        self._name = describe(url)
        self._namespace = namespace
        self._queue = queue.queue_key(namespace)
        self._timeout = timeout
        self._blocking = blocking
        self._redis: Any = None

    async def send(self, method: str, params: object, deadline: float) -> dict[str, Any]:
        """The reply, which holds `result` or `error`."""
        request_id = secrets.token_hex(12)
        request = encode({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})
        redis = self._redis or await self._connect()
        try:
            reply = await self._exchange(
                redis, request, queue.reply_key(self._namespace, request_id), deadline
            )
        except REDIS_ERRORS as error:
            raise Unavailable(f"Redis at {self._name} failed: {error}") from None
        return dict(orjson.loads(reply))

    async def close(self) -> None:
        redis, self._redis = self._redis, None
        if redis:
            await self._hang_up(redis)

    async def _exchange(self, redis: Any, request: bytes, reply_key: str, deadline: float) -> bytes:
        # A worker may die with the request in its hands, so it is offered again at growing intervals.
        # Queries change nothing and events carry their times, so a repeat is harmless.
        interval = min(FIRST_REPEAT_SECONDS, self._timeout / 2)
        next_offer, repeat = 0.0, 0
        while (now := time.monotonic()) < deadline or not repeat:
            if now >= next_offer:
                if not await done(redis.eval(queue.OFFER, 1, self._queue, request, repeat)):
                    raise Unavailable(f"{queue.MAX_WAITING:,} requests are waiting for a worker already.")
                next_offer, interval, repeat = now + interval, interval * 2, 1
            # To Redis a wait of zero is a wait for ever.
            seconds = max(min(next_offer - now, deadline - now, MAX_BLOCK_SECONDS), 0.005)
            if popped := await done(redis.blpop([reply_key], seconds)):
                return bytes(popped[1])
        if await done(redis.lrem(self._queue, 1, request)):
            raise Unavailable(
                f"No worker answered within {self._timeout:g} s: none is alive in namespace "
                f"{self._namespace!r} at {self._name}, or all are busy. `slopestream serve` starts one."
            )
        raise Unavailable(f"A worker took the request, but did not answer within {self._timeout:g} s.")

    async def _connect(self) -> Any:
        """On first use, so that a site can start while Redis is down."""
        socket_timeout = min(self._timeout, 2 * MAX_BLOCK_SECONDS) + SLACK_SECONDS
        redis = await done((connect if self._blocking else connect_async)(self._url, socket_timeout))
        if self._redis:  # Another caller was quicker.
            await self._hang_up(redis)
        else:
            self._redis = redis
        return self._redis

    async def _hang_up(self, redis: Any) -> None:
        await done(redis.close() if self._blocking else redis.aclose())
