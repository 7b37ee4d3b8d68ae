"""Results go to standard output, as tables or JSON. Notes and progress go to standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click
import orjson

from streams.cli.text import plain

UNWRAPPED = 10_000  # the width of a table that goes to a pipe

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")


def note(message: str) -> None:
    click.echo(plain(message), err=True)


def say(message: str) -> None:
    click.echo(plain(message))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def print_json(value: object) -> None:
    click.echo(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS))


def print_table(title: str, rows: Sequence[Mapping[str, Any]], empty: str = "nothing") -> None:
    """A row for each mapping, and a column for each key that has a value somewhere."""
    if not rows:
        say(f"{title}: {empty}")
        return
    names = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    numeric = {name: any(type(row[name]) in (int, float) for row in rows) for name in names}
    _print(title, numeric, ([row[name] for name in names] for row in rows), header=True)


def print_facts(title: str, facts: Mapping[str, Any]) -> None:
    known = ([name, value] for name, value in facts.items() if value is not None)
    _print(title, {"name": False, "value": False}, known, header=False)


def _print(title: str, numeric: Mapping[str, bool], rows: Iterable[list[Any]], header: bool) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    # Text objects are printed as they are; strings would be read as markup.
    table = Table(box=box.SIMPLE_HEAD, show_header=header, show_edge=False)
    for name, right in numeric.items():
        table.add_column(Text(plain(name)), justify="right" if right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else UNWRAPPED)
    console.print(Text(plain(title), "bold"), table, "")


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.4f}".rstrip("0").rstrip(".") if abs(value) >= 0.001 else f"{value:.2g}"
    return "" if value is None else plain(str(value))


@contextmanager
def progress_bar(title: str, wanted: bool = True) -> Iterator[Callable[[float | None, str], None]]:
    """Gives a function that takes the share done, if known, and a remark. Only a terminal shows it."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda _share, _remark: None
        return
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[remark]}", markup=False),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(plain(title), total=None, remark="")
        yield lambda share, remark: bar.update(
            task, total=None if share is None else 1, completed=share, remark=plain(remark)
        )
