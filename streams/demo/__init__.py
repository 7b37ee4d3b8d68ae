"""The real service on invented events, or on a file of the user's, with nothing left behind."""

from streams.demo.run import run_demo

__all__ = ["run_demo"]
