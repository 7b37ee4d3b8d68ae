"""JSON responses over HTTP."""

from starlette.responses import Response

from streams.api.wire import Problem, Refusal, encode

_ADVICE = {Problem.NO_KEY: {"WWW-Authenticate": "Bearer"}, Problem.UNAVAILABLE: {"Retry-After": "1"}}


def json_response(value: object, status: int = 200) -> Response:
    response = Response(encode(value), status, media_type="application/json")
    # Answers are personal and change by the second, so no proxy may keep one.
    response.raw_headers.append((b"cache-control", b"no-store"))
    return response


def error_response(refusal: Refusal) -> Response:
    response = json_response({"error": refusal.error}, refusal.problem.status)
    response.headers.update(_ADVICE.get(refusal.problem, {}))
    return response
