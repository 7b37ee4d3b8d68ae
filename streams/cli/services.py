"""The commands that run until they are stopped."""

from streams.cli import logs
from streams.cli.settings import ALL, KAFKA, STORE, command
from streams.settings import Settings


@command(*STORE, *ALL)
@logs.option
def serve(settings: Settings) -> None:
    """Run the whole service: a worker, and ingest if --kafka is given."""
    from streams.service import run_serve

    run_serve(settings)


@command(*STORE, *KAFKA, "sources", "scale", "log_limit")
@logs.option
def ingest(settings: Settings) -> None:
    """Move events from Kafka into Redis."""
    from streams.service import run_ingest

    run_ingest(settings)


@command(*STORE, *ALL)
@logs.option
def worker(settings: Settings) -> None:
    """Answer queries from the statistics in Redis, and keep them current."""
    from streams.service import run_worker

    run_worker(settings)
