"""Python clients with the library's methods, over Redis RPC or HTTP. They load neither Numba nor Faust."""

from streams.api.wire import Receipt
from streams.client.clients import AsyncClient, Client

__all__ = ["AsyncClient", "Client", "Receipt"]
