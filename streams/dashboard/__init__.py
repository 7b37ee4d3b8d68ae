"""The live dashboard: a static page, and one stream of frames that keeps it current."""

from streams.dashboard.web import routes

__all__ = ["routes"]
