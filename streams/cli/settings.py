"""Where settings come from: options first, then SLOPESTREAM_* variables, then a TOML file."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError

from recsys_core.errors import describe
from streams.cli.options import SETTINGS, Command, FieldOption, take
from streams.errors import SlopestreamError
from streams.settings import Settings

DEFAULT_FILE = Path("slopestream.toml")
_AS_JSON = "write a list or table in a variable as JSON, like [1, 5]"

# Every command takes every setting. These groups say which ones a command's help lists.
STORE = ("redis", "namespace", "data_dir")
MODEL = ("max_history", "scale", "catalog_only", "weights")
KAFKA_ACCESS = tuple(name for name in Settings.model_fields if name.startswith("kafka"))
KAFKA = (*KAFKA_ACCESS, "topic", "create_topic")
ALL = tuple(Settings.model_fields)

url_option = click.option(
    "--url", envvar="SLOPESTREAM_URL", metavar="URL", help="A running service, as http://HOST:PORT."
)


def command(*listed: str) -> Callable[[Callable[..., Any]], Command]:
    """Make a command of a function whose first argument is the settings."""

    def decorate(function: Callable[..., Any]) -> Command:
        @functools.wraps(function)
        def with_settings(config: Path | None, **values: Any) -> Any:
            return function(load(take(values, Settings.model_fields), config), **values)

        made = click.command(cls=Command)(with_settings)
        made.params.append(
            click.Option(
                ["--config"],
                type=click.Path(exists=True, dir_okay=False, path_type=Path),
                envvar="SLOPESTREAM_CONFIG",
                help=f"TOML file of settings. [default: {DEFAULT_FILE}, if it exists]",
            )
        )
        for name in dict.fromkeys((*listed, *ALL)):
            made.params.append(FieldOption(name, Settings.model_fields[name], SETTINGS, name not in listed))
        return made

    return decorate


def load(options: dict[str, Any], file: Path | None = None) -> Settings:
    """Settings whose `model_fields_set` holds only what the user set."""
    from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError, TomlConfigSettingsSource

    class Sourced(BaseSettings, Settings):  # type: ignore[misc]
        pass

    file = file or DEFAULT_FILE
    try:
        from_file = TomlConfigSettingsSource(Sourced, file)()
    except ValueError as error:
        raise SlopestreamError(f"{file} is not valid TOML: {error}") from None
    try:
        variables = EnvSettingsSource(Sourced, env_prefix="SLOPESTREAM_", env_ignore_empty=True)()
    except SettingsError as error:
        raise SlopestreamError(f"{error}: {_AS_JSON}") from None
    try:
        return Settings(**(from_file | variables | options))
    except ValidationError as error:
        place = error.errors()[0]["loc"][:1]
        sources = {"the options": options, "the SLOPESTREAM_* variables": variables, str(file): from_file}
        origin = next((f" in {name}" for name, keys in sources.items() if place and place[0] in keys), "")
        is_list = any(
            problem["type"] in ("tuple_type", "list_type", "dict_type") for problem in error.errors()
        )
        advice = f"; {_AS_JSON}" if is_list and "variables" in origin else ""
        raise SlopestreamError(f"correct this setting{origin}: {describe(error)}{advice}") from None
