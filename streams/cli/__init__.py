"""The `slopestream` command. Commands import what they need when they run, so that `--help` is quick."""

import sys

import click

from recsys_core.errors import InvalidEvent, InvalidQuery
from streams.cli import publish, queries, services
from streams.cli.text import plain
from streams.errors import SlopestreamError

INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="slopestream")
def slopestream() -> None:
    """A streaming recommender: events in, recommendations out."""


for command in (
    services.serve,
    services.ingest,
    services.worker,
    publish.publish,
    publish.forget,
    queries.recommend,
    queries.predict,
    queries.similar,
    queries.pair,
    queries.history,
    queries.search,
):
    slopestream.add_command(command)


def run(arguments: list[str] | None = None) -> int:
    """Run one command and give its exit status. A failure is one line on standard error."""
    try:
        return int(slopestream.main(arguments, prog_name="slopestream", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.message)
        return 0
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "slopestream"
        return _fail(f"{error.format_message().rstrip('.')}. See `{path} --help`.", error.exit_code)
    except click.Abort:
        return INTERRUPTED
    except (SlopestreamError, InvalidEvent, InvalidQuery, OSError) as error:
        return _fail(str(error))


def _fail(message: str, status: int = 1) -> int:
    click.echo(f"error: {plain(' '.join(message.splitlines()))}", err=True)
    return status


def main() -> None:
    sys.exit(run())
