"""Child processes that get their settings over a pipe, where no secret shows in `ps`.

A child ends when that pipe closes. The system closes it however the parent ends, kill -9 included.
"""

import json
import logging
import os
import subprocess
import sys
from contextlib import suppress

from pydantic import SecretStr

from streams.settings import Settings

logger = logging.getLogger(__name__)


def start_child(module: str, settings: Settings, redis_url: str) -> "subprocess.Popen[bytes]":
    given = settings.model_dump(mode="json", exclude_unset=True) | {"redis": redis_url}
    given |= {name: value.get_secret_value() for name, value in settings if isinstance(value, SecretStr)}
    level = logging.getLevelName(logger.getEffectiveLevel())
    # It imports from just where we do. A session of its own keeps Ctrl-C from it.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command, pipe = [sys.executable, "-P", "-m", module], subprocess.PIPE
    child = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, bufsize=0, env=environment, start_new_session=True
    )
    tell(child, json.dumps({"settings": given, "log_level": level}).encode())
    return child


def tell(child: "subprocess.Popen[bytes]", line: bytes) -> None:
    assert child.stdin
    with suppress(BrokenPipeError):  # its end shows when it is read or waited for
        child.stdin.write(line + b"\n")


def settings_from_parent() -> Settings:
    """In the child. It starts logging too."""
    from streams.cli import logs

    given = json.loads(sys.stdin.readline())
    logs.start(given["log_level"])
    return Settings(**given["settings"])
