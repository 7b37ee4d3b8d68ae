"""Help, errors, pipes and terminals."""

import gzip
import json
import logging
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from streams.cli import logs, slopestream
from tests.support.processes import COMMAND, environment


def test_help_loads_nothing_heavy():
    heavy = ["numba", "numpy", "pyarrow", "duckdb", "redis", "faust", "fastapi", "rich", "pydantic_settings"]
    script = (
        "import sys; from streams.cli import run, slopestream\n"
        "assert not any(run([name, '--help']) for name in slopestream.commands) and not run([])\n"
        f"sys.exit(' '.join(set({heavy}) & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], env=environment({}), capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_help_comes_from_the_definitions(cli):
    assert all(f"\n  {name} " in cli("--help").out for name in slopestream.commands)
    assert "--offset N Entries to skip" in " ".join(cli("recommend", "--help").out.split())


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["recomend"], 2, "No such command"),
        (["--redis", "redis://localhost", "status"], 2, "options go after the command"),
        (["publish"], 2, "give a FILE"),
        (["publish", "absent.csv"], 1, "absent.csv: cannot open it"),
        (["publish", "."], 1, "Is a directory"),
        (["publish", "films.csv"], 1, "--items"),
        (["publish", "ratings.csv", "--bad-rows", "ratings.csv"], 1, "ratings.csv: File exists"),
        (["publish", "ratings.csv", "--where", "rating > 9"], 1, "no row meets --where"),
        (["publish", "absent.csv", "--items", "films.csv"], 1, "absent.csv"),
        (["publish", "ratings.csv", "--rate", "nan"], 2, "--rate"),
        (["predict", "a"], 2, "give USER and ITEM"),
        (["similar"], 2, "--user"),
        (["recommend", "-n", "0"], 1, "n: Input should be greater than or equal to 1"),
        (["recommend", "--ratings", "a"], 2, "NAME=VALUE"),
        (["recommend", "tim"], 1, "run `slopestream publish FILE` first"),
        (["forget", "tim"], 1, "there is no data"),
        (["export", "backup"], 1, "there is no data"),
        (["restore", "absent"], 2, "No such file"),
        (["ingest", "--dry-run"], 1, "--kafka"),
    ],
)
def test_a_failure_is_one_line_and_leaves_nothing_behind(cli, films, arguments, status, message):
    outcome = cli(*arguments, status=status)
    assert message in outcome.error
    assert outcome.out == ""
    assert sorted(os.listdir()) == ["films.csv", "ratings.csv"]


def test_a_dry_run_prints_events_that_can_be_published_as_they_are(cli, films):
    first = cli("publish", *films, "--dry-run")
    events = [json.loads(line) for line in first.out.splitlines()]
    assert events[1] == {"type": "item", "item_id": "b", "title": "Brazil"}
    assert events[3] == {"type": "rating", "user_id": "john", "item_id": "a", "rating": 5, "timestamp": 0}
    assert "user_id = column1, item_id = column2, rating = column3" in first.err
    Path("events").write_text(first.out)
    assert cli("publish", "events", "--dry-run").out == first.out


def test_every_bad_row_can_be_listed(cli):
    Path("r.csv").write_text("user,item,rating\na,b,1\n" + "a,b,\x1b[2J\n" * 7)
    outcome = cli("publish", "r.csv", "--dry-run", "--bad-rows", "bad.csv")
    assert "skipped 7 bad rows (lines 3, 4, 5, 6, 7, ...): rating: is not a number" in outcome.err
    assert "\x1b" not in outcome.err
    assert [row.split(",")[0] for row in Path("bad.csv").read_text().splitlines()] == list("3456789")


def test_standard_input_is_read_and_a_closed_pipe_is_quiet(tmp_path):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "publish", "-", "--dry-run"], env=environment({}), **pipes) as process:
        process.stdin.write(gzip.compress(b"007\tx\t4\n" * 50_000))
        process.stdin.close()
        assert json.loads(process.stdout.readline())["user_id"] == "007"
        process.stdout.close()
        (note,) = process.stderr.read().splitlines()
    assert note.startswith(b"standard input: separated by tabs")


def test_lines_from_a_pipe_go_on_while_it_stays_open():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [*COMMAND, "publish", "-", "--live", "--dry-run"]
    with subprocess.Popen(command, env=environment({}), bufsize=0, **pipes) as process:
        process.stdin.write(b"user,item,rating\r\nann,x,4\r\nzo\xc3")  # it ends inside a letter
        assert json.loads(process.stdout.readline())["user_id"] == "ann"
        process.stdin.write(b"\xab,x,2\r\n")
        assert json.loads(process.stdout.readline())["user_id"] == "zoë"
        process.stdin.write(b"bob,x,?\r\n")
        _layout, skipped = process.stderr.readline(), process.stderr.readline()
        assert b"from line 4: rating: is not a number" in skipped
        process.communicate()
    assert process.returncode == 0


def test_a_terminal_shows_progress(tmp_path, films, redis_url, namespace):
    ours, theirs = pty.openpty()
    variables = environment({"redis": redis_url, "namespace": namespace}) | {"TERM": "xterm"}
    command = [*COMMAND, "publish", "ratings.csv", "--rate", "20"]
    with subprocess.Popen(command, cwd=tmp_path, env=variables, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # how Linux ends a terminal
            while more := terminal.read(4096):
                shown += more
    assert b"100%" in shown
    assert b"Published 7 events" in shown


def test_a_log_line_cannot_be_forged(cli, capsys):
    logs.start("info")
    logging.getLogger("streams.any").info("user %s", "a\nERROR \x1b[2J")
    logging.getLogger("aiokafka").info("chatter")
    (line,) = capsys.readouterr().err.splitlines()
    assert line.endswith(r"INFO streams.any: user a\nERROR \x1b[2J")
