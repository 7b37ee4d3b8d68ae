"""The processes: which parts each one starts, and in what order they stop.

Each function imports its own parts, so that a worker never loads Faust and ingest never loads Numba.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from streams.embedded import redis_for, sole_service
from streams.errors import SlopestreamError
from streams.service.lifetime import until_signalled, watching_threads
from streams.settings import Settings

if TYPE_CHECKING:
    from streams.service.assembly import Service

__all__ = ["run_ingest", "run_serve", "run_worker", "serving"]

logger = logging.getLogger(__name__)


@contextmanager
def serving(settings: Settings) -> Iterator["Service"]:
    """All that `serve` runs, ready to answer. Spend idle time in its `wait`, which raises if a part fails."""
    with sole_service(settings):
        from streams.service.assembly import assembled

        with assembled(settings, ingest=bool(settings.kafka)) as service:
            yield service


def run_serve(settings: Settings) -> None:
    with until_signalled(), serving(settings) as service:
        if not settings.kafka and (feed := service.store.feed()):
            logger.warning(
                "Writes go to topic %s and count once ingest reads them. To run it here, add --kafka %s.",
                feed.topic,
                feed.brokers,
            )
        service.wait()


def run_worker(settings: Settings) -> None:
    with until_signalled():
        from streams.service.assembly import assembled

        with assembled(settings, ingest=False) as service:
            service.wait()


def run_ingest(settings: Settings) -> None:
    if not settings.kafka:
        raise SlopestreamError("Ingest needs a broker to read from. Give --kafka HOST:PORT.")
    with until_signalled(), redis_for(settings) as url, watching_threads(grace=0):
        from streams.kafka import ingest

        ingest.run_ingest(settings, url)
