"""Reads the usual JSON event into a look-alike of it, at a fraction of pydantic's cost.

It may refuse a valid event, which then takes the full route, but must never accept an invalid field.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, Literal

import msgspec

from recsys_core.events import Scale
from recsys_core.fields import to_seconds
from recsys_core.limits import MAX_ID_LENGTH, MAX_RATING

FIELDS = ("user_id", "item_id", "type", "rating", "preference", "timestamp")
UNREADABLE = (ValueError, RecursionError, msgspec.DecodeError)

Reader = Callable[[bytes | str], Any]


def quick_reader(
    names: Mapping[str, str], kind: str, scale: Scale, only_keys: Collection[str] | None = None
) -> Reader | None:
    """A reader whose rows suit `Batch.of`, and which raises one of UNREADABLE for all else.

    `names` has the key of each field, and `kind` is the default type. An object must have just `only_keys`.
    """
    if kind in ("item", "forget_user") or not {"user_id", "item_id"} <= names.keys():
        return None
    low, high = scale or (-MAX_RATING, MAX_RATING)
    text = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_ID_LENGTH)]
    number = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
    rating = Annotated[float, msgspec.Meta(ge=max(low, -MAX_RATING), le=min(high, MAX_RATING))]
    fields: dict[str, tuple[Any, ...]] = {  # each with its type, and its default if it has one
        "user_id": (text | number,),
        "item_id": (text | number,),
        "type": (Literal["rating", "interaction", "delete"], kind),
        "rating": (rating, None),
        "preference": (rating, None),
        "timestamp": (float | str | None, None),
    }
    # A field that is not mapped keeps its default, under a name that messages do not use.
    keys = {name: names.get(name, f"slopestream: no {name}") for name in fields}
    if only_keys is not None:
        others = {f"other_{at}": key for at, key in enumerate(only_keys) if key not in keys.values()}
        fields = {name: spec[:1] if keys[name] in only_keys else spec for name, spec in fields.items()}
        fields, keys = fields | dict.fromkeys(others, (Any,)), keys | others
    listed: list[Any] = [(name, *spec) for name, spec in fields.items()]
    try:
        form = msgspec.defstruct(
            "Row", listed, rename=keys, kw_only=True, forbid_unknown_fields=only_keys is not None, gc=False
        )
    except ValueError:  # one of the keys is used twice, or holds a quote
        return None
    decode: Reader = msgspec.json.Decoder(form).decode

    def read(source: bytes | str) -> Any:
        row = decode(source)
        if row.timestamp is not None:
            row.timestamp = to_seconds(row.timestamp)
        if row.rating is None:
            row.rating = row.preference
            if row.rating is None and row.type == "rating":
                raise ValueError
        row.user_id, row.item_id = str(row.user_id), str(row.item_id)
        return row

    return read
