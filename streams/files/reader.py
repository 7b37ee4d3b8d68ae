"""A file of events as a stream of batches, in bounded memory."""

import itertools
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa

from recsys_core.batch import DELETE, SECOND, UNDATED, Batch
from recsys_core.events import Scale
from recsys_core.fields import stamp
from streams.errors import SlopestreamError
from streams.files import columns
from streams.files.catalog import CatalogRows
from streams.files.jsonl import JsonLines
from streams.files.options import FileOptions
from streams.files.ratings import RatingRows
from streams.files.rows import Sieve, Tally
from streams.files.source import Source, open_source
from streams.files.table import Table, open_parquet, open_text
from streams.files.times import Times
from streams.files.where import Where


class EventFile:
    """Iterate once for the batches. Bad rows go to `tally`; an unclear file raises SlopestreamError.

    `layout` says how the file is being read, from the first batch on. `share_read` is None for a pipe.
    """

    def __init__(
        self,
        path: str | Path,
        options: FileOptions | None = None,
        *,
        catalog: bool = False,
        scale: Scale = None,
        on_bad: Callable[[list[int], str], None] | None = None,
    ) -> None:
        self.name = "standard input" if str(path) == "-" else str(path)
        self.tally = Tally(on_bad)
        self.layout = ""
        self.unit = "line"
        self.share_read: float | None = None
        self._path, self._options, self._catalog, self._scale = path, options or FileOptions(), catalog, scale

    def __iter__(self) -> Iterator[Batch]:
        erasing: set[str] = set()
        try:
            with open_source(self._path) as source:
                for batch in self._batches(source):
                    self.tally.events += len(batch)
                    if len(batch):
                        if self._options.live:
                            _date_now(batch)
                        _date_erasures(batch, erasing)
                        if len(batch.time) == self.tally.events and (batch.time == UNDATED).all():
                            self.layout += "; no times, so this is undated history (--live dates it now)"
                        yield batch
        except SlopestreamError as error:
            raise SlopestreamError(f"{self.name}: {error}") from None
        except (pa.ArrowException, OSError) as error:
            raise SlopestreamError(f"{self.name}: cannot be read: {error}") from None

    def _batches(self, source: Source) -> Iterator[Batch]:
        kind = columns.CATALOG if self._catalog else columns.RATINGS
        if source.is_parquet:
            self.unit = "row"
            return self._table_batches(open_parquet(source, kind, self._options), source)
        blocks = source.blocks(self._options.encoding)
        first = next(blocks, "")
        while first.isspace() and (more := next(blocks, "")):
            first += more
        if not first.strip():
            raise SlopestreamError("it is empty")
        if re.match(r"\s*\[\s*\{", first):
            raise SlopestreamError("it is a JSON array: put each event on its own line, as jq -c '.[]' does")
        if re.search(r'^\s*\{\s*"', first[:1000], re.MULTILINE):
            return self._json_batches(itertools.chain([first], blocks), source)
        return self._table_batches(open_text(first, blocks, kind, self._options, self.tally), source)

    def _json_batches(self, blocks: Iterator[str], source: Source) -> Iterator[Batch]:
        lines = JsonLines(self._catalog, self._options, self._scale, self.tally)
        for batch in lines.batches(blocks):
            self.layout = "JSON Lines: " + _mapping(lines.mapping)
            self.share_read = source.share_read()
            yield batch

    def _table_batches(self, table: Table, source: Source) -> Iterator[Batch]:
        times = Times(self._options)
        where = Where(table.names, table.roles, self._options, times) if self._options.where else None
        reader: CatalogRows | RatingRows | None = None
        for rows in filter(len, table.rows):
            if where and not len(rows := where.keep(rows, Sieve(rows.lines, self.tally))):
                continue
            if reader is None:
                if self._catalog:
                    reader = CatalogRows(table, rows, self._options)
                else:
                    reader = RatingRows(table, rows, self._options, self._scale, times)
                found = {columns.FIELDS.get(role, role): table.names[at] for role, at in reader.roles.items()}
                self.layout = "; ".join([f"{table.form}: {_mapping(found)}", *reader.notes])
            self.share_read = table.share_read or source.share_read()
            yield reader.batch(rows, Sieve(rows.lines, self.tally))


def _date_now(batch: Batch) -> None:
    undated = (batch.time == UNDATED).nonzero()[0]
    batch.time[undated] = [round(stamp() * SECOND) for _ in undated]


def _date_erasures(batch: Batch, erasing: set[str]) -> None:
    """An undated delete or forget happens now: as history it would erase nothing that has a date.

    So does what those users, kept in `erasing`, do further down the file, or it would be erased too.
    """
    undated = batch.time == UNDATED
    if not erasing and not (undated & (batch.value >= DELETE)).any():
        return
    for row in undated.nonzero()[0].tolist():
        user = batch.users[batch.user[row]]
        if batch.value[row] >= DELETE or user in erasing:
            erasing.add(user)
            batch.time[row] = round(stamp() * SECOND)


def _mapping(names: dict[str, str]) -> str:
    return ", ".join(f"{field} = {name}" for field, name in names.items())
