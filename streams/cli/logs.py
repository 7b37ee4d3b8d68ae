"""Logging: one line a record, on standard error."""

import logging
from collections.abc import Callable
from typing import Any

import click

from streams.cli.text import plain

_OURS = ("streams", "recsys_core")


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # An id in a message can neither forge a line nor steer the terminal.
        return plain(super().formatMessage(record))


def start(level: str, layout: str = "%(asctime)s %(levelname)s %(name)s: %(message)s") -> None:
    """Libraries stay at warnings whatever the level: their debug lines can hold payloads and secrets."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(layout))
    number = logging.getLevelNamesMapping()[level.upper()]
    logging.basicConfig(level=max(logging.WARNING, number), handlers=[handler], force=True)
    for name in _OURS:
        logging.getLogger(name).setLevel(number)


def option(default: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        "--log-level",
        type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
        default=default,
        envvar="SLOPESTREAM_LOG_LEVEL",
        metavar="LEVEL",
        expose_value=False,
        callback=lambda _context, _option, level: start(level),
        help=f"debug, info, warning or error. [default: {default}]",
    )
