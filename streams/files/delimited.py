"""Cuts separated text into cells, keeping each row's line number.

DuckDB's CSV parser is not used for this step: it drops all that follows an unclosed quote without a word,
refuses mixed line ends, and does not count the lines inside a quoted cell.
"""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.arrays import Array
from streams.files.rows import Rows, Tally

_BAD_QUOTES = 'a quote is not closed, or text follows it (if " is plain text here, add --no-quotes)'


@dataclass(frozen=True, slots=True)
class Records:
    """Rows with any number of cells."""

    lines: Array
    cells: pa.ListArray

    def widths(self) -> Array:
        return np.asarray(self.cells.value_lengths())

    def filled_widths(self) -> Array:
        """The widths without empty cells at the end; 0 for a blank row."""
        offsets = np.asarray(self.cells.offsets)
        filled = np.asarray(pc.binary_length(self.cells.values)) > 0
        ends = np.maximum.accumulate(np.r_[0, np.where(filled, np.arange(1, len(filled) + 1), 0)])
        widths: Array = np.maximum(ends[offsets[1:]] - offsets[:-1], 0)
        return widths

    def rows(self) -> Rows:
        starts, widths = np.asarray(self.cells.offsets)[:-1], self.widths()
        return Rows(self.lines, lambda at: self.cells.values.take(pa.array(starts + at, mask=widths <= at)))


def cut(blocks: Iterable[str], separator: str, quotes: bool, tally: Tally) -> Iterator[Records]:
    """The records of each block of whole lines, with the spaces around cells removed."""
    quotes = quotes and len(separator) == 1  # MovieLens's `::` form has no quoting
    line, unfinished = 1, ""
    for block in blocks:
        text = unfinished + block
        if quotes and '"' in text:
            records, unfinished = _cut_quoted(text, line, separator, tally, last=False)
        else:
            records = _cut_plain(text, line, separator)
        line += text.count("\n") - unfinished.count("\n")
        yield records
    if unfinished:
        yield _cut_quoted(unfinished, line, separator, tally, last=True)[0]


def _cut_plain(text: str, line: int, separator: str) -> Records:
    lines = pc.split_pattern(pa.array([text[:-1]]), "\n").values
    if separator == " ":
        cells = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines))
    else:
        cells = pc.split_pattern(lines, separator)
    return _trimmed(np.arange(line, line + len(lines)), cells)


def _cut_quoted(text: str, line: int, separator: str, tally: Tally, last: bool) -> tuple[Records, str]:
    """Also gives the lines of a quoted cell that goes on in the next block."""
    lines = [part + "\n" for part in text[:-1].split("\n")]
    starts, records, done = [], [], 0
    while done < len(lines):
        first = done
        rest = map(lines.__getitem__, range(first, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for record in reader:
                starts.append(line + done)
                records.append(record)
                done = first + reader.line_num
        except csv.Error:
            if first + reader.line_num == len(lines) and not last:
                break
            # Only the line with the stray quote is lost: reading starts again on the next one.
            tally.reject([line + done], _BAD_QUOTES, lines[done].strip())
            done += 1
    cells = pa.array(records, pa.list_(pa.string()))
    return _trimmed(np.array(starts, np.int64), cells), "".join(lines[done:])


def _trimmed(lines: Array, cells: pa.ListArray) -> Records:
    return Records(lines, pa.ListArray.from_arrays(cells.offsets, pc.utf8_trim_whitespace(cells.values)))
