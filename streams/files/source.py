"""A file or standard input, plain or gzipped."""

import codecs
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from streams.errors import SlopestreamError

BLOCK_SIZE = 2**21  # characters read at a time
MAX_LINE = 2**22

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
            name = codecs.lookup(encoding).name
            # Kept here, since the wrapper closes the file when it is dropped.
            self._text = text = io.TextIOWrapper(self.content, "utf-8-sig" if name == "utf-8" else name)
        except LookupError:
            raise SlopestreamError(f"--encoding {encoding} is unknown: try cp1252 or utf-16") from None
        try:
            while block := text.read(BLOCK_SIZE):
                rest = text.readline(MAX_LINE)
                if len(rest) == MAX_LINE:
                    raise SlopestreamError(
                        f"a line is longer than {MAX_LINE:,} characters: give one row a line"
                    )
                yield (block + rest).removesuffix("\n") + "\n"
        except UnicodeError:
            raise SlopestreamError(
                f"it is not {encoding} text: name its encoding, as in --encoding cp1252 or --encoding utf-16"
            ) from None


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
