"""Threads that Ctrl-C can stop, although only the main thread sees it."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager

_this_thread = threading.local()


@contextmanager
def stoppable_pool(n_threads: int) -> Iterator[ThreadPoolExecutor]:
    """On leaving, tasks that are still running end at their next `stop_if_asked`."""
    stop = threading.Event()
    pool = ThreadPoolExecutor(n_threads, "", setattr, (_this_thread, "stop", stop))
    try:
        yield pool
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def stop_if_asked() -> None:
    if (stop := getattr(_this_thread, "stop", None)) and stop.is_set():
        raise CancelledError
