"""The commands that look after the stored state."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import BinaryIO, cast

import click

from streams.cli.output import counted, json_option, note, print_facts, print_json, progress_bar, say
from streams.cli.settings import STORE, command
from streams.errors import SlopestreamError
from streams.settings import Settings


@command(*STORE, "max_history")
@click.option("--repair", is_flag=True, help="Rebuild the statistics from the ratings first.")
@json_option
def verify(settings: Settings, repair: bool, as_json: bool) -> None:
    """Check the stored statistics against the stored ratings.

    With --repair, --max-history changes that setting of the namespace.
    """
    from streams.cli.backend import open_backend
    from streams.store.repair import repair as rebuild
    from streams.store.verify import verify as check

    values = {name: getattr(settings, name) for name in settings.model_fields_set}
    max_history = values.pop("max_history", None) if repair else None
    with open_backend(Settings(**values)) as backend, progress_bar("Recomputing the statistics"):
        lost = rebuild(backend.store, max_history) if repair else None
        verdict = check(backend.store)
    if lost:
        verdict = replace(verdict, ok=False, problems=[lost, *verdict.problems])
    if as_json:
        print_json(asdict(verdict))
    else:
        counts = {
            name: getattr(verdict, name) for name in ("users", "items", "ratings", "interactions", "pairs")
        }
        counts["events still in the log, and not checked"] = verdict.events_waiting or None
        print_facts(f"Namespace {settings.namespace}", counts)
        for line in verdict.problems or ["The stored statistics are identical to the recomputed ones."]:
            say(line)
    if not verdict.ok:
        advice = (
            "publish the lost events again, or restore a backup"
            if repair
            else "run `slopestream verify --repair`"
        )
        raise SlopestreamError(f"the stored state is not sound: {advice}")


@command(*STORE)
@click.argument("file")
@json_option
def export(settings: Settings, file: str, as_json: bool) -> None:
    """Write a backup of all state to FILE, for `restore`.

    A dash writes to standard output. An existing FILE is replaced only by a complete backup.
    """
    from streams.cli.backend import open_backend
    from streams.store import backup

    if file == "-" and (as_json or sys.stdout.isatty()):
        raise click.UsageError("a backup is binary: name a FILE, or send the output elsewhere without --json")
    with open_backend(settings) as backend, _writing(file) as output, progress_bar("Exporting"):
        summary = backup.export(backend.store, output)
    if as_json:
        print_json(asdict(summary))
    else:
        (note if file == "-" else say)(f"Exported the state after {counted(summary.events, 'event')}.")


@command(*STORE)
@click.argument("file", type=click.File("rb"))
@json_option
def restore(settings: Settings, file: BinaryIO, as_json: bool) -> None:
    """Load a backup made by `export` into an empty namespace."""
    from streams.cli.backend import open_backend
    from streams.store import backup

    with open_backend(settings, create=True) as backend, progress_bar("Restoring"):
        summary = backup.restore(backend.store, file)
    if as_json:
        print_json(asdict(summary))
    else:
        say(f"Restored the state after {counted(summary.events, 'event')}.")


@contextmanager
def _writing(file: str) -> Iterator[BinaryIO]:
    """A file that takes its name once it is whole and on disk. Only its owner may read users' histories."""
    path = Path(file)
    if file == "-" or (path.exists() and not path.is_file()):
        with click.open_file(file, "wb") as stream:
            yield cast(BinaryIO, stream)
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise SlopestreamError(f"there is no folder {path.parent}: create it, or name another file")
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(handle, "wb") as output:
            yield output
            output.flush()
            os.fsync(handle)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
