"""Getting the embedded server's writes onto the disk.

The server writes its file before it replies, which is enough to survive kill -9. Were it to sync as well,
every Redis RPC query would wait for the disk twice. So whoever acknowledges a write syncs the file.
"""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from streams.connection import Connection
from streams.errors import Unavailable


def sync_if_embedded(redis: Connection) -> None:
    """Returns once all that the server has answered would survive a power cut."""
    socket = redis.get_connection_kwargs().get("path")
    if not socket or not (folder := Path(socket).parent).joinpath("server.lock").exists():
        return
    try:
        for path in folder.glob("appendonlydir/*.incr.aof"):
            # One that has just gone was replaced by a file that the server synced.
            with suppress(FileNotFoundError), path.open("rb") as file:
                if full_sync := getattr(
                    fcntl, "F_FULLFSYNC", None
                ):  # macOS's fsync stops at the drive's cache
                    fcntl.fcntl(file, full_sync)
                else:
                    os.fsync(file)
    except OSError as error:
        raise Unavailable(f"Cannot write to the disk in {folder}: {error.strerror}") from None
