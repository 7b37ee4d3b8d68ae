"""Opens separated text or Parquet as a table: its columns' names and roles, and its rows."""

import itertools
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from streams.errors import SlopestreamError
from streams.files import columns, sql
from streams.files.columns import Kind
from streams.files.delimited import Records, cut
from streams.files.options import FileOptions
from streams.files.rows import Rows, Sieve, Tally
from streams.files.source import Source

SAMPLE_LINES = 100
PARQUET_ROWS = 100_000
LIST_MARK = "\x1f"  # joins the entries of a Parquet list
# Those that are rarer inside a cell come first. A space is tried last.
_SEPARATORS = {"::": "'::'", "\t": "tabs", ";": "semicolons", ",": "commas", "|": "'|'", " ": "spaces"}
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")


@dataclass(slots=True)
class Table:
    form: str  # in words
    names: list[str]
    named: bool
    roles: dict[str, int]
    rows: Iterator[Rows]
    share_read: float | None = None  # where the source cannot tell


def open_text(first: str, rest: Iterator[str], kind: Kind, options: FileOptions, tally: Tally) -> Table:
    """`first` is the first block of lines, from which the layout is found."""
    head = "\n".join(first.split("\n", SAMPLE_LINES)[:SAMPLE_LINES]) + "\n"
    given = options.separator and {"tab": "\t", "\\t": "\t", "space": " "}.get(
        options.separator, options.separator
    )
    samples = {mark: _sample(head, mark, options) for mark in ([given] if given else _SEPARATORS)}
    headers = {mark: _find_header(sample, kind, options) for mark, sample in samples.items()}
    separator = max(samples, key=lambda mark: (headers[mark][0], _fitness(samples[mark], mark)))
    sample = samples[separator]
    header = headers[separator][1] or _unknown_header(sample, kind, options)

    names = sample[header] if header else [f"column{at + 1}" for at in range(_usual_width(sample))]
    form = f"separated by {_SEPARATORS.get(separator, repr(separator))}" if names[1:] else "one column"
    form += f", with a header on line {header}" if header else ", with no header"
    if len(names) < len(kind.required):
        raise SlopestreamError("found no columns in it: say what separates them with --separator")
    roles = columns.assign(names, bool(header), kind, options)
    # A catalogue's row may leave its last cells out, though one cell alone is a note and no entry.
    # In a rating's row a missing cell could shift another into its place.
    needed = 1 + (max(roles["item"], len(names) > 1) if kind is columns.CATALOG else max(roles.values()))
    records = cut(itertools.chain([first], rest), separator, options.quotes, tally)
    rows = (_data_rows(block, header, len(names), needed, tally) for block in records)
    return Table(form, names, bool(header), roles, rows)


def _sample(head: str, separator: str, options: FileOptions) -> dict[int, list[str]]:
    """The cells of the rows that are not blank, by line."""
    return {
        line: cells[:width]
        for records in cut([head], separator, options.quotes, Tally())
        for line, cells, width in zip(
            records.lines.tolist(), records.cells.to_pylist(), records.filled_widths(), strict=True
        )
        if width
    }


def _find_header(sample: dict[int, list[str]], kind: Kind, options: FileOptions) -> tuple[int, int]:
    """How many columns the best row names, and its line. One name alone may be chance."""
    if options.header is False:
        return 0, 0
    best = (0, 0)
    for line, cells in sample.items():
        roles = columns.recognise(cells, kind, options)
        if any(_NUMBER.fullmatch(cell) for cell in cells) and len(roles) < 3:  # a row of data
            continue
        if len(roles) > max(1, best[0]) and set(roles) & set(kind.required):
            best = (len(roles), line)
    return best


def _unknown_header(sample: dict[int, list[str]], kind: Kind, options: FileOptions) -> int:
    """The line of a header with unusual names: words, above a column of numbers. 0 if there is none."""
    width = _usual_width(sample)
    full = {line: cells for line, cells in sample.items() if len(cells) >= width}
    if options.header is False or not full:
        return 0
    line, (first, *below) = next(iter(full)), full.values()
    if options.header:
        return line
    if any(_NUMBER.fullmatch(cell) for cell in first):
        return 0
    numeric = any(all(map(_NUMBER.fullmatch, column)) for column in zip(*below, strict=False))
    known = set(columns.recognise(first, kind, options)) & set(kind.required)
    return line if numeric or known or columns.is_catalog(first, options) else 0


def _usual_width(sample: dict[int, list[str]]) -> int:
    """The greatest width that is no stray, since a row's last cells may be empty."""
    widths = Counter(map(len, sample.values()))
    return max((width for width, rows in widths.items() if rows * 4 >= max(widths.values())), default=0)


def _fitness(sample: dict[int, list[str]], separator: str) -> float:
    """How many cells, up to three, most rows have. Text is full of spaces, so they count for little."""
    widths = sorted(min(len(cells), 3) for cells in sample.values()) or [0]
    return min(widths[len(widths) // 2], 1.5 if separator == " " else 3)


def _data_rows(records: Records, header: int, width: int, needed: int, tally: Tally) -> Rows:
    filled = records.filled_widths()
    sieve = Sieve(records.lines, tally)
    # A title above the header is no row, but what looks like one is not dropped in silence.
    sieve.reject(
        (records.lines < header) & (records.widths() >= width) & (filled > 1), "it is above the header"
    )
    sieve.good &= (filled > 0) & (records.lines > header)
    sieve.reject(filled > width, f"more than {width} cells (a cell that holds the separator needs quotes)")
    sieve.reject(records.widths() < needed, f"fewer than {needed} cells")
    return records.rows().keep(sieve.good)


def open_parquet(source: Source, kind: Kind, options: FileOptions) -> Table:
    import pyarrow.parquet as pq

    def rows() -> Iterator[Rows]:
        done = 0
        for block in file.iter_batches(PARQUET_ROWS):
            lines = np.arange(done + 1, done + 1 + len(block))
            done += len(block)
            table.share_read = done / file.metadata.num_rows
            yield _parquet_rows(lines, block)

    if source.is_plain_file:
        file = pq.ParquetFile(source.content, pre_buffer=False)
    else:  # Parquet is read from its end
        copy = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the rows do
        shutil.copyfileobj(source.content, copy)
        file = pq.ParquetFile(copy, pre_buffer=False)
    names = file.schema_arrow.names
    table = Table("Parquet", names, True, columns.assign(names, True, kind, options), rows())
    return table


def _parquet_rows(lines: np.ndarray, block: pa.RecordBatch) -> Rows:
    def column(at: int) -> pa.Array:
        cells = block.column(at)
        text = (
            f"array_to_string(x, '{LIST_MARK}') || '{LIST_MARK}'"
            if hasattr(cells, "offsets")
            else "x::VARCHAR"
        )
        return sql.compute(text, x=cells)

    return Rows(lines, column)
