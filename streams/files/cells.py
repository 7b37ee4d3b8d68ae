"""Reads columns of text as ids and numbers."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.arrays import Array
from streams.errors import SlopestreamError
from streams.files.options import FileOptions
from streams.files.rows import Sieve, flags

# How R, pandas, databases and spreadsheets write an empty cell. As an id, one would merge many users.
MISSING = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "\\N"]
_UNCLEAR = r"^[-+]?[1-9]\d{0,2},\d{3}$"
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?P<mark>[,. '])\d{3}((?P=mark)\d{3})*((?!(?P=mark))[.,]\d+)?$")


def present(cells: pa.Array, options: FileOptions) -> pa.Array:
    """The cells, with null for those that hold no value."""
    empty = pa.array(["", *(MISSING if options.missing is None else options.missing)])
    return pc.if_else(pc.is_in(cells, empty), None, cells)


class Ids:
    """Reads a column of ids. They stay as written, but for damage that other programs do to them."""

    def __init__(self, field: str, name: str, sample: pa.Array) -> None:
        self._field, self._name = field, name
        # pandas writes 17850 as 17850.0 once its column has a gap.
        self.were_floats = bool(pc.all(pc.match_substring_regex(sample, r"^-?\d+\.0$")).as_py())

    def read(self, cells: pa.Array, sieve: Sieve) -> pa.Array:
        sieve.reject(pc.equal(cells, self._name), "it repeats the header")
        if pc.any(pc.match_substring_regex(cells.unique(), r"[\n+]")).as_py():
            broken = pc.match_substring(cells, "\n")
            sieve.reject(broken, f"{self._field}: holds a line break (look for a stray quote)", cells)
            rounded = pc.match_substring_regex(cells, r"^\d(\.\d+)?[eE]\+\d+$")
            sieve.reject(rounded, f"{self._field}: was rounded as a number (save the column as text)", cells)
        return pc.replace_substring_regex(cells, r"\.0$", "") if self.were_floats else cells


def numbers(cells: pa.Array, decimal: str | None) -> pa.Array:
    """Null where a cell is no number, or could be two."""
    if decimal != ",":
        try:
            return cells.cast(pa.float64())
        except pa.ArrowInvalid:
            pass
    coded = cells.dictionary_encode()
    values = [_number(cell, decimal) for cell in coded.dictionary.to_pylist()]
    return pa.array(values, pa.float64()).take(coded.indices)


def _number(cell: str, decimal: str | None) -> float | None:
    text = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    if decimal is None and re.match(_UNCLEAR, text):
        return None
    # One point alone is a decimal point, unless the file has decimal commas.
    point = decimal or ("." if text.count(".") == 1 and "," not in text else None)
    if (grouped := _GROUPED.match(text)) and grouped["mark"] != point:
        text = text.replace(grouped["mark"], "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def read_numbers(cells: pa.Array, field: str, decimal: str | None, sieve: Sieve) -> pa.Array:
    """The numbers of cells. Rows with anything else in them are rejected."""
    values = numbers(cells, decimal)
    unread = flags(values.is_null()) & flags(cells.is_valid()) & sieve.good
    if unread.any():
        if unclear := first_match(cells.filter(unread), _UNCLEAR):
            raise SlopestreamError(
                f"{field} {unclear!r} can be read two ways: add --decimal , if its comma is the "
                "decimal mark, or --decimal . if it marks thousands"
            )
        sieve.reject(unread, f"{field}: is not a number", cells)
    return values


def first_match(cells: pa.Array, pattern: str) -> str | None:
    matches = cells.filter(pc.match_substring_regex(cells, pattern))
    return matches[0].as_py() if len(matches) else None


def refuse_counts(ratings: Array, name: str) -> None:
    """Counts are whole, mostly small and have a long tail, which no rating scale has."""
    positive = ratings[np.isfinite(ratings) & (ratings > 0)]
    if (positive % 1).any() or len(np.unique(positive[positive > 10])) < 3:
        return
    if np.median(positive) * 10 <= positive.max():
        raise SlopestreamError(
            f"{name} holds counts, not ratings (half are {np.median(positive):g} or less, and the largest is "
            f"{positive.max():.0f}): add --implicit to take each row as an interaction, "
            "or give --scale LOW HIGH if they are ratings"
        )
