"""The health check of an ingest process, which has no port: it is read from the process's report."""

import socket

from streams.connection import connect
from streams.errors import Unavailable
from streams.settings import Settings
from streams.store import Store

ROLE = "ingest"
STALLED_AFTER = 20.0  # seconds without either progress or an empty backlog


def check_ingest(settings: Settings, redis_url: str) -> str:
    """A line about this host's ingest. Raises Unavailable if there is none, or one is stalled."""
    with connect(redis_url, timeout=3) as redis:
        reports = Store(redis, settings, create=False).reports(ROLE)
    here = [report.figures for report in reports if report.figures.get("host") == socket.gethostname()]
    if not here:
        raise Unavailable("No ingest process of this host is reporting. Read its log.")
    for figures in here:
        if figures["stalled"]:
            raise Unavailable(f"Ingest is stalled: {figures['problem']}")
    partitions = sum(figures["partitions"] for figures in here)
    lags = [figures["lag"] for figures in here]
    return f"Ingest has {partitions} partitions; its lag is {'unknown' if None in lags else sum(lags)}."
