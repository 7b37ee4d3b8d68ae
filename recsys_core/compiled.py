"""The decorators for Numba code: `kernel` and `long_kernel` are called from Python, `helper` from kernels."""

import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}

# A helper is compiled again for each integer type and each literal that it is given, so pass it int64.
wide = cast(Callable[[Any], int], np.int64)


def _cache_folder() -> Path:
    # Numba notices edits to a kernel's own file only, not to the helpers and constants compiled into it.
    # Whatever else makes it compile again is named too, so that an empty folder means a first compile.
    digest = hashlib.sha256(f"{__file__} {sys.version} {numba.__version__}".encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("slopestream") / "kernels"
    return Path(root) / digest.hexdigest()[:16]


CACHE_FOLDER = _cache_folder()


def _cached(function: F, nogil: bool) -> F:
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(CACHE_FOLDER)
    try:
        return cast(F, numba.njit(function, cache=True, nogil=nogil, **_OPTIONS))
    finally:
        numba.config.CACHE_DIR = theirs


def kernel(function: F) -> F:
    """For queries. It keeps the GIL, since getting it back can take longer than the work."""
    return _cached(function, nogil=False)


def long_kernel(function: F) -> F:
    """For updates. It lets other threads run meanwhile."""
    return _cached(function, nogil=True)


def helper(function: F) -> F:
    """A small function that is compiled into its callers."""
    return cast(F, numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


def routine(function: F) -> F:
    """A helper that is too large to copy into each caller."""
    return cast(F, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))
