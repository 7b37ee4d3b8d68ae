"""The `slopestream` command. Commands import what they need when they run, so that `--help` is quick."""

import io
import os
import sys

import click

from recsys_core.errors import InvalidEvent, InvalidQuery
from streams.cli import evaluate, logs, publish, queries, services, status, upkeep
from streams.cli.output import note
from streams.errors import SlopestreamError

INTERRUPTED = 130
SECTIONS = {
    "Run": (services.demo, services.serve, services.ingest, services.worker),
    "Send": (publish.publish, publish.forget),
    "Ask": (
        queries.recommend,
        queries.predict,
        queries.similar,
        queries.pair,
        queries.history,
        queries.search,
    ),
    "Look after": (status.status, evaluate.evaluate, upkeep.verify, upkeep.export, upkeep.restore),
}


class _Group(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{each.name:9}", each.get_short_help_str(80)) for each in commands])


@click.group(
    cls=_Group,
    commands=[command for commands in SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Options go after the command's name. `slopestream COMMAND --help` lists them.",
)
@click.version_option(package_name="slopestream")
def slopestream() -> None:
    """A streaming recommender: events in, recommendations out.

    \b
      slopestream publish ratings.csv --items movies.csv
      slopestream recommend USER
    """


def run(arguments: list[str] | None = None) -> int:
    """Run one command and give its exit status. A failure is one line on standard error."""
    logs.start("warning", layout="%(message)s")
    try:
        return int(slopestream.main(arguments, prog_name="slopestream", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.message)
        return 0
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "slopestream"
        problem = error.format_message()
        if isinstance(error, click.NoSuchOption) and path == "slopestream":
            problem = f"options go after the command, as in `slopestream status {error.option_name} ...`"
        return _fail(f"{problem}{'' if problem[-1] in '.?)' else '.'} See `{path} --help`.", error.exit_code)
    except click.Abort:
        return INTERRUPTED
    except (SlopestreamError, InvalidEvent, InvalidQuery) as error:
        return _fail(str(error))
    except Exception as error:
        if os.environ.get("SLOPESTREAM_LOG_LEVEL", "").lower() == "debug":
            raise
        if isinstance(error, OSError) and error.strerror:
            return _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
        return _fail(f"unexpected {type(error).__name__}: {error}. SLOPESTREAM_LOG_LEVEL=debug shows where.")


def _fail(message: str, exit_status: int = 1) -> int:
    note(f"error: {' '.join(message.splitlines())}")
    return exit_status


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a title may not fit the terminal's encoding
    sys.exit(run())
