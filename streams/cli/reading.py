"""What `publish`, `evaluate` and `demo` share: the options of a file, and telling how it was read."""

import csv
import functools
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click
from pydantic import ValidationError

from recsys_core.errors import describe
from streams.cli.options import FieldOption, add_options, take
from streams.cli.output import counted, note, progress_bar
from streams.errors import SlopestreamError
from streams.files.options import FileOptions
from streams.settings import Settings

if TYPE_CHECKING:
    from recsys_core.batch import Batch
    from streams.files.reader import EventFile

_CATALOG_OPTIONS = {"title_column", "categories_column", "tags_column", "hidden_column", "label_separator"}


def _positive(_context: click.Context, _option: click.Parameter, rate: float | None) -> float | None:
    if rate is not None and not 0 < rate < math.inf:
        raise click.BadParameter("it must be a number above 0")
    return rate


rate_option = click.option(
    "--rate", type=float, callback=_positive, metavar="N", help="Send this many events a second."
)


class Files:
    """A file of events, a catalogue, or both."""

    def __init__(
        self, settings: Settings, items: str | None, bad_rows: TextIO | None, options: FileOptions
    ) -> None:
        self._scale, self._bad_rows, self._options = settings.scale, bad_rows, options
        self.items = items
        self.read: list[EventFile] = []

    def batches(self, path: str | None, rate: float | None = None, bar: bool = True) -> Iterator["Batch"]:
        """The catalogue, and then the events at `rate`. Both are tried before anything is given."""
        from streams.files.pace import paced
        from streams.files.reader import EventFile

        if path == self.items:
            raise click.UsageError("the events and the catalogue must be two files")
        opening = functools.partial(EventFile, scale=self._scale)
        if self.items:
            # Beside a ratings file, options such as --where and --separator are about that file.
            own = self._options.model_dump(include=_CATALOG_OPTIONS | {"encoding"})
            options = FileOptions(**own) if path else self._options
            self.read.append(opening(self.items, options, catalog=True, on_bad=self._on_bad(self.items)))
        if path:
            self.read.append(opening(path, self._options, on_bad=self._on_bad(path)))
        streams = []
        for file in self.read:
            batches = iter(file)
            first = next(batches, None)
            if file.layout:
                note(f"{file.name}: {file.layout}")
            if first is None:
                report(file)
                raise SlopestreamError(f"{file.name}: {_why_nothing(file)}")
            is_catalog = path and file is not self.read[-1]
            streams.append(
                _shown(file, paced(itertools.chain([first], batches), None if is_catalog else rate), bar)
            )
        return itertools.chain(*streams)

    def _on_bad(self, path: str) -> Callable[[list[int], str], None]:
        writer = self._bad_rows and csv.writer(self._bad_rows, lineterminator="\n")

        def on_bad(lines: list[int], reason: str) -> None:
            if writer:
                writer.writerows((line, reason, Path(path).absolute()) for line in lines)
            if self._options.live:  # its end, which brings the summary, may never come
                note(f"Skipped {counted(len(lines), 'bad row')} from line {lines[0]}: {reason}")

        return on_bad


def file_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the options of a file. It gets them as `files`, after the settings."""

    @click.option("--items", metavar="FILE", help="A catalogue of titles, categories and tags.")
    @click.option(
        "--bad-rows",
        type=click.Path(dir_okay=False, path_type=Path),
        metavar="FILE",
        help="List every bad row's line and reason in this new CSV file.",
    )
    @functools.wraps(function)
    def with_files(settings: Settings, items: str | None, bad_rows: Path | None, **values: Any) -> Any:
        try:
            options = FileOptions(**take(values, FileOptions.model_fields))
        except ValidationError as error:
            raise click.UsageError(describe(error)) from None
        # Never an existing file, which could be the one to read.
        with bad_rows.open("x", encoding="utf-8") if bad_rows else nullcontext() as listing:
            return function(settings, Files(settings, items, listing, options), **values)

    fields = FileOptions.model_fields.items()
    return add_options(FieldOption(name, field, "Reading a file") for name, field in fields)(with_files)


def _shown(file: "EventFile", batches: Iterator["Batch"], bar: bool) -> Iterator["Batch"]:
    done = 0
    try:
        with progress_bar(file.name, bar) as show:
            for batch in batches:
                yield batch
                done += len(batch)
                show(file.share_read and file.share_read * done / file.tally.events, counted(done, "event"))
    except KeyboardInterrupt:  # the usual end of a pipe that stays open
        report(file)
        raise
    report(file)


def report(file: "EventFile") -> None:
    """Say which rows were left out."""
    if file.tally.filtered:
        note(f"{file.name}: --where left out {counted(file.tally.filtered, 'row')}")
    for problem in file.tally.problems.values():
        lines = ", ".join(map(str, problem.lines)) + ", ..." * (problem.count > len(problem.lines))
        example = f": {problem.example!r}" if problem.example else ""
        rows, place = counted(problem.count, "bad row"), file.unit + "s" * (problem.count > 1)
        note(f"{file.name}: skipped {rows} ({place} {lines}): {problem.reason}{example}")


def _why_nothing(file: "EventFile") -> str:
    if file.tally.bad:
        return "no row is a valid event: see the reasons above (a catalogue goes after --items)"
    return "no row meets --where" if file.tally.filtered else "it has a header but no rows"
