"""The heap of a process that holds a model. glibc has to be told to return freed memory."""

import ctypes
import gc

from numpy._core.multiarray import _set_madvise_hugepage  # type: ignore[attr-defined]

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_libc = ctypes.CDLL(None)
_is_glibc = hasattr(_libc, "malloc_trim")


def give_back() -> None:
    """Return freed pages to the system. Growing rows free a fifth of the heap."""
    if _is_glibc:
        _libc.malloc_trim(0)


def set_up_heap() -> None:
    """For a process of our own. It must then call `give_back` after large jobs."""
    gc.set_threshold(50_000)  # or a large catalogue is walked over and over while it loads
    # Huge pages for an array that lay in the heap would go on filling that stretch's holes.
    _set_madvise_hugepage(False)
    if _is_glibc:
        _libc.mallopt(_M_ARENA_MAX, 1)  # a thread's own arena is never trimmed at its end
        # Until then a job reuses its own memory, since each new page costs a fault.
        _libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        _libc.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)
