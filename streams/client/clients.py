"""The blocking client and the asyncio client."""

from typing import Any, ClassVar, Self, TypeVar

from recsys_core.methods import AsyncQueries, Queries
from recsys_core.queries import Query
from streams.api.wire import Receipt
from streams.client.caller import Caller
from streams.client.modes import run_blocking

R = TypeVar("R")


class _Base:
    _blocking: ClassVar[bool]

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        namespace: str = "slopestream",
        api_key: str | None = None,
        timeout: float = 5.0,
    ) -> None:
        """Connects on first use. `namespace` is for a Redis URL, and `api_key` for an HTTP one.

        A call is retried for up to `timeout` seconds, and then raises `Unavailable`.
        """
        self._caller = Caller(url, namespace, api_key, timeout, self._blocking)

    @property
    def position(self) -> str | None:
        """The recent writes that queries wait for."""
        return self._caller.writes.position

    def wait_for(self, position: str | None) -> None:
        """Makes later queries wait for a write that was made elsewhere, too."""
        self._caller.writes.add(position)


class Client(_Base, Queries):
    """Queries and updates a running service. Threads may share one."""

    _blocking = True

    def ask(self, query: Query[R]) -> R:
        return run_blocking(self._caller.ask(query))

    def update(self, events: object) -> Receipt:
        """Stores an event, many events or a table. This client's later queries see them."""
        return run_blocking(self._caller.update(events))

    def status(self) -> dict[str, Any]:
        """The namespace's processes, progress, dead letters and alerts."""
        return dict(run_blocking(self._caller.call("status", {})))

    def close(self) -> None:
        run_blocking(self._caller.transport.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Base, AsyncQueries):
    """The same methods as `Client`, awaited. The tasks of one event loop may share one."""

    _blocking = False

    async def ask(self, query: Query[R]) -> R:
        return await self._caller.ask(query)

    async def update(self, events: object) -> Receipt:
        return await self._caller.update(events)

    async def status(self) -> dict[str, Any]:
        return dict(await self._caller.call("status", {}))

    async def close(self) -> None:
        await self._caller.transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
