"""A run of a table's rows as text, whatever the format, and the record of those that were left out."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from recsys_core.arrays import Array

EXAMPLES = 5
MAX_REASONS = 50


@dataclass(frozen=True, slots=True)
class Rows:
    lines: Array  # where each row starts in the file, from 1
    column: Callable[[int], pa.Array]  # a column's cells as text, by position

    def __len__(self) -> int:
        return len(self.lines)

    def keep(self, mask: Array) -> "Rows":
        if mask.all():
            return self
        return Rows(self.lines[mask], lambda position: self.column(position).filter(mask))


@dataclass(slots=True)
class Problem:
    """The rows that are bad for one reason."""

    reason: str
    count: int = 0
    lines: list[int] = field(default_factory=list)  # the first few
    example: str | None = None  # the cell at fault in the first of them


@dataclass(slots=True)
class Tally:
    """What became of a file's rows. `on_bad` hears of every bad line; only a few are kept here."""

    on_bad: Callable[[list[int], str], None] | None = None
    events: int = 0
    filtered: int = 0
    problems: dict[str, Problem] = field(default_factory=dict)

    @property
    def bad(self) -> int:
        return sum(problem.count for problem in self.problems.values())

    def reject(self, lines: list[int], reason: str, example: str | None = None) -> None:
        if not lines:
            return
        if self.on_bad:
            self.on_bad(lines, reason)
        if reason not in self.problems and len(self.problems) >= MAX_REASONS:
            reason, example = "other reasons", None
        problem = self.problems.setdefault(reason, Problem(reason, example=example and example[:60]))
        problem.count += len(lines)
        problem.lines += lines[: EXAMPLES - len(problem.lines)]


class Sieve:
    """Marks the bad ones among some rows, each for the first fault found in it."""

    def __init__(self, lines: Array, tally: Tally) -> None:
        self.good = np.ones(len(lines), bool)
        self._lines = lines
        self.tally = tally

    def reject(self, mask: Array | pa.Array, reason: str, cells: pa.Array | None = None) -> None:
        bad = np.flatnonzero(flags(mask) & self.good)
        if len(bad):
            self.good[bad] = False
            example = None if cells is None else cells[bad[0]].as_py()
            self.tally.reject(self._lines[bad].tolist(), reason, example)


def flags(mask: Array | pa.Array) -> Array:
    """A NumPy mask, in which null is false."""
    return mask if isinstance(mask, np.ndarray) else np.asarray(mask.fill_null(False))
