"""The dashboard's routes. The API guards those under /api/; the page and its files hold no data."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from starlette.staticfiles import StaticFiles

from streams.api.wire import encode
from streams.dashboard.monitor import Monitor
from streams.settings import Settings
from streams.store import Store
from streams.worker import Worker

_FILES = StaticFiles(directory=Path(__file__).with_name("static"))
_HEADERS = {
    # Trusted Types make the browser itself refuse to turn any string into markup.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # an upgrade must not mix old modules with new ones
}


def routes(worker: Worker, store: Store, settings: Settings) -> APIRouter:
    monitor = Monitor(worker, store)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        recording = asyncio.create_task(monitor.keep_history())
        yield
        recording.cancel()

    router = APIRouter(lifespan=lifespan, include_in_schema=False)

    @router.get("/")
    async def page(request: Request) -> Response:
        return await file("index.html", request)

    @router.get("/static/{path:path}")
    async def file(path: str, request: Request) -> Response:
        response = await _FILES.get_response(path, request.scope)
        response.headers.update(_HEADERS)
        return response

    @router.get("/api/dashboard/live", response_class=EventSourceResponse)
    async def live(request: Request) -> AsyncIterator[ServerSentEvent]:
        async for frame in monitor.frames(request.app.state.stopping):
            yield ServerSentEvent(raw_data=encode(frame | {"may_write": request.state.may_write}).decode())

    return router
