"""The private Redis that runs in the data folder when no URL is given."""

from streams.embedded.program import server_program
from streams.embedded.server import redis_for, sole_service

__all__ = ["redis_for", "server_program", "sole_service"]
