"""`--where`: an SQL condition on a file's own columns."""

import re
from collections.abc import Mapping

import duckdb
import pyarrow as pa

from streams.errors import SlopestreamError
from streams.files import sql
from streams.files.cells import numbers, present, read_numbers
from streams.files.columns import FIELDS
from streams.files.options import FileOptions
from streams.files.rows import Rows, Sieve, flags
from streams.files.times import Times


class Where:
    """Ids are text, dates are times, and another column is a number if most of its first values are."""

    def __init__(
        self, names: list[str], roles: Mapping[str, int], options: FileOptions, times: Times
    ) -> None:
        self._condition = options.where or "true"
        self._options = options
        self._roles = {at: role for role, at in roles.items()}
        self._times = times
        self._numeric: dict[int, bool] = {}
        known = {name.casefold(): at for at, name in enumerate(names) if name}
        known = {FIELDS.get(role, role): at for role, at in roles.items()} | known
        self._names = ", ".join(dict.fromkeys(name for name in names if name))
        words = re.sub("'[^']*'", "", self._condition.casefold())
        self._used = {
            name: at for name, at in known.items() if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", words)
        }

    def keep(self, rows: Rows, sieve: Sieve) -> Rows:
        """A row whose value cannot be read is rejected as bad, and not left out as if it had been tested."""
        columns = {name: self._typed(name, at, rows, sieve) for name, at in self._used.items()}
        try:
            result = sql.compute(self._condition, columns or {"_": pa.array(rows.lines)})
        except duckdb.Error as error:
            problem = str(error).splitlines()[0].split("Error: ", 1)[-1].rstrip("!.")
            raise SlopestreamError(f"correct --where: {problem}. The columns are {self._names}") from None
        if result.type != pa.bool_() or len(result) != len(rows):
            raise SlopestreamError('--where must be true or false for each row, as in "Quantity > 0"')
        sieve.tally.filtered += int((sieve.good & ~flags(result)).sum())
        return rows.keep(sieve.good & flags(result))

    def _typed(self, name: str, at: int, rows: Rows, sieve: Sieve) -> pa.Array:
        cells, role = present(rows.column(at), self._options), self._roles.get(at)
        if role in ("user", "item"):
            return cells
        if at not in self._numeric and (values := len(cells) - cells.null_count):
            found = numbers(cells, self._options.decimal or ".")
            self._numeric[at] = 2 * (len(found) - found.null_count) >= values
        if at not in self._numeric:
            return pa.nulls(len(cells))
        if self._numeric[at]:
            return read_numbers(cells, name, self._options.decimal, sieve)
        if role == "time":
            return sql.compute("to_timestamp(x)::TIMESTAMP", x=self._times.read(cells, rows.lines, sieve))
        return cells
