"""A file or standard input, plain or gzipped."""

import codecs
import gzip
import io
import os
import select
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from streams.errors import SlopestreamError

BLOCK_SIZE = 2**21  # bytes read at a time
MAX_LINE = 2**22
# Seconds that a pipe gets to fill a block. The first one shows how to read all others, so it gets longer.
FIRST_WAIT, LATER_WAIT = 1.0, 0.05

_GZIP, _PARQUET, _ZIP = b"\x1f\x8b", b"PAR1", b"PK\x03\x04"


class Source:
    """The bytes of an open file, and how far they have been read."""

    def __init__(self, raw: BinaryIO, content: io.BufferedReader) -> None:
        self._raw = raw
        self.content = content
        self.is_parquet = content.peek().startswith(_PARQUET)
        self.is_plain_file = raw is content and raw.seekable()
        if content.peek().startswith(_ZIP):
            raise SlopestreamError("it is a workbook or a zip archive: save it as CSV, or unpack it")

    def share_read(self) -> float | None:
        """From 0 to 1; None for a pipe."""
        if not self._raw.seekable():
            return None
        return self._raw.tell() / max(1, os.fstat(self._raw.fileno()).st_size)

    def blocks(self, encoding: str) -> Iterator[str]:
        """The text in runs of whole lines, each of which ends in a line feed."""
        try:
            "".encode(encoding)  # codecs.lookup alone would also accept `hex` and the like
        except LookupError:
            raise SlopestreamError(f"--encoding {encoding} is unknown: try cp1252 or utf-16") from None
        name = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(name)(), translate=True)
        rest, wait, last = "", FIRST_WAIT, False
        try:
            while not last:
                data, last = self._read(wait)
                text = rest + decoder.decode(data, last)
                if last and text:
                    text = text.removesuffix("\n") + "\n"
                lines, end, rest = text.rpartition("\n")
                if len(rest) >= MAX_LINE:
                    raise SlopestreamError(
                        f"a line is longer than {MAX_LINE:,} characters: give one row a line"
                    )
                if end:
                    wait = LATER_WAIT
                    yield lines + end
        except UnicodeError:
            raise SlopestreamError(
                f"it is not {encoding} text: name its encoding, as in --encoding cp1252 or --encoding utf-16"
            ) from None

    def _read(self, wait: float) -> tuple[bytes, bool]:
        """A block, and whether it is the last. A pipe may never fill one, so it gets only `wait` seconds."""
        if self._raw.seekable() or self._raw is not self.content:
            return self.content.read(BLOCK_SIZE), not self.content.peek()
        data = bytearray(more := self.content.read1(BLOCK_SIZE))
        deadline = time.monotonic() + wait
        while more and len(data) < BLOCK_SIZE:
            if not select.select([self._raw], [], [], max(0, deadline - time.monotonic()))[0]:
                break
            data += (more := self.content.read1(BLOCK_SIZE))
        return bytes(data), not more


@contextmanager
def open_source(path: str | Path) -> Iterator[Source]:
    """`-` is standard input."""
    with ExitStack() as stack:
        piped = str(path) == "-"
        try:
            raw = stack.enter_context(open(sys.stdin.fileno() if piped else path, "rb", closefd=not piped))
        except OSError as error:
            raise SlopestreamError(f"cannot open it: {error.strerror}") from None
        try:
            zipped = raw.peek().startswith(_GZIP)
            yield Source(raw, io.BufferedReader(gzip.GzipFile(fileobj=raw)) if zipped else raw)
        except (gzip.BadGzipFile, zlib.error, EOFError):
            raise SlopestreamError("its gzip data is damaged or cut short: get the file again") from None
