"""How kernels are compiled, and cached on disk.

Numba's own cache numbers its files through an index that it rewrites without a lock, so two
processes that compile at once can leave one's code under the other's processor or types. It also
raises if no folder is writable, if the disk is full, and ever after if a file was cut short.
Here a file is named after all that decides its content, and a bad file is only a miss.

This is the only module that uses `numba.core` or a private name of Numba. If the private names
that the cache needs have changed, kernels still run, and are compiled anew in each process.
"""

import hashlib
import inspect
import os
import pickle
import stat
import sys
import tempfile
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import njit
from numba.core import cgutils as cgutils  # for the modules here that write LLVM
from numba.core import errors, event
from numba.extending import is_jitted as is_jitted
from numba.extending import overload
from platformdirs import user_cache_path

from bettifit._utils.files import write_bytes

Function = TypeVar("Function", bound=Callable[..., Any])

# What Numba raises for a function that it cannot compile.
COMPILE_ERRORS = (errors.NumbaError, errors.UnsupportedBytecodeError)

# Casts for kernels. A signed constant is compiled once, whatever its value. An unsigned index
# spares Numba's test for counting from the end.
signed = cast(Callable[[int], int], np.int64)
unsigned = cast(Callable[[int], int], np.uint64)


def _without_reference_counts() -> dict[str, bool]:
    """Return the private option that stops the counting of references, if Numba still has it."""
    with suppress(AttributeError):
        if numba.core.options.DefaultOptions._nrt:
            return {"_nrt": False}
    return {}


_KERNEL = {"error_model": "numpy", "no_cfunc_wrapper": True}
_SUBROUTINE = {**_KERNEL, "no_cpython_wrapper": True}
_INNER = {**_SUBROUTINE, **_without_reference_counts()}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and cache it on disk."""
    return _cached(function)


def reordering_kernel(function: Function) -> Function:
    """Compile a kernel that may add floats in any order, which lets its sums be vectorised."""
    return _cached(function, fastmath={"reassoc"})


def uncached(function: Function) -> Function:
    """Compile a function anew in each process, as a user's code and what calls it must be."""
    return cast(Function, njit(error_model="numpy")(function))


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as part of them."""
    return cast(Function, njit(**_SUBROUTINE)(function))


def inner(function: Function) -> Function:
    """Compile a subroutine that allocates nothing, and so need not count references to arrays."""
    return cast(Function, njit(**_INNER)(function))


def inlined(function: Function) -> Function:
    """Compile an `inner` subroutine into its callers, where a call would outweigh its work."""
    return cast(Function, njit(forceinline=True, **_INNER)(function))


def expanded(function: Function) -> Function:
    """Make a subroutine part of the one kernel that calls it.

    Each level of calls optimises and compiles all that lies below it once more. So this saves
    time for a function with much below it, and costs time for one that is called in many places.
    """
    return cast(Function, njit(inline="always")(function))


def by_type(choose: Callable[..., Callable[..., Any]]) -> Callable[..., Any]:
    """Make an inlined subroutine whose code `choose` picks, given the types of its arguments."""

    def name() -> None:
        raise TypeError("Only kernels can call this.")

    overload(name, jit_options={"forceinline": True, **_INNER}, strict=False)(choose)
    return name


def when_compiling(callback: Callable[[], None]) -> AbstractContextManager[Any]:
    """Return a context in which `callback` is called each time that Numba starts to compile."""

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            callback()

        def on_end(self, _: Any) -> None: ...

    return event.install_listener("numba:compile", Listener())


def _cached(function: Function, **options: Any) -> Function:
    compiled = njit(nogil=True, **_KERNEL, **options)(function)
    files = KernelCache(function)
    with _uncached_on_error():
        # Without `cache=True`, each function has an empty cache, which Numba still consults.
        compiled._cache.load_overload = _uncached_on_error()(files.load)
        compiled._cache.save_overload = _uncached_on_error()(files.save)
    return cast(Function, compiled)


@contextmanager
def _uncached_on_error() -> Iterator[None]:
    """Carry on without the cache if Numba's private interface is not what it was."""
    try:
        yield
    except (AttributeError, ImportError, TypeError):
        warnings.warn(
            f"bettifit cannot cache its compiled code with Numba {numba.__version__}, so every "
            "command will start slowly. Update bettifit, or install an earlier Numba.",
            stacklevel=1,  # so that it is said once, and not for each kernel
        )


_TEMPORARY = "bettifit-kernels-"


class KernelCache:
    """The files that hold one kernel's machine code, one for each signature and processor."""

    def __init__(self, function: Callable[..., Any]) -> None:
        file = Path(inspect.getfile(function))
        self._package, self._name = _package_of(file), f"{file.stem}.{function.__name__}"
        # Kernels call across files, so any edit of their package or of this one renews them.
        # They may use no function or constant of a third package, which a test checks.
        sources = _digest_of(self._package), _digest_of(Path(__file__).parent)
        versions = sys.implementation.cache_tag, numba.__version__, np.__version__
        self._identity = (function.__module__, function.__code__.co_firstlineno, sources, versions)

    def load(self, signature: Any, context: Any) -> Any:
        """Return the compiled code for a signature, or None if no folder has a sound copy."""
        from numba.core.compiler import CompileResult

        context.refresh()
        name = self._file_name(signature, context.codegen())
        for folder in _folders(self._package):
            with suppress(OSError, zlib.error):
                _require_trusted(folder)
                content = zlib.decompress((folder / name).read_bytes())  # verifies a checksum
                return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save(self, signature: Any, compiled: Any) -> None:
        """Write the compiled code for a signature to the first folder that takes it, if any."""
        from numba.core.serialize import dumps

        if compiled.library.has_dynamic_globals:  # addresses that hold in this process alone
            return
        content = zlib.compress(dumps(compiled._reduce()), 1)
        for folder in _folders(self._package):
            with suppress(OSError):
                folder.mkdir(0o700 if _is_temporary(folder) else 0o777, parents=True, exist_ok=True)
                _require_trusted(folder)
                write_bytes(folder / self._file_name(signature, compiled.codegen), content)
                return

    def _file_name(self, signature: Any, codegen: Any) -> str:
        processor = codegen.magic_tuple()  # the platform, and the processor's name and features
        key = hashlib.sha256(repr((self._identity, signature, processor)).encode()).hexdigest()
        return f"{self._name}-{key[:24]}.nbz"


def _package_of(file: Path) -> Path:
    """Return the top package of bettifit that holds a file, or the folder of any other file."""
    root = Path(__file__).parents[1]
    return next((folder for folder in file.parents if folder.parent == root), file.parent)


@cache
def _digest_of(package: Path) -> str:
    files = sorted(package.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _folders(package: Path) -> Iterator[Path]:
    """Yield the cache's folders. All are read, so that an install may come compiled."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR)
        return
    yield package / "__pycache__"
    yield user_cache_path("bettifit", appauthor=False)
    if sys.platform != "win32":
        with suppress(OSError):  # there may be no temporary folder either
            yield Path(tempfile.gettempdir(), f"{_TEMPORARY}{os.getuid()}")


def _is_temporary(folder: Path) -> bool:
    return folder.name.startswith(_TEMPORARY)


def _require_trusted(folder: Path) -> None:
    """Refuse a temporary folder that another user could fill, since what it holds would be run."""
    if sys.platform != "win32" and _is_temporary(folder):
        status = folder.lstat()
        if status.st_uid != os.getuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise PermissionError(folder)
