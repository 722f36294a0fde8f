"""How this package's kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))
_COMMON = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    # Numba renews a cached function only when its own file changes, and these call across files.
    # It names the cache after the function, so this ties the cache to the whole package.
    function.__qualname__ += f"_{_CHECKSUM:08x}"
    return cast(Function, njit(cache=True, nogil=True, **_COMMON)(function))


def step(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as part of them."""
    return cast(Function, njit(no_cpython_wrapper=True, **_COMMON)(function))


def inner(function: Function) -> Function:
    """Compile a step that allocates nothing, and so need not count references to its arrays."""
    return cast(Function, njit(no_cpython_wrapper=True, _nrt=False, **_COMMON)(function))


def inlined(function: Function) -> Function:
    """Compile an inner step into its callers, where passing its arrays would outweigh its work."""
    options = {"no_cpython_wrapper": True, "_nrt": False, "forceinline": True}
    return cast(Function, njit(**options, **_COMMON)(function))
