"""The commands that ask a question. Their options are the fields of the query's definition."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, TypeVar

import click
from pydantic import ValidationError

from recsys_core import queries
from recsys_core.errors import InvalidQuery, describe
from recsys_core.queries import Query
from recsys_core.results import PairStats, Prediction, Reason, ScoredItem, UserList
from streams.cli.options import FieldOption, add_options, given
from streams.cli.output import json_option, note, print_facts, print_json, print_table
from streams.cli.settings import STORE, command, url_option
from streams.settings import Settings

R = TypeVar("R")
REASONS_SHOWN = 3
# The blend's signals in words: beside one of the user's items, and alone. Others are shown by name.
_WITH_ITEM = {"together": "goes with", "content": "is like"}
_ALONE = {
    "together": "goes with their other items",
    "content": "is like their other items",
    "taste": "suits their taste",
    "habit": "fits their habits",
    "popularity": "is popular",
    "rating": "is well rated",
}


def query_command(kind: Any, *arguments: str) -> Callable[[Callable[..., Any]], click.Command]:
    """A command with an option for each of the query's fields, except those that are its arguments."""
    # A field keeps its docstring only in the class that declares it.
    declared = {
        name: base.__pydantic_fields__[name]
        for base in kind.__mro__[::-1]
        if hasattr(base, "__pydantic_fields__")
        for name in inspect.get_annotations(base)
    }
    fields = sorted(declared.items(), key=lambda field: field[0] != "n")
    options = add_options(FieldOption(name, field) for name, field in fields if name not in arguments)
    return lambda function: command(*STORE, "api_key")(options(json_option(url_option(function))))


def _answer(
    kind: Callable[..., Query[R]],
    show: Callable[[R], None],
    settings: Settings,
    values: dict[str, Any],
    **arguments: Any,
) -> None:
    from streams.api.wire import result_to_json
    from streams.cli import backend

    url, as_json = values.pop("url"), values.pop("as_json")
    try:
        query = kind(**arguments, **given(values))
    except ValidationError as error:
        raise InvalidQuery(describe(error)) from None
    with backend.asking(settings, url) as ask:
        result = ask(query)
        if as_json:
            print_json(result_to_json(query, result))
            return
        show(result)
        # Every query has a fallback, so a mistyped id would look like a poor answer.
        for user_id in backend.unknown_users(ask, _named(query, "user_id", "user_ids")):
            note(f"User {user_id!r} has no ratings or interactions.")
        for item_id in backend.unknown_items(ask, _named(query, "item_id", "ratings", "viewed")):
            note(f"No item has the id {item_id!r}. `slopestream search WORDS` finds ids by title.")


def _named(query: Query[Any], *fields: str) -> Iterator[str]:
    """The ids in those of the fields that the query has."""
    for field in fields:
        ids = getattr(query, field, None) or ()
        yield from [ids] if isinstance(ids, str) else ids


@query_command(queries.Recommend, "user_id")
@click.argument("users", nargs=-1, metavar="[USER]...")
def recommend(settings: Settings, users: tuple[str, ...], **values: Any) -> None:
    """List the best items for a user.

    Without USER the list is for an anonymous visitor, whom --ratings and --viewed describe.
    With several, each gets a list.
    """

    def show(items: list[ScoredItem]) -> None:
        _print_items(f"Recommended for {users[0] if users else 'a visitor'}", items, values)

    def show_many(lists: list[UserList]) -> None:
        for entry in lists:
            _print_items(f"Recommended for {entry.user_id}", entry.items, values)

    if len(users) > 1:
        _answer(queries.RecommendMany, show_many, settings, values, user_ids=users)
    else:
        _answer(queries.Recommend, show, settings, values, user_id=users[0] if users else None)


@query_command(queries.Predict, "user_id", "item_id")
@click.argument("ids", nargs=-1, metavar="[USER] ITEM")
def predict(settings: Settings, ids: tuple[str, ...], **values: Any) -> None:
    """Predict the rating that a user would give an item."""
    if not (len(ids) == 2 or (len(ids) == 1 and (values["ratings"] or values["viewed"]))):
        raise click.UsageError("give USER and ITEM, or ITEM and a visitor's --ratings")
    user, item = (ids[0] if len(ids) == 2 else None), ids[-1]

    def show(prediction: Prediction) -> None:
        facts = asdict(prediction) | {"explanation": _reasons(prediction.explanation)}
        print_facts(f"Predicted rating of {item} by {user or 'a visitor'}", facts)

    _answer(queries.Predict, show, settings, values, user_id=user, item_id=item)


@query_command(queries.SimilarItems, "item_id")
@click.argument("items", nargs=-1, metavar="[ITEM]...")
@click.option("--user", metavar="USER", help="List the users most like this one, in place of items.")
def similar(settings: Settings, items: tuple[str, ...], user: str | None, **values: Any) -> None:
    """List the items most like an item or a cart, or similar users."""
    if bool(items) == (user is not None):
        raise click.UsageError("give one or more ITEMs, or --user USER")

    def show(found: list[ScoredItem]) -> None:
        _print_items(f"Items like {', '.join(items)}", found, values)

    if user is None:
        _answer(queries.SimilarItems, show, settings, values, item_id=items[0] if len(items) == 1 else items)
    else:
        _answer(queries.SimilarUsers, _table(f"Users like {user}"), settings, values, user_id=user)


@query_command(queries.Pair, "item_a", "item_b")
@click.argument("item_a")
@click.argument("item_b")
def pair(settings: Settings, item_a: str, item_b: str, **values: Any) -> None:
    """Show the statistics stored for two items. Needs no worker."""

    def show(statistics: PairStats) -> None:
        print_facts(f"Items a = {item_a} and b = {item_b}", asdict(statistics))

    _answer(queries.Pair, show, settings, values, item_a=item_a, item_b=item_b)


@query_command(queries.History, "user_id")
@click.argument("user")
def history(settings: Settings, user: str, **values: Any) -> None:
    """List a user's items, newest first."""
    _answer(queries.History, _table(f"History of {user}"), settings, values, user_id=user)


@query_command(queries.SearchItems, "text")
@click.argument("words", nargs=-1)
def search(settings: Settings, words: tuple[str, ...], **values: Any) -> None:
    """Find items by id or by the words of their titles."""
    _answer(queries.SearchItems, _table("Items found"), settings, values, text=" ".join(words))


def _table(title: str) -> Callable[[Sequence[Any]], None]:
    def readable(name: str, value: Any) -> Any:
        if name == "timestamp" and value is not None:
            return f"{datetime.fromtimestamp(value, UTC):%Y-%m-%d %H:%M:%S} UTC"
        return ", ".join(value) or None if isinstance(value, list) else value

    return lambda entries: print_table(
        title, [{name: readable(name, value) for name, value in asdict(entry).items()} for entry in entries]
    )


def _print_items(title: str, items: list[ScoredItem], values: dict[str, Any]) -> None:
    rows = [
        {
            "#": rank,
            "item": item.item_id,
            "title": item.title,
            "score": item.score,
            "source": item.source,
            "because": _reasons(item.explanation),
        }
        for rank, item in enumerate(items, int(float(values["offset"] or 0)) + 1)
    ]
    print_table(title, rows)
    if values["categories"] and not items:
        note("Categories must match in letter case too. `slopestream search` shows how they are written.")


def _reasons(reasons: list[Reason] | None) -> str | None:
    """The largest shares of a score. --json has them all."""
    largest = sorted(reasons or [], key=lambda reason: -reason.contribution)[:REASONS_SHOWN]
    return "; ".join(f"{reason.contribution:+.2f} {_in_words(reason)}" for reason in largest) or None


def _in_words(reason: Reason) -> str:
    if reason.item_id is not None:
        return f"{_WITH_ITEM.get(reason.signal, reason.signal)} {reason.title or reason.item_id}"
    return _ALONE.get(reason.signal, reason.signal) if reason.contribution > 0 else reason.signal
