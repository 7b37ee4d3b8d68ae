"""What the server and the clients agree on: the JSON of results and errors, and the limits of a request."""

from dataclasses import dataclass
from enum import Enum
from functools import cache
from typing import Any, get_args, get_origin

import orjson
from pydantic import TypeAdapter, create_model
from pydantic_core import from_json

from recsys_core.queries import QUERIES, Query

MAX_REQUEST_BYTES = 16 * 2**20
MAX_EVENTS = 100_000  # in one request


class Problem(Enum):
    """Why a call failed, as a JSON-RPC error code and an HTTP status."""

    PARSE = (-32700, 400)
    REQUEST = (-32600, 400)
    METHOD = (-32601, 404)
    PARAMS = (-32602, 422)
    INTERNAL = (-32603, 500)
    UNAVAILABLE = (-32000, 503)
    NO_KEY = (-32001, 401)
    FORBIDDEN = (-32002, 403)
    TOO_LARGE = (-32003, 413)
    FAILED = (-32004, 409)

    def __init__(self, code: int, status: int) -> None:
        self.code = code
        self.status = status


@dataclass(slots=True)
class Error:
    """`code` is a JSON-RPC error code. Only -32000 is worth a retry."""

    code: int
    message: str


class Refusal(Exception):
    """An error to send to the caller."""

    def __init__(self, problem: Problem, message: str) -> None:
        super().__init__(message)
        self.problem = problem
        self.error = Error(problem.code, message)


@dataclass(slots=True)
class Rejection:
    """An invalid event. `index` counts from 0: the place in the array, or the line of JSON Lines."""

    index: int
    reason: str


@dataclass(slots=True)
class Receipt:
    """Every event that `errors` does not name is stored. A query with `after=position` sees them."""

    accepted: int
    rejected: int
    errors: list[Rejection]
    position: str | None


def check_size(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        raise Refusal(Problem.TOO_LARGE, f"The request is larger than {MAX_REQUEST_BYTES:,} bytes. Split it.")


def parse(text: bytes) -> Any:
    # Unlike orjson, this parser keeps every digit of a long integer id. It stops at 200 levels of nesting.
    try:
        return from_json(text)
    except ValueError as error:
        raise Refusal(Problem.PARSE, f"The request is not valid JSON: {error}") from None


def encode(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def result_to_json(query: Query[Any], result: object) -> object:
    """A query's answer as it travels: always an object, so that it can gain fields."""
    return {query.list_key: result} if query.list_key else result


def result_from_json(query: Query[Any], sent: object) -> Any:
    """The reverse: the same values that the library returns."""
    result = result_adapter(query.method).validate_python(sent)
    return getattr(result, query.list_key) if query.list_key else result


@cache
def query_adapter(method: str) -> TypeAdapter[Any]:
    return TypeAdapter(QUERIES[method])


@cache
def result_adapter(method: str) -> TypeAdapter[Any]:
    """The wire form of the R in a query's `Query[R]`."""
    kind: Any = QUERIES[method]
    (result,) = next(get_args(base) for base in kind.__orig_bases__ if get_origin(base) is Query)
    if not kind.list_key:
        return TypeAdapter(result)
    fields: dict[str, Any] = {kind.list_key: result}
    return TypeAdapter(create_model(f"{kind.__name__}Result", **fields))
