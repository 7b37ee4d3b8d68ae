"""A worker's two front doors, Redis RPC and HTTP, which share one dispatcher."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streams.api.server import Api, check_exposure

__all__ = ["Api", "check_exposure"]


def __getattr__(name: str) -> Any:
    # Clients import `wire` and `queue` from this package and must not pay for FastAPI or Numba.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("streams.api.server"), name)
