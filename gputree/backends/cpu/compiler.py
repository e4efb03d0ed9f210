"""Numba as the kernels use it: lazy, cached, free of the GIL, and with no allocation.

`@kernel` marks what Python calls; `@inline` and `@subroutine` mark what kernels call. A kernel is
compiled anew for each set of argument types, so callers pass arrays through `typed` or `frozen`.
"""

import hashlib
import inspect
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba import extending
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba's annotation would have callers pass the typing context, which they never see.
intrinsic: Any = extending.intrinsic

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_BACKENDS = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from gputree\.backends\.([\w.]+) import", re.MULTILINE)


def kernel(function: Callable[..., Any]) -> Any:
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable, so each process compiles for itself
        dispatcher._cache = _KernelCache(function)
    return dispatcher


def inline(function: Function) -> Function:
    return extending.register_jitable(forceinline=True, **_OPTIONS)(function)


def subroutine(function: Function) -> Function:
    return extending.register_jitable(**_OPTIONS)(function)


def typed(array: np.ndarray, dtype: Any = np.int64) -> np.ndarray:
    """`array` in C order with this type."""
    return np.ascontiguousarray(array, dtype)


def frozen(array: np.ndarray, dtype: Any = np.int64) -> np.ndarray:
    """Like `typed`, for an array that may be read-only, which to Numba is another type."""
    view = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


def source_digest(path: Path) -> bytes:
    """A hash of a file and of every backend module that it imports from, directly or not."""
    found = [path]
    for source in found:
        for module in _IMPORT.findall(_read(source)):
            imported = _BACKENDS.joinpath(*module.decode().split(".")).with_suffix(".py")
            if imported not in found and imported.is_file():
                found.append(imported)
    return hashlib.sha256(b"".join(map(_read, found))).digest()


@cache
def _read(path: Path) -> bytes:
    return path.read_bytes()


class _KernelCache(FunctionCache):
    """Numba's own cache would outlive a change to code that is inlined from another file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = source_digest(Path(inspect.getfile(function)))
        self._cache_file = IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # a full disk need not stop a fit
            super().save_overload(sig, data)


class _CompileNotice(event.Listener):
    """Explains the wait, once. A kernel that is found in the cache raises no event."""

    given = False

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("gputree.") and not self.given:
            self.given = True
            logging.getLogger("gputree").warning(
                "gputree is compiling its CPU kernels. This takes some seconds, and later runs "
                "reuse the result."
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
