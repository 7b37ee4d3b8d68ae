"""The commands that run until they are stopped."""

import click

from streams.cli import logs
from streams.cli.output import counted, note, print_json, say
from streams.cli.reading import Files, file_options, rate_option
from streams.cli.settings import ALL, KAFKA, KAFKA_ACCESS, STORE, command
from streams.errors import SlopestreamError
from streams.settings import Settings

PAYLOAD_SHOWN = 300


@command("host", "port", "api_key", "read_key", "redis", *KAFKA_ACCESS)
@click.option("--data", metavar="FILE", help="Stream this file in place of invented events.")
@rate_option
@logs.option("warning")
@file_options
def demo(settings: Settings, files: Files, data: str | None, rate: float | None) -> None:
    """Show the service and its dashboard at work. Nothing is kept."""
    from streams.demo import run_demo

    if files.items and not data:
        raise click.UsageError("--items needs --data FILE")
    source = click.get_current_context().get_parameter_source
    typed = [name for name in ALL if source(name) is click.core.ParameterSource.COMMANDLINE]
    run_demo(settings, files.batches(data, bar=False) if data else None, rate, chosen=typed)


@command(*STORE, *ALL)
@logs.option("info")
def serve(settings: Settings) -> None:
    """Run the whole service: a worker, and ingest if --kafka is given."""
    from streams.service import run_serve

    run_serve(settings)


@command(*STORE, *KAFKA, "sources", "scale", "log_limit")
@click.option(
    "--dry-run", is_flag=True, help="Print what the first messages would become, and store nothing."
)
@click.option(
    "-n", type=click.IntRange(1), default=10, metavar="N", help="Messages a topic in a dry run. [default: 10]"
)
@click.option("--check", is_flag=True, help="Only check that this host's ingest is running and not stalled.")
@logs.option("info")
def ingest(settings: Settings, dry_run: bool, n: int, check: bool) -> None:
    """Move events from Kafka into Redis."""
    if dry_run:
        _preview(settings, n)
    elif check:
        from streams.cli.backend import open_backend
        from streams.kafka.health import check_ingest

        with open_backend(settings) as backend:
            say(check_ingest(settings, backend.redis_url))
    else:
        from streams.service import run_ingest

        run_ingest(settings)


@command(*STORE, *(name for name in ALL if name != "sources"))
@logs.option("info")
def worker(settings: Settings) -> None:
    """Answer queries from the statistics in Redis, and keep them current."""
    from streams.service import run_worker

    run_worker(settings)


def _preview(settings: Settings, n: int) -> None:
    """Events go to standard output as JSON Lines, and the messages that they came from to standard error."""
    if not settings.kafka:
        raise SlopestreamError("a dry run needs a broker to read from: give --kafka HOST:PORT")
    from streams.kafka import dry_run

    messages = events = invalid = 0
    for message in dry_run(settings, n):
        payload = (message.payload or b"").decode(errors="replace")[:PAYLOAD_SHOWN]
        note(f"{message.topic}, partition {message.partition}, offset {message.offset}: {payload}")
        for event in message.events:
            print_json(event.model_dump(exclude_none=True))
        if message.error or not message.events:
            note(f"  invalid: {message.error}" if message.error else "  skipped: it gives no event")
        messages, events, invalid = messages + 1, events + len(message.events), invalid + bool(message.error)
    note(f"{counted(messages, 'message')} gave {counted(events, 'event')}; {invalid:,} invalid.")
    if invalid and not events:
        raise SlopestreamError("no message gave an event: map the topic's fields with --sources")
