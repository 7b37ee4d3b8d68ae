"""Rows of ratings or interactions, turned into batches a column at a time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.batch import Batch
from recsys_core.events import Scale
from recsys_core.tables import read_table
from streams.errors import SlopestreamError
from streams.files import columns
from streams.files.cells import Ids, first_match, numbers, present, read_numbers, refuse_counts
from streams.files.options import FileOptions
from streams.files.rows import Rows, Sieve, flags
from streams.files.table import Table
from streams.files.times import Times

_TYPES = pa.array(["rating", "interaction", "delete", "forget_user"])
_EPOCH_FROM = 10**8  # 1973: no count is this large


class RatingRows:
    """What the first rows show, such as whether ratings are really counts, is settled before any is read."""

    def __init__(self, table: Table, first: Rows, options: FileOptions, scale: Scale, times: Times) -> None:
        self._options, self._scale = options, scale
        self.roles = dict(table.roles)
        self._times = times
        self._ids = {
            role: Ids(columns.FIELDS[role], table.names[self.roles[role]], self._cells(first, role))
            for role in ("user", "item")
        }
        self.notes = [f"{role} ids lose their .0" for role, ids in self._ids.items() if ids.were_floats]
        # A column called "type" may well be about something else.
        if "type" in self.roles and not flags(pc.is_in(self._types(first), _TYPES)).any():
            del self.roles["type"]
        if "clock" in self.roles and not (
            "time" in self.roles and first_match(self._cells(first, "clock"), r"^\d\d?:\d\d")
        ):
            del self.roles["clock"]
        if options.implicit:
            self._drop_rating(table, first)
        elif "rating" not in self.roles and "type" not in self.roles:
            raise SlopestreamError(_no_rating(table))
        elif "rating" in self.roles and scale is None:
            ratings = np.asarray(numbers(self._cells(first, "rating"), options.decimal))
            refuse_counts(ratings, f"column {table.names[self.roles['rating']]!r}")

    def batch(self, rows: Rows, sieve: Sieve) -> Batch:
        default = "interaction" if self._options.implicit else "rating"
        types = (
            self._types(rows).fill_null(default) if "type" in self.roles else pa.repeat(default, len(rows))
        )
        if self._options.implicit and "type" in self.roles:
            types = pc.if_else(pc.equal(types, "rating"), default, types)
        fields = {"type": types, "timestamp": pa.nulls(len(rows), pa.float64())}
        user, item = self._cells(rows, "user"), self._cells(rows, "item")
        sieve.reject(user.is_null(), "user_id: is missing")
        sieve.reject(pc.and_(item.is_null(), pc.not_equal(types, "forget_user")), "item_id: is missing")
        fields["user_id"] = self._ids["user"].read(user, sieve)
        fields["item_id"] = self._ids["item"].read(item, sieve)
        if "rating" in self.roles:
            fields["rating"] = read_numbers(
                self._cells(rows, "rating"), "rating", self._options.decimal, sieve
            )
        if "time" in self.roles:
            times = self._cells(rows, "time")
            if "clock" in self.roles:
                times = pc.coalesce(
                    pc.binary_join_element_wise(times, self._cells(rows, "clock"), " "), times
                )
            fields["timestamp"] = self._times.read(times, rows.lines, sieve)
        sieve.reject(pc.equal(types, "item"), "type: a catalogue is a file of its own, given with --items")
        batch, problems = read_table(pa.table(fields).filter(sieve.good), self._scale, undated=True)
        lines = rows.lines[sieve.good].tolist() if problems else []
        for row, reason in problems:
            sieve.tally.reject([lines[row]], reason)
        return batch

    def _cells(self, rows: Rows, role: str) -> pa.Array:
        return present(rows.column(self.roles[role]), self._options)

    def _types(self, rows: Rows) -> pa.Array:
        return pc.utf8_lower(self._cells(rows, "type"))

    def _drop_rating(self, table: Table, first: Rows) -> None:
        """Interactions have no rating, so the last of three unnamed columns may be the time."""
        if "rating" in self.roles and not table.named and "time" not in self.roles:
            cells = self._cells(first, "rating")
            values = np.asarray(numbers(cells, "."))
            dates = flags(pc.match_substring_regex(cells, r"\d[-/. ]\w+[-/. ,]+\d"))
            if (dates | (values >= _EPOCH_FROM)).mean() > 0.5 and self._options.time_column is None:
                self.roles["time"] = self.roles["rating"]
        self.roles.pop("rating", None)


def _no_rating(table: Table) -> str:
    if counts := columns.count_column(table.names):
        name = counts if counts.isidentifier() else f'\\"{counts}\\"'
        return (
            f"column {counts!r} holds counts, not ratings: add --implicit to take each row as an "
            f'interaction, and --where "{name} > 0" to leave out returns'
        )
    return (
        "found no rating column: add --implicit to take each row as an interaction, or give "
        f"--rating-column; {columns.listing(table.names, table.named)}"
    )
