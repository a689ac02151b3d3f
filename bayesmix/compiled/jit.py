"""How kernels are compiled and cached.

Kernels allocate nothing: every array is made in Python and reaches them in a record. Without
numba's reference counts they compile and run several times faster.
"""

import hashlib
import linecache
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core import config, serialize
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher

from bayesmix.compiled.pipeline import LeanCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# No fast-math flag here may assume away NaN (a missing cell) or -inf (a zero weight).
_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
    "fastmath": {"contract", "arcp"},
}
_NO_WRAPPER = {"no_cpython_wrapper": True}
_COMPILED = re.compile(rb"from (numba|bayesmix\.compiled\.(jit|records))")


class _Dispatcher(CPUDispatcher):
    def __init__(self, function: Callable[..., Any], targetoptions: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=targetoptions, pipeline_class=LeanCompiler)

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would otherwise compile a copy for each constant that a caller passes.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


class _CacheFiles:
    """A file per compiled variant, sealed by a checksum of its bytes and of what it was made from.

    A stale, damaged or half-written file breaks the seal, and is compiled and written again.
    Numba's own files are trusted as they are, and expire only with the function's own source.
    """

    def __init__(self, stem: Path, source: str) -> None:
        self._stem, self._source = stem, source

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            seal, _, content = self._path(key).read_bytes().partition(b"\n")
            if seal == self._seal(key, content):
                return pickle.loads(content)
        return None

    def save(self, key: Any, compiled: Any) -> None:
        content = serialize.dumps(compiled)
        with suppress(OSError):  # A full disk costs the next process a compilation, and no more.
            self._path(key).write_bytes(self._seal(key, content) + b"\n" + content)

    def _path(self, key: Any) -> Path:
        signature, processor, _ = key
        variant = repr((signature, processor, bool(config.BOUNDSCHECK))).encode()
        return Path(f"{self._stem}.{hashlib.sha256(variant).hexdigest()[:16]}.nbc")

    def _seal(self, key: Any, content: bytes) -> bytes:
        origin = repr((key, bool(config.BOUNDSCHECK), numba.__version__, _digest(), self._source))
        return hashlib.sha256(origin.encode() + content).hexdigest().encode()


class _PackageCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        source = _file_digest(function.__code__.co_filename)
        self._cache_file = _CacheFiles(Path(self._cache_path, self._impl.filename_base), source)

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
def _file_digest(name: str) -> str:
    """For a function from outside the package, such as a user's own family."""
    return hashlib.sha256("".join(linecache.getlines(name)).encode()).hexdigest()


@cache
def _announce(news: str) -> None:
    print(f"bayesmix: {news}", file=sys.stderr, flush=True)


def kernel(function: Function) -> Function:
    """Compile a function that only other compiled code calls."""
    return cast(Function, _Dispatcher(function, targetoptions=_OPTIONS | _NO_WRAPPER))


def inline(function: Function) -> Function:
    """A `kernel` that is always merged into its caller."""
    options = _OPTIONS | _NO_WRAPPER | {"forceinline": True}
    return cast(Function, _Dispatcher(function, targetoptions=options))


def entry(function: Function) -> Function:
    """Compile a function that Python calls or a record holds as a hook, and keep it on disk."""
    dispatcher = _Dispatcher(function, targetoptions=dict(_OPTIONS))
    try:
        dispatcher._cache = _PackageCache(function)
    except RuntimeError:  # Numba's word for finding no folder that it may write to.
        _announce("no folder is writable, so each process compiles anew. Set NUMBA_CACHE_DIR.")
    return cast(Function, dispatcher)
