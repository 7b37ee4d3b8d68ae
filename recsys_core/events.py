"""The five events, and their validation."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import (
    AliasChoices,
    BaseModel,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    TypeAdapter,
    ValidationError,
)

from recsys_core.errors import InvalidEvent, describe
from recsys_core.fields import Id, RatingValue, Timestamp
from recsys_core.limits import MAX_EVENT_BYTES, MAX_LABELS, MAX_TITLE_LENGTH

Labels = Annotated[list[Id], Field(max_length=MAX_LABELS)]


class Rating(BaseModel):
    """Set or replace a user's rating of an item."""

    type: Literal["rating"] = "rating"
    user_id: Id
    item_id: Id
    rating: RatingValue = Field(validation_alias=AliasChoices("rating", "preference"))
    timestamp: Timestamp = None


class Interaction(BaseModel):
    """A view, click or purchase. It never counts in rating statistics."""

    type: Literal["interaction"] = "interaction"
    user_id: Id
    item_id: Id
    timestamp: Timestamp = None


class Delete(BaseModel):
    """Undo what a user did with an item up to this time."""

    type: Literal["delete"] = "delete"
    user_id: Id
    item_id: Id
    timestamp: Timestamp = None


class ForgetUser(BaseModel):
    """Erase what a user did up to this time, and ignore it if it is sent again."""

    type: Literal["forget_user"] = "forget_user"
    user_id: Id
    timestamp: Timestamp = None


class Item(BaseModel):
    """A catalogue entry. A field that is left out keeps its stored value."""

    type: Literal["item"] = "item"
    item_id: Id
    title: Annotated[str, StringConstraints(max_length=MAX_TITLE_LENGTH)] | None = None
    categories: Labels | None = None
    tags: Labels | None = None
    hidden: bool | None = None
    timestamp: Timestamp = None


_BLANK_ITEM = Item(item_id="blank").__getstate__()


def trusted_item(fields: Mapping[str, Any]) -> Item:
    """An Item of fields that are known to be valid. `model_construct` takes several times as long."""
    item = Item.__new__(Item)
    values = {**_BLANK_ITEM["__dict__"], **fields}
    item.__setstate__({**_BLANK_ITEM, "__dict__": values, "__pydantic_fields_set__": set(fields)})
    return item


def item_fields(item: Item) -> dict[str, Any]:
    """The reverse: the fields that are set."""
    return {name: value for name, value in vars(item).items() if value is not None and name != "type"}


def _type_of(event: Any) -> str | None:
    if type(event) is dict:
        return str(event.get("type", "rating"))
    if isinstance(event, Mapping):
        return _type_of(dict(event))
    return getattr(event, "type", None)


Event = Annotated[
    Annotated[Rating, Tag("rating")]
    | Annotated[Interaction, Tag("interaction")]
    | Annotated[Delete, Tag("delete")]
    | Annotated[ForgetUser, Tag("forget_user")]
    | Annotated[Item, Tag("item")],
    Discriminator(
        _type_of,
        custom_error_type="event_type",
        custom_error_message="type: an event is an object whose type is rating (the default), "
        "interaction, delete, forget_user or item",
    ),
]
Scale = tuple[float, float] | None

_adapter: TypeAdapter[Event] = TypeAdapter(Event)
_validator = _adapter.validator


def parse_event(source: object, scale: Scale = None) -> Event:
    """A valid event from JSON bytes, a mapping or an event; else InvalidEvent."""
    try:
        if not isinstance(source, bytes):
            event: Event = _validator.validate_python(source)
        elif len(source) > MAX_EVENT_BYTES:
            raise InvalidEvent(f"the event is larger than {MAX_EVENT_BYTES:,} bytes")
        else:
            event = _validator.validate_json(source)
    except ValidationError as error:
        raise InvalidEvent(describe(error, skip=1)) from None
    if scale and event.type == "rating" and not scale[0] <= event.rating <= scale[1]:
        raise InvalidEvent(f"rating: must be within the scale, {scale[0]:g} to {scale[1]:g}")
    return event
