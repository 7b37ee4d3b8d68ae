"""The Slopestream model: events in, recommendations out, with no sockets."""

from typing import TYPE_CHECKING, Any

from recsys_core.errors import InvalidEvent, InvalidQuery

if TYPE_CHECKING:
    from recsys_core.recommender import Recommender

__all__ = ["InvalidEvent", "InvalidQuery", "Recommender"]


def __getattr__(name: str) -> Any:
    # Clients import the event and query types from this package and must not pay for Numba.
    if name == "Recommender":
        from recsys_core.recommender import Recommender

        return Recommender
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
