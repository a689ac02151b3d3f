"""How kernels are compiled and cached.

Kernels allocate nothing: every array is made in Python and reaches them in a record. Without
numba's reference counts they compile and run several times faster.
"""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import types
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.registry import CPUDispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

# No fast-math flag here may assume away NaN (a missing cell) or -inf (a zero weight).
_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"contract", "arcp"},
}
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_COMPILED = re.compile(rb"from (numba|bayesmix\.compiled\.(jit|records))")


class _Dispatcher(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would otherwise compile a copy for each constant that a caller passes.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class _PackageCache(FunctionCache):
    """A disk cache that expires with any source that the function could have called.

    Numba's own looks at the function's file alone, and so misses a change in a callee.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = IndexDataCacheFile(self._cache_path, self._impl.filename_base, _digest())

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        compiled = super().load_overload(signature, target_context)
        if compiled is None:
            _announce("compiling for this machine. It takes up to half a minute, once.")
        return compiled


@cache
def _digest() -> str:
    """Of the files that hold compiled code or the layout of a record."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return hashlib.sha256(b"".join(filter(_COMPILED.search, sources))).hexdigest()


@cache
def _announce(news: str) -> None:
    print(f"bayesmix: {news}", file=sys.stderr, flush=True)


def kernel(function: Function) -> Function:
    """Compile a function that only other compiled code calls."""
    return cast(Function, _Dispatcher(function, targetoptions=_OPTIONS | _NO_WRAPPERS))


def inline(function: Function) -> Function:
    """A `kernel` that is always merged into its caller."""
    options = _OPTIONS | _NO_WRAPPERS | {"forceinline": True}
    return cast(Function, _Dispatcher(function, targetoptions=options))


def entry(function: Function) -> Function:
    """Compile a function that Python calls or a record holds as a hook, and keep it on disk."""
    dispatcher = _Dispatcher(function, targetoptions=dict(_OPTIONS))
    try:
        dispatcher._cache = _PackageCache(function)
    except RuntimeError:  # Numba's word for finding no folder that it may write to.
        _announce("no folder is writable, so each process compiles anew. Set NUMBA_CACHE_DIR.")
    return cast(Function, dispatcher)
