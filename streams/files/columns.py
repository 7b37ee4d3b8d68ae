"""Which column holds which field of an event."""

import re
from dataclasses import dataclass

from streams.errors import SlopestreamError
from streams.files.options import FileOptions

# Where a role's name is not that of its field.
FIELDS = {"user": "user_id", "item": "item_id", "time": "timestamp", "clock": "time of day"}

_THINGS = "item movie product film book article song track artist game anime video business content"
_ITEM_IDS = " ".join(f"{thing}id" for thing in _THINGS.split()) + " stockcode sku isbn asin parentasin iid"
_COUNTS = "quantity qty count counts plays playcount listens clicks views purchases weight amount"


@dataclass(frozen=True, slots=True)
class Kind:
    """A kind of table. Names are in order of preference, in lower case and without punctuation."""

    names: dict[str, str]
    order: tuple[str, ...]  # without a header
    required: tuple[str, ...]


RATINGS = Kind(
    {
        "user": "userid user customerid customer visitorid visitor reviewerid memberid clientid uid username",
        "item": f"{_ITEM_IDS} {_THINGS}",
        "rating": "rating preference stars starrating score overall bookrating userrating ratings",
        "time": "timestamp datetime date time ts eventtime ratedat createdat invoicedate orderdate "
        "unixreviewtime ratingdate reviewdate purchasedate",
        "clock": "time",  # the time of day, beside a column of dates
        "type": "type",
    },
    order=("user", "item", "rating", "time"),
    required=("user", "item"),
)
CATALOG = Kind(
    {
        "item": f"{_ITEM_IDS} id {_THINGS}",
        "title": "title name itemname productname movietitle booktitle description",
        "categories": "categories category genres genre",
        "tags": "tags tag keywords",
        "hidden": "hidden",
    },
    order=("item", "title", "categories"),
    required=("item",),
)


def simplified(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def choices(kind: Kind, options: FileOptions) -> dict[str, str]:
    """The columns that the user gave, by role."""
    return {role: choice for role in kind.names if (choice := getattr(options, f"{role}_column", None))}


def recognise(names: list[str], kind: Kind, options: FileOptions) -> dict[str, int]:
    """The position of each role that these names reveal. The names that the user gave come first."""
    simple = [simplified(name) for name in names]
    given = {role: choice for role, choice in choices(kind, options).items() if not choice.isdecimal()}
    found = {}
    for role, choice in given.items():
        if choice in names:
            found[role] = names.index(choice)
        elif simplified(choice) in simple:
            found[role] = simple.index(simplified(choice))
    for role in [role for role in kind.names if role not in given]:
        usual = (simple.index(name) for name in kind.names[role].split() if name in simple)
        if free := [at for at in usual if at not in found.values()]:
            found[role] = free[0]
    return found


def assign(names: list[str], named: bool, kind: Kind, options: FileOptions) -> dict[str, int]:
    """The position of each role: as the user gave it, else by name, else in the usual order."""
    by_name, given = recognise(names, kind, options) if named else {}, choices(kind, options)
    found = {}
    for role, choice in given.items():
        if choice.isdecimal() and 1 <= int(choice) <= len(names):
            found[role] = int(choice) - 1
        elif role in by_name and not choice.isdecimal():
            found[role] = by_name[role]
        elif choice.casefold() != "none":
            raise SlopestreamError(f"--{role}-column: there is no column {choice!r}; {listing(names, named)}")
    if len(set(found.values())) < len(found):
        raise SlopestreamError("two options name the same column: give each its own")
    found |= {role: at for role, at in by_name.items() if role not in given and at not in found.values()}
    if not named and len(names) <= len(kind.order):
        free = [at for at in range(len(names)) if at not in found.values()]
        found |= zip((role for role in kind.order if role not in given), free, strict=False)
    elif not named and not found:
        example = " ".join(f"--{role}-column {at + 1}" for at, role in enumerate(kind.order))
        raise SlopestreamError(
            f"it has {len(names)} columns and no header that names them: say which to use, as in {example}"
        )
    if absent := [role for role in kind.required if role not in found]:
        flags = " and ".join(f"--{role}-column" for role in absent)
        if kind is RATINGS and is_catalog(names, options):
            flags += ", or give the file with --items if it is a catalogue"
        elif named and not found:
            flags += ", or --no-header if the first row is data"
        raise SlopestreamError(
            f"found no {' or '.join(absent)} column: give {flags}; {listing(names, named)}"
        )
    return {role: found[role] for role in kind.names if role in found}


def is_catalog(names: list[str], options: FileOptions) -> bool:
    return {"item", "title"} <= recognise(names, CATALOG, options).keys()


def count_column(names: list[str]) -> str | None:
    """A column whose name says that it holds counts."""
    return next((name for name in names if simplified(name) in _COUNTS.split()), None)


def listing(names: list[str], named: bool) -> str:
    if not named:
        return f"it has no header, and its columns are numbered 1 to {len(names)}"
    return "its columns are " + ", ".join(repr(name[:40]) for name in names[:30])
