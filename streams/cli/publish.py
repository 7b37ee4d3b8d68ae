"""The commands that send events."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from streams.cli.output import counted, json_option, note, print_json, say
from streams.cli.reading import Files, file_options, rate_option
from streams.cli.settings import KAFKA, STORE, command, url_option
from streams.errors import SlopestreamError
from streams.settings import Settings

if TYPE_CHECKING:
    from recsys_core.batch import Batch


@command(*STORE, *KAFKA, "scale", "api_key")
@click.argument("file", required=False)
@click.option("--dry-run", is_flag=True, help="Print the events as JSON Lines and send nothing.")
@rate_option
@json_option
@url_option
@file_options
def publish(
    settings: Settings,
    files: Files,
    file: str | None,
    dry_run: bool,
    rate: float | None,
    as_json: bool,
    url: str | None,
) -> None:
    """Send a file of ratings or other events, or a catalogue.

    FILE is separated text (CSV, tabs, `::`, spaces), JSON Lines or Parquet, and may be gzipped.
    A dash reads standard input. Sending a file twice does no harm.

    \b
      slopestream publish ratings.csv --items movies.csv
      slopestream publish orders.csv --implicit --where "Quantity > 0"
    """
    if not (file or files.items):
        raise click.UsageError("give a FILE of events, or a catalogue with --items FILE")
    batches = files.batches(file, rate, bar=not dry_run)
    if dry_run:
        _print_events(batches)
        return
    from streams.cli.sending import send

    sent = send(settings, url, batches)
    bad = sum(read.tally.bad for read in files.read)
    if as_json:
        problems = [
            {"file": read.name, "reason": problem.reason, "count": problem.count, "lines": problem.lines}
            for read in files.read
            for problem in read.tally.problems.values()
        ]
        filtered = sum(read.tally.filtered for read in files.read)
        print_json(vars(sent) | {"bad": bad, "filtered": filtered, "problems": problems})
    else:
        skipped = f" Skipped {counted(bad, 'bad row')}." if bad else ""
        say(f"Published {counted(sent.events, 'event')} to {sent.destination}.{skipped} {sent.outlook()}")


@command(*STORE, *KAFKA, "api_key")
@click.argument("users", nargs=-1, required=True, metavar="USER...")
@json_option
@url_option
def forget(settings: Settings, users: tuple[str, ...], as_json: bool, url: str | None) -> None:
    """Erase all that is stored of a user. It cannot be undone."""
    from recsys_core.batch import Batch
    from recsys_core.events import parse_event
    from streams.cli.backend import asking, unknown_users
    from streams.cli.sending import send

    batch = Batch.of(parse_event({"type": "forget_user", "user_id": user}) for user in users)
    # A mistyped id must not pass for an erasure. It is sent all the same, since events may be on their way.
    unknown = []
    with suppress(SlopestreamError), asking(settings, url) as ask:  # erasing needs no worker
        unknown = unknown_users(ask, batch.users)
    sent = send(settings, url, [batch], create=False)
    for user_id in unknown:
        note(f"User {user_id!r} had no ratings or interactions: check the id.")
    if as_json:
        print_json(vars(sent) | {"unknown": unknown})
    elif sent.queryable:
        say(f"Forgot {counted(len(batch.users) - len(unknown), 'user')}.")
    else:
        say(f"Asked {sent.destination} to forget {counted(sent.events, 'user')}. {sent.outlook()}")


def _print_events(batches: Iterable["Batch"]) -> None:
    for batch in batches:
        # A catalogue entry is stamped when it is sent, so that time would say nothing about the file.
        lines = (
            event.model_dump_json(exclude_none=True, exclude={"timestamp"} if event.type == "item" else None)
            for event in batch.events()
        )
        click.echo("\n".join(lines).encode())
