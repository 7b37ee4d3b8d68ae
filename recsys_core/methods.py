"""Turns the query definitions into the typed methods that the library and the clients share."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

from pydantic import ValidationError

from recsys_core import queries
from recsys_core.errors import InvalidQuery, describe
from recsys_core.queries import Query

P = ParamSpec("P")
R = TypeVar("R")


def _method(query: Callable[P, Query[R]]) -> Callable[Concatenate[Any, P], R]:
    parameters = inspect.signature(query).parameters
    positional = [name for name, parameter in parameters.items() if parameter.kind != parameter.KEYWORD_ONLY]

    def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> Any:
        # Passed by name, so that an error names the parameter and not its position.
        named = dict(zip(positional, args, strict=False))
        if len(named) < len(args):
            raise TypeError(f"only {', '.join(positional)} may be given by position")
        try:
            request = query(**named, **kwargs)  # type: ignore[call-arg, arg-type]
        except ValidationError as error:
            raise InvalidQuery(describe(error)) from None
        return self.ask(request)

    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    method.__signature__ = inspect.Signature([own, *parameters.values()])  # type: ignore[attr-defined]
    method.__doc__ = query.__doc__
    return method


def _async_method(query: Callable[P, Query[R]]) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    return _method(query)  # type: ignore[arg-type]  # an async `ask` returns the coroutine


class Queries(ABC):
    """Every query as a method, for a class that can answer a request."""

    @abstractmethod
    def ask(self, query: Query[R]) -> R: ...

    recommend = _method(queries.Recommend)
    recommend_many = _method(queries.RecommendMany)
    predict = _method(queries.Predict)
    similar_items = _method(queries.SimilarItems)
    similar_users = _method(queries.SimilarUsers)
    pair = _method(queries.Pair)
    history = _method(queries.History)
    search_items = _method(queries.SearchItems)
    search_users = _method(queries.SearchUsers)


class AsyncQueries(ABC):
    """The same methods, awaited."""

    @abstractmethod
    async def ask(self, query: Query[R]) -> R: ...

    recommend = _async_method(queries.Recommend)
    recommend_many = _async_method(queries.RecommendMany)
    predict = _async_method(queries.Predict)
    similar_items = _async_method(queries.SimilarItems)
    similar_users = _async_method(queries.SimilarUsers)
    pair = _async_method(queries.Pair)
    history = _async_method(queries.History)
    search_items = _async_method(queries.SearchItems)
    search_users = _async_method(queries.SearchUsers)
