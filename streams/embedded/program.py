"""Finding a server program, or installing one."""

import asyncio
import re
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from streams.errors import SlopestreamError

_OLDEST_VERSION = 7


def server_program() -> str:
    """Valkey or Redis from PATH, else Valkey from the user's cache, where it is installed on first use."""
    for name in ("valkey-server", "redis-server"):
        if (found := shutil.which(name)) and _major_version(found) >= _OLDEST_VERSION:
            return found
    prefix = user_cache_path("slopestream") / "valkey"
    finished = prefix / "installed"
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock"):
            if not finished.exists():
                notice = f"No Redis {_OLDEST_VERSION} or newer on PATH. Installing Valkey from conda-forge"
                print(f"{notice} into {prefix}", file=sys.stderr)
                asyncio.run(_install(prefix))
                finished.touch()
    except Exception as error:  # rattler's errors share no other base class
        raise SlopestreamError(
            f"Could not install Valkey ({' '.join(str(error).split())}). Put valkey-server or redis-server "
            "on PATH (apt install redis-server, brew install valkey), or name a server with --redis URL."
        ) from None
    return str(prefix / "bin" / "valkey-server")


def _major_version(program: str) -> int:
    found = re.search(rb"v=(\d+)", subprocess.run([program, "--version"], capture_output=True).stdout)
    return int(found[1]) if found else 0


async def _install(prefix: Path) -> None:
    import rattler

    machine = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], ["valkey-server >=8"], virtual_packages=machine)
    await rattler.install(packages, prefix, show_progress=False)
