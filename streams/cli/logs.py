"""Logging for the services: one line a record, on standard error."""

import logging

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
    logging.basicConfig(
        level=max(logging.WARNING, getattr(logging, level.upper())), handlers=[handler], force=True
    )
    for name in _OURS:
        logging.getLogger(name).setLevel(level.upper())


option = click.option(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
    envvar="SLOPESTREAM_LOG_LEVEL",
    expose_value=False,
    callback=lambda _context, _option, level: start(level),
    help="How much to log. [default: info]",
)
