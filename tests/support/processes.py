"""`slopestream` as real processes.

Keyword options become SLOPESTREAM_* variables: `redis=url` is SLOPESTREAM_REDIS.
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.support.waiting import free_port, wait_until

COMMAND = (sys.executable, "-m", "streams")
ROOT = Path(__file__).parents[2]


def forget_callers_settings():
    """They could point the tests at a production server."""
    for name in list(os.environ):
        if name.upper().startswith("SLOPESTREAM_") and not name.startswith("SLOPESTREAM_TEST_"):
            del os.environ[name]


def environment(options):
    variables = {
        f"SLOPESTREAM_{name.upper()}": json.dumps(value) if isinstance(value, list | dict) else str(value)
        for name, value in options.items()
        if value is not None
    }
    return os.environ | {"PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"} | variables


def ended(process):
    """Whether a psutil.Process is gone. In a container nobody may collect an orphan's exit status."""
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def slopestream(*arguments, input=None, cwd=None, check=True, timeout=120, **options):
    """Run a command to its end, and return the CompletedProcess with its output as text."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        input=input or "",
        cwd=cwd,
        env=environment(options),
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


class Process:
    """A long-running command on a free port, with its output in a file. `start` may be called again."""

    def __init__(self, *arguments, folder, command=COMMAND, **options):
        self.port = options.setdefault("port", free_port())
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [*command, *map(str, arguments)]
        self.options = options
        self.folder = Path(folder)
        self.log = self.folder / f"{arguments[0]}-{self.port}.log"
        self.popen = None

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=environment(self.options),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self

    @property
    def pid(self):
        return self.popen.pid

    @property
    def running(self):
        return self.popen.poll() is None

    @property
    def output(self):
        return self.log.read_text()

    def descendants(self):
        return psutil.Process(self.pid).children(recursive=True) if self.running else []

    def health(self, kind):
        """The HTTP status of /health/live or /health/ready."""
        # Without `verify` httpx loads no certificates, which would cost more than the request.
        return httpx.get(f"{self.url}/health/{kind}", verify=False, trust_env=False).status_code

    def wait_ready(self, timeout=120):
        """Wait until /health/ready passes. The first start of all compiles the kernels."""

        def ready():
            assert self.running, self.output
            return self.health("ready") == 200

        wait_until(ready, timeout, ignoring=httpx.TransportError, interval=0.1)
        return self

    def wait_for_output(self, text, timeout=60):
        def printed():
            assert self.running or text in self.output, self.output
            return text in self.output

        wait_until(printed, timeout, what=repr(text))

    def wait(self, timeout=30):
        return self.popen.wait(timeout)

    def signal(self, number):
        self.popen.send_signal(number)

    def interrupt(self):
        """Ctrl-C, which a terminal sends to the whole process group. Returns the exit status."""
        os.killpg(self.pid, signal.SIGINT)
        return self.wait()

    def stop(self):
        """SIGTERM. Returns the exit status."""
        self.popen.terminate()
        return self.wait()

    def kill(self):
        """kill -9 of this process alone."""
        self.popen.kill()
        self.wait()

    def kill_all(self):
        """kill -9 of this process and all that it started, which are given no time to notice."""
        family = self.descendants()
        for number in (signal.SIGSTOP, signal.SIGKILL):
            self.signal(number)
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(number)
        self.wait()


class Processes:
    """Starts processes in one folder with shared options, and ends those that are left."""

    def __init__(self, folder, **options):
        self.folder = Path(folder)
        self.options = options
        self.started = []

    def start(self, *arguments, **options):
        self.started.append(Process(*arguments, folder=self.folder, **self.options | options).start())
        return self.started[-1]

    def run(self, *arguments, **options):
        self.folder.mkdir(parents=True, exist_ok=True)
        return slopestream(*arguments, cwd=self.folder, **self.options | options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.kill_all()

    def logs(self):
        return "".join(f"--- {process.log}\n{process.output[-3000:]}" for process in self.started)
