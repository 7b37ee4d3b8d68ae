"""The HTTP routes.

They are plain routes, as the dispatcher validates for both transports. `openapi` describes them.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match, Route
from starlette.types import Receive, Scope, Send

from streams.api import intake, openapi
from streams.api.dispatcher import Dispatcher, refusal_of
from streams.api.guard import require_writer
from streams.api.responses import error_response, json_response
from streams.api.wire import Problem, Refusal, check_size, parse

Endpoint = Callable[[Request], Awaitable[Response]]
Check = Callable[[], str | None]  # what is wrong, if anything


class _IdConvertor(PathConvertor):
    regex = r"[\s\S]+"  # Starlette's `path` stops at a line break, which would name another user.


register_url_convertor("id", _IdConvertor())


class _App(FastAPI):
    """Its plain routes answer their own errors, so they skip the five layers of middleware."""

    plain: tuple[Route, ...] = ()

    def add_plain(self, verb: str, path: str, endpoint: Endpoint) -> None:
        route = Route(path, _with_errors(endpoint), methods=[verb])
        self.plain += (route,)
        self.routes.append(route)  # for what is left: a wrong verb, or a slash too many

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for route in self.plain:
            if scope.get("method") in (route.methods or ()):
                match, found = route.matches(scope)
                if match is Match.FULL:
                    response = await route.endpoint(Request({**scope, **found}, receive))
                    return await response(scope, receive, send)  # type: ignore[no-any-return]
        await super().__call__(scope, receive, send)


def create_app(dispatcher: Dispatcher, live: Check, ready: Check, metrics: Callable[[], bytes]) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from a CDN.
    app = _App(openapi_url=None, exception_handlers={HTTPException: _routing_error})
    list_parameters = openapi.list_parameters()

    def route(verb: str, path: str) -> Callable[[Endpoint], None]:
        return partial(app.add_plain, verb, path)

    async def answer(method: str, params: object) -> Response:
        result = dispatcher.call(method, params)
        return json_response(await asyncio.wrap_future(result) if isinstance(result, Future) else result)

    @route("GET", "/api/recommend/{user_id:id}")
    async def recommend(request: Request) -> Response:
        params = _params_in_url(request.scope["query_string"], list_parameters)
        return await answer("recommend", params | request.path_params)

    @route("POST", "/api/events")
    async def events(request: Request) -> Response:
        require_writer(request.scope)
        body = await _body(request)
        receipt = await asyncio.wrap_future(dispatcher.publish(lambda: intake.events_in_body(body)))
        return json_response(receipt, 200 if not receipt.rejected else 207 if receipt.accepted else 422)

    @route("POST", "/api/{method}")
    async def call(request: Request) -> Response:
        method = request.path_params["method"]
        if method == "update":
            require_writer(request.scope)
        if request.scope["query_string"]:
            raise Refusal(Problem.PARAMS, "A POST takes its parameters as a JSON body, not in the URL.")
        return await answer(method, parse(await _body(request) or b"{}"))

    @route("GET", "/api/status")
    async def status(_: Request) -> Response:
        return await answer("status", {})

    @route("GET", "/health/live")
    async def is_live(_: Request) -> Response:
        return _health(live())

    @route("GET", "/health/ready")
    async def is_ready(_: Request) -> Response:
        return _health(ready())

    @route("GET", "/metrics")
    async def prometheus(_: Request) -> Response:
        return Response(await asyncio.to_thread(metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @route("GET", "/openapi.json")
    async def description(_: Request) -> Response:
        return json_response(openapi.document())

    return app


def _with_errors(endpoint: Endpoint) -> Endpoint:
    async def guarded(request: Request) -> Response:
        try:
            return await endpoint(request)
        except ClientDisconnect:
            return Response(status_code=400)
        except Exception as error:
            return error_response(refusal_of(error))

    return guarded


async def _routing_error(request: Request, error: Any) -> Response:
    """An unknown path or verb, in the same form as every other error."""
    problem = Problem.METHOD if error.status_code in (404, 405) else Problem.REQUEST
    message = f"{error.detail}: {request.method} {request.scope['path'][:200]}. See /openapi.json for routes."
    response = json_response({"error": Refusal(problem, message).error}, error.status_code)
    response.headers.update(error.headers or {})
    return response


def _health(problem: str | None) -> Response:
    if problem:
        raise Refusal(Problem.UNAVAILABLE, problem)
    return json_response({"ok": True})


async def _body(request: Request) -> bytes:
    """The body, whatever its Content-Type says, so that a plain `curl -d` works."""
    check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        check_size(len(body))
    return bytes(body)


def _params_in_url(query: bytes, list_parameters: frozenset[str]) -> dict[str, Any]:
    """A list is given by repeating its name, since an id may hold a comma."""
    params: dict[str, Any] = {}
    for name, value in parse_qsl(query.decode(errors="replace"), keep_blank_values=True):
        if name in list_parameters:
            params.setdefault(name, []).append(value)
        else:
            params[name] = value
    return params
