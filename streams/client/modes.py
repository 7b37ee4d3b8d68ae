"""How one body of code serves both clients.

It is written as coroutines. redis-py and httpx each have a blocking and an asyncio client with the same
methods, and `done` takes the result of either. With the blocking ones a coroutine never suspends, so
`run_blocking` finishes it without an event loop.
"""

from collections.abc import Coroutine
from inspect import isawaitable
from typing import Any, TypeVar, cast

R = TypeVar("R")


async def done(result: Any) -> Any:
    return await result if isawaitable(result) else result


def run_blocking(coroutine: Coroutine[Any, Any, R]) -> R:
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return cast(R, finished.value)
    raise RuntimeError("a blocking client awaited something")
