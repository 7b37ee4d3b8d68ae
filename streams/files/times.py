"""Reads a column of times, however they are spelt. A time without a zone is in UTC."""

from collections.abc import Callable

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.arrays import Array
from streams.errors import SlopestreamError
from streams.files import sql
from streams.files.cells import numbers
from streams.files.options import FileOptions
from streams.files.rows import Sieve, flags

DAY = 86_400
SPREADSHEET_1970 = 25_569  # spreadsheets count days from the end of 1899
_SPREADSHEET_DAYS = (SPREADSHEET_1970, 60_000)
_TWO_NUMBERS = r"\d\d?[-/]\d"
_CLOCKS = (
    "",
    " %H:%M",
    " %H:%M:%S",
    " %H:%M:%S.%f",
    " %H:%M:%S%z",
    " %H:%M:%S %z",
    " %I:%M %p",
    " %I:%M:%S %p",
)


def _spelt(start: str, *dates: str) -> str:
    # Two-digit years go first, since %Y would read 24 as the year 24.
    patterns = [date.replace("Y", year) + clock for year in "yY" for date in dates for clock in _CLOCKS]
    parsed = f"try_strptime(regexp_replace(x, '[\\s\\pZ,]+', ' ', 'g'), {patterns})"
    return f"CASE WHEN regexp_matches(x, '^{start}') THEN epoch({parsed}) END"


_ISO = r"CASE WHEN regexp_matches(x, '^\d{4}[-/]') THEN epoch(try_cast(x AS TIMESTAMPTZ)) END"
_CLEAR = _spelt(
    r"\d?\d?\D", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d %Y", "%B %d %Y", "%a %d %b %Y"
)
_ORDERS = {
    "day-first": _spelt(_TWO_NUMBERS, "%d/%m/%Y", "%d-%m-%Y"),
    "month-first": _spelt(_TWO_NUMBERS, "%m/%d/%Y", "%m-%d-%Y"),
}
_NAMED = (*_ORDERS, "spreadsheet", "epoch")


class Times:
    """Remembers what the file has shown, such as whether the day or the month comes first."""

    def __init__(self, options: FileOptions) -> None:
        self.format = options.time_format
        self._count = self.format if self.format in ("spreadsheet", "epoch") else None  # what a number means
        self._decimal = options.decimal
        if self.format and self.format not in _NAMED and "%" not in self.format:
            raise SlopestreamError(f"--time-format must be {', '.join(_NAMED)} or a pattern such as %d.%m.%y")

    def read(self, cells: pa.Array, lines: Array, sieve: Sieve) -> pa.Array:
        """Epoch times, null for an empty cell. Rows whose time cannot be read are rejected."""
        values = self.parse(cells, lines)
        unread = pc.and_(values.is_null(), cells.is_valid())
        sieve.reject(unread, "timestamp: is not a time (give its pattern with --time-format)", cells)
        return values

    def parse(self, cells: pa.Array, lines: Array) -> pa.Array:
        if self.format and self.format not in _NAMED:
            try:
                return sql.compute(f"epoch(try_strptime(x, {sql.literal(self.format)}))", x=cells)
            except duckdb.Error as error:
                raise SlopestreamError(f"--time-format: {str(error).splitlines()[0]}") from None
        try:
            values = cells.cast(pa.float64())
        except pa.ArrowInvalid:
            values = sql.compute(_ISO, x=cells)
            values = _fill(values, cells, lambda rest: self._ordered(rest, cells, lines))
            values = _fill(values, cells, lambda rest: sql.compute(_CLEAR, x=rest))
            return _fill(values, cells, lambda rest: self._counted(numbers(rest, self._decimal)))
        return self._counted(values)

    def _counted(self, values: pa.Array) -> pa.Array:
        """Numbers are epoch times, unless the first ones are all like 20240131 or a spreadsheet's days."""
        if self._count is None and values.null_count < len(values):
            low, high = pc.min(values).as_py(), pc.max(values).as_py()
            if _SPREADSHEET_DAYS[0] < low <= high < _SPREADSHEET_DAYS[1]:
                raise SlopestreamError(
                    f"times such as {low:g} may be a spreadsheet's day numbers: "
                    "add --time-format spreadsheet if so, or --time-format epoch if they are seconds"
                )
            self._count = "digits" if 19700101 <= low <= high <= 20991231 else "epoch"
        if self._count == "spreadsheet":
            return pc.round(pc.multiply(pc.subtract(values, SPREADSHEET_1970), DAY))
        if self._count == "digits":
            return sql.compute("epoch(try_strptime(try_cast(x AS BIGINT)::VARCHAR, '%Y%m%d'))", x=values)
        return values

    def _ordered(self, rest: pa.Array, cells: pa.Array, lines: Array) -> pa.Array:
        if self.format in _ORDERS:
            return sql.compute(_ORDERS[self.format], x=rest)
        readings = {order: sql.compute(expression, x=rest) for order, expression in _ORDERS.items()}
        day, month = (np.asarray(reading) for reading in readings.values())
        shown = [
            order for order, other in zip(_ORDERS, (month, day), strict=True) if _adds(readings[order], other)
        ]
        if len(shown) == 1:
            self.format = shown[0]
            return readings[self.format]
        differ = ~((day == month) | (np.isnan(day) & np.isnan(month)))
        if differ.any():
            example = rest[int(differ.argmax())]
            raise SlopestreamError(
                f"line {lines[cells.index(example).as_py()]} has the date {example.as_py()!r}, and the file "
                "does not settle whether the day or the month comes first: "
                "add --time-format day-first or --time-format month-first"
            )
        return readings["day-first"]


def _adds(reading: pa.Array, other: Array) -> bool:
    """Whether a reading understands a date that the other does not."""
    return bool((flags(reading.is_valid()) & np.isnan(other)).any())


def _fill(values: pa.Array, cells: pa.Array, read: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Try another spelling on the cells that are still unread, each distinct one once."""
    rest = cells.filter(values.is_null()).drop_null().unique()
    return pc.coalesce(values, read(rest).take(pc.index_in(cells, rest))) if len(rest) else values
