"""Threads that Ctrl-C can stop, although only the main thread sees it, and a limit on BLAS's."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_this_thread = threading.local()


class _BlasLimit:
    """The limit is the whole process's, so the last of its holders to leave lifts it."""

    def __init__(self) -> None:
        self._lock, self._n_holders = threading.Lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._n_holders:
                self._limit = _libraries().limit(limits=1, user_api="blas")
            self._n_holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._n_holders -= 1
                if not self._n_holders:
                    self._limit.restore_original_limits()


_libraries = cache(ThreadpoolController)  # Finding them takes milliseconds.
# After even a small product, BLAS's threads spin on the cores that the package's own need.
one_blas_thread = _BlasLimit()


@contextmanager
def stoppable_pool(n_threads: int) -> Iterator[ThreadPoolExecutor]:
    """On leaving, tasks that are still running end at their next `stop_if_asked`."""
    stop = threading.Event()
    pool = ThreadPoolExecutor(n_threads, "", setattr, (_this_thread, "stop", stop))
    with one_blas_thread():
        try:
            yield pool
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def stop_if_asked() -> None:
    if (stop := getattr(_this_thread, "stop", None)) and stop.is_set():
        raise CancelledError
