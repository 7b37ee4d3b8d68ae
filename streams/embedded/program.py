"""Finding a server program, or installing one."""

import asyncio
import shutil
import sys
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from streams.errors import SlopestreamError


def server_program() -> str:
    """Valkey or Redis from PATH, else Valkey from the user's cache, where it is installed on first use."""
    if found := shutil.which("valkey-server") or shutil.which("redis-server"):
        return found
    prefix = user_cache_path("slopestream") / "valkey"
    finished = prefix / "installed"
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock"):
            if not finished.exists():
                print(f"No Redis on PATH. Installing Valkey from conda-forge into {prefix}", file=sys.stderr)
                asyncio.run(_install(prefix))
                finished.touch()
    except Exception as error:  # rattler's errors share no other base class
        raise SlopestreamError(
            f"Could not install Valkey ({' '.join(str(error).split())}). Put valkey-server or redis-server "
            "on PATH (apt install redis-server, brew install valkey), or name a server with --redis URL."
        ) from None
    return str(prefix / "bin" / "valkey-server")


async def _install(prefix: Path) -> None:
    import rattler

    machine = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], ["valkey-server >=8"], virtual_packages=machine)
    await rattler.install(packages, prefix, show_progress=False)
