"""Blocks of memory that kernels allocate themselves.

Millions of rows each grow at their own pace, which NumPy arrays cannot do inside a kernel. So a table
is an int64 array with a line for each row, and the line's first cell is the address of the row's block.
"""

import weakref
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from recsys_core.arrays import Array, grown
from recsys_core.compiled import helper, long_kernel

Pointer = Any
ADDRESS = 0

_calloc = types.ExternalFunction("calloc", types.intp(types.intp, types.intp))
release = types.ExternalFunction("free", types.void(types.intp))
copy = types.ExternalFunction("memmove", types.intp(types.intp, types.intp, types.intp))  # to, from, bytes


def _pointer_to(element: Any) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def cast(_context: Any, _address: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

        return types.CPointer(element)(types.int64), build

    return cast


int64s = _pointer_to(types.int64)
int32s = _pointer_to(types.int32)


@intrinsic  # type: ignore[untyped-decorator]
def address_of(_context: Any, array: Any) -> Any:
    """Where a contiguous array's data starts."""

    def build(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.ptrtoint(data, context.get_value_type(types.int64))

    return types.int64(array), build


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_context: Any, _address: Any) -> Any:
    """Start fetching the memory at an address, without waiting for it. Any address is safe."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # To read, into every cache level, as data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), number(0), number(3), number(1)])

    return types.void(types.int64), build


@helper
def allocate(size: int) -> int:
    """The address of `size` zeroed bytes."""
    address: int = _calloc(size + 1, 1)
    if address == 0:
        raise MemoryError
    return address


@helper
def line_of(table: Array, row: int) -> Pointer:
    return int64s(address_of(table) + row * table.shape[1] * 8)


@long_kernel
def release_all(table: Array) -> None:
    for row in range(len(table)):
        release(table[row, ADDRESS])
        table[row, ADDRESS] = 0


class BlockTable:
    """Owns a table of blocks, and frees them when it goes."""

    def __init__(self, columns: int) -> None:
        self.table = np.zeros((0, columns), np.int64)
        self._current = [self.table]
        # Not at exit, when another thread may still be inside a kernel.
        weakref.finalize(self, lambda current: release_all(current[0]), self._current).atexit = False

    def reserve(self, rows: int) -> None:
        self.table = self._current[0] = grown(self.table, rows)

    def __reduce__(self) -> Any:
        raise TypeError("a table of addresses cannot be copied or pickled")
