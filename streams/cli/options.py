"""Turns pydantic fields into options, so that a setting or a query parameter is defined only once."""

import json
from collections.abc import Callable, Iterable, Mapping
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import click
from pydantic import ByteSize
from pydantic.fields import FieldInfo

F = TypeVar("F", bound=Callable[..., Any])
SETTINGS = "Settings (each also a SLOPESTREAM_* variable and a key in the TOML file)"
_METAVARS = {"int": "N", "float": "NUMBER", "Path": "PATH", "ByteSize": "SIZE"}


class FieldOption(click.Option):
    """An option for a field. Its value stays text for pydantic to check, and is None unless it was given."""

    def __init__(self, name: str, field: FieldInfo, section: str = "Options", hidden: bool = False) -> None:
        self.section = section
        kind = _bare(field.annotation)
        flag = ("-" if len(name) == 1 else "--") + name.replace("_", "-")
        # A setting may be on in the file or a variable, so it needs a way to be turned off too.
        if kind is bool and (section == SETTINGS or field.default is not False):
            flag += f"/--no-{flag[2:]}"
        super().__init__([flag, name], default=None, help=_help(field), hidden=hidden, **_shape(kind))


class Command(click.Command):
    """A command whose help lists its options by section."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                sections.setdefault(getattr(parameter, "section", "Options"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def take(values: dict[str, Any], fields: Mapping[str, FieldInfo]) -> dict[str, Any]:
    """Move these fields out of a command's values, keeping those that the user gave."""
    return given({name: values.pop(name, None) for name in fields})


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, (), {})}


def add_options(options: Iterable[click.Option]) -> Callable[[F], F]:
    """As `click.option`, for options that are made already."""
    made = list(options)

    def decorate(function: F) -> F:
        vars(function).setdefault("__click_params__", []).extend(reversed(made))
        return function

    return decorate


def _bare(annotation: Any) -> Any:
    """The type without `Annotated` and `| None`."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        return _bare(next(part for part in get_args(annotation) if part is not NoneType))
    return annotation


def _shape(kind: Any) -> dict[str, Any]:
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Literal:
        return {"type": click.Choice(parts), "metavar": "NAME" if len(parts) > 2 else None}
    if origin is tuple:
        return {"nargs": len(parts), "metavar": "LOW HIGH"}
    if origin is dict:
        return {"multiple": True, "metavar": "NAME=VALUE", "callback": _pairs}
    if origin is list and _bare(parts[0]) is not str:
        return {"multiple": True, "metavar": "JSON", "type": json.loads}
    if origin is list:
        return {"multiple": True, "metavar": "TEXT"}
    return {"is_flag": True} if kind is bool else {"metavar": _METAVARS.get(kind.__name__, "TEXT")}


def _pairs(
    _context: click.Context, _option: click.Parameter, texts: tuple[str, ...] | None
) -> dict[str, str]:
    # The last "=" splits, since an id may hold one and a number cannot.
    pairs = [text.rpartition("=") for text in texts or ()]
    if not all(name for name, _, _ in pairs):
        raise click.BadParameter("write it as NAME=VALUE")
    return {name: value for name, _, value in pairs}


def _help(field: FieldInfo) -> str:
    kind = _bare(field.annotation)
    words = [field.description or ""]
    if get_origin(kind) is Literal and len(get_args(kind)) > 2:
        words.append(f"One of {', '.join(get_args(kind))}.")
    if get_origin(kind) in (list, dict):
        words.append("Repeat for more.")
    if (default := field.default) and not field.is_required() and kind is not bool:
        words.append(f"[default: {default.human_readable() if isinstance(default, ByteSize) else default}]")
    return " ".join(words).strip()
