"""Named columns as one checksummed, compressed value. Log entries, segments and backups all use it.

    value = CRC-32 of the rest | zstd(header length | JSON header | byte planes of each array)

An integer array is stored as (value - lowest) / step, one plane for each byte that this needs. So whole
stars cost no more than small counts, and the planes that barely vary compress to almost nothing.
"""

import math
import threading
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson
import zstandard

from recsys_core.arrays import Array
from streams.store.errors import Damaged

Columns = dict[str, Any]  # each an array, or anything that JSON can hold

_SMALL = 64  # a shorter array is not worth examining
_STEP_SAMPLE = 256


class _Zstd(threading.local):
    """Contexts are costly to make and must not be shared between threads."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_zstd = _Zstd()


def pack(columns: Mapping[str, Any]) -> bytes:
    plain, layouts, planes = {}, {}, []
    for name, column in columns.items():
        if isinstance(column, np.ndarray):
            form, data = _split(column.reshape(-1))
            layouts[name] = [column.dtype.str, column.shape, *form]
            planes += data
        else:
            plain[name] = column
    header = orjson.dumps([plain, layouts])
    packed = _zstd.compress(b"".join([len(header).to_bytes(4, "little"), header, *planes]))
    return zlib.crc32(packed).to_bytes(4, "little") + packed


def check(value: bytes) -> bytes:
    if zlib.crc32(memoryview(value)[4:]).to_bytes(4, "little") != value[:4]:
        raise Damaged("its checksum is wrong")
    return value


def unpack(value: bytes) -> Columns:
    try:
        data = _zstd.decompress(memoryview(check(value))[4:])
        start = 4 + int.from_bytes(data[:4], "little")
        plain, layouts = orjson.loads(data[4:start])
        columns: Columns = {**plain}
        for name, (dtype, shape, width, lowest, step) in layouts.items():
            count = math.prod(shape)
            if np.dtype(dtype).kind not in "biuf" or count < 0 or not 0 < width <= 8:
                raise ValueError
            raw = np.frombuffer(data, np.uint8, count * width, start)
            columns[name] = _join(raw, np.dtype(dtype), width, lowest, step).reshape(shape)
            start += count * width
    except (zstandard.ZstdError, ValueError, TypeError, AttributeError, OverflowError, MemoryError):
        raise Damaged("its content cannot be read") from None
    return columns


def _split(column: Array) -> tuple[tuple[int, int, int], list[bytes]]:
    """(bytes a value, lowest, step) and the planes. Step 0 marks an array that is stored as it is."""
    if len(column) < _SMALL or column.dtype.kind not in "iu":
        return (column.itemsize, 0, 0), [column.tobytes()]
    column = np.ascontiguousarray(column)
    lowest, highest = column.min(), column.max()
    # Unsigned, so that a range which overflows the signed type still comes out right.
    rest = (column - lowest).view(f"u{column.itemsize}")
    span = int(highest) - int(lowest)
    step = math.gcd(span, *rest[:: max(1, len(rest) // _STEP_SAMPLE)].tolist()) or 1
    while step > 1:
        steps = rest // step
        missed = np.flatnonzero(steps * step != rest)
        if not len(missed):
            rest = steps
            break
        step = math.gcd(step, *rest[missed[:_STEP_SAMPLE]].tolist())
    width = max(1, -(-(span // step).bit_length() // 8))
    planes = [(rest >> 8 * plane if plane else rest).astype(np.uint8).tobytes() for plane in range(width)]
    return (width, int(lowest), step), planes


def _join(raw: Array, dtype: np.dtype[Any], width: int, lowest: int, step: int) -> Array:
    if step == 0:
        return raw.view(dtype).copy()
    planes = raw.reshape(width, -1)
    narrow: Array = planes[-1].astype(f"u{1 << (width - 1).bit_length()}", copy=width > 1)
    for plane in planes[-2::-1]:
        narrow <<= 8
        narrow |= plane
    column = narrow.astype(f"u{dtype.itemsize}")
    if step > 1:
        column *= step
    column = column.view(dtype)
    if lowest:
        column += lowest
    return column
