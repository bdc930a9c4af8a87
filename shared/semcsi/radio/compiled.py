"""How loops are compiled with numba, and how the machine code is kept between processes."""

import hashlib
import inspect
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from semcsi.radio.complex_product import use_plain_product

# Sums may be reordered and fused, which lets them use vector instructions.
FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
OPTIONS: dict[str, Any] = {
    "fastmath": FAST_MATH,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,  # compiled code may not allocate, so no references need counting
}
LIBRARY = Path(__file__).parent.parent
use_plain_product(FAST_MATH)

# A child that was forked while another thread compiled would wait for that thread for ever.
if sys.platform != "win32":
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def record_type(*fields: tuple[Any, ...]) -> np.dtype[Any]:
    """A struct. Compiled code passes it as one pointer, and an array as a dozen values."""
    return np.dtype((np.record, np.dtype(list(fields), align=True)))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A function for compiled code to call."""
    _kernels.add(function)
    return register_jitable(**OPTIONS)(function)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A part of an entry. numba compiles all below a kernel again, but not all below this."""
    return cast(Function, numba.njit(inline="always")(function))


def entry[Function: Callable[..., Any]](function: Function) -> Function:
    """A compiled function for Python to call. It releases the GIL and is kept on disk."""
    # numba watches only this function's file, and would miss a change in those that it calls.
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(_sources(function))))
    function.__qualname__ += f"_{digest.hexdigest()[:12]}"
    dispatcher = numba.njit(nogil=True, **OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


@cache
def announce() -> None:
    """Say once, on a terminal, why the first call is slow."""
    if sys.stderr and sys.stderr.isatty():
        print("semcsi is compiling its loops, once for this install ...", file=sys.stderr)


# Called when an entry is not on disk. If it puts it there, this process need not compile.
on_miss: Callable[[], object] = announce
_kernels: set[Callable[..., Any]] = set()


def _sources(function: Callable[..., Any]) -> set[Path]:
    """Its file and those of the kernels that it imports, and in a scheme all of its folder."""
    imported = [value for value in function.__globals__.values() if inspect.isfunction(value)]
    files = {Path(inspect.getfile(other)) for other in _kernels.intersection(imported)}
    own = Path(inspect.getfile(function))
    beside = [] if own.parent.parent == LIBRARY else own.parent.glob("*.py")
    return {own, *files, *beside}


class _ReadOnlyLocator(caching.InTreeCacheLocator):
    def ensure_cache_path(self) -> None:
        """numba would pass over a folder that it cannot write."""


class _Installed(caching.FunctionCache):
    """The cache beside the source, which whoever installed semcsi may have filled."""

    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes = [_ReadOnlyLocator]  # noqa: RUF012


class _Cache(caching.NullCache):
    """numba's cache, where a file that cannot be read or written costs only a compilation."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._stores: list[Any] = [_Installed(function)]  # type: ignore[no-untyped-call]
        with suppress(RuntimeError):  # no folder can be written
            writable = caching.FunctionCache(function)  # type: ignore[no-untyped-call]
            self._stores.insert(0, writable)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if (found := self._load(sig, target_context)) is not None:
            return found
        on_miss()
        return self._load(sig, target_context)

    def save_overload(self, sig: Any, cres: Any) -> None:
        with suppress(Exception):
            self._stores[0].save_overload(sig, cres)

    def _load(self, signature: Any, context: Any) -> Any:
        for store in self._stores:
            try:
                if (found := store.load_overload(signature, context)) is not None:
                    return found
            except Exception:  # unpickling a damaged file can raise anything
                with suppress(OSError):
                    store.flush()
        return None
