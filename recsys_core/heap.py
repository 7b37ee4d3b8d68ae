"""Getting glibc to return freed memory. Other C libraries do so by themselves."""

import ctypes

from numpy._core.multiarray import _set_madvise_hugepage  # type: ignore[attr-defined]

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_libc = ctypes.CDLL(None)
_is_glibc = hasattr(_libc, "malloc_trim")


def give_back() -> None:
    """Return freed pages to the system. Growing rows free a fifth of the heap."""
    if _is_glibc:
        _libc.malloc_trim(0)


def keep_heap_returnable() -> None:
    """Set the process up to give back what large jobs free."""
    # Huge pages for an array that lay in the heap would go on filling that stretch's holes.
    _set_madvise_hugepage(False)
    if _is_glibc:
        _libc.mallopt(_M_ARENA_MAX, 1)  # a thread's own arena is never trimmed at its end
        _libc.mallopt(_M_MMAP_THRESHOLD, 4 * 2**20)
        _libc.mallopt(_M_TRIM_THRESHOLD, 8 * 2**20)
