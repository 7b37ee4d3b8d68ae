"""The Slopestream services and their clients: everything with a socket."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streams.client import AsyncClient, Client

__all__ = ["AsyncClient", "Client"]


def __getattr__(name: str) -> Any:
    # Imported on use, so that `slopestream --help` stays quick.
    if name in __all__:
        from streams import client

        return getattr(client, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
