"""Where shares of the segments live: on a cluster's workers, or on threads of this process."""

import asyncio
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise
from typing import Any
from uuid import uuid4

import dask
import numpy as np

from bayesmix.support.limits import NotEnoughMemoryError, require_memory

# A function that makes a segment, and the list of delayed values that it takes.
Recipe = tuple[Callable[[list[Any]], Any], list[Any]]

# Dask's default for the share of a worker's memory beyond which it writes to disk.
_USABLE_MEMORY = 0.6
_SECONDS_BETWEEN_CHECKS = 1.0
_MOST_LOSSES_IN_A_TRIP = 5


class Threads:
    def __init__(self, segments: list[Recipe], n_bytes: float, n_threads: int) -> None:
        advice = "Start a dask.distributed Client on a larger cluster."
        require_memory(n_bytes, "Keeping all rows", advice)
        built = dask.compute(*(dask.delayed(make)(cuts) for make, cuts in segments))
        self.shares = _share_out(list(built), n_threads)
        self._pool = ThreadPoolExecutor(len(self.shares))

    def map(self, function: Callable[[Any], Any]) -> list[Any]:
        return list(self._pool.map(function, self.shares))


class Cluster:
    """A share and its tasks are tied to one worker, since a copy would lack the labels.

    So Dask cannot take over when that worker dies, and this class moves the share to another.
    """

    def __init__(self, segments: list[Recipe], n_bytes: float, client: Any) -> None:
        self._client, self._lock = client, threading.Lock()
        if not client.nthreads():
            client.submit(int).result()  # An adaptive cluster starts a worker only for a task.
        known = client.scheduler_info(n_workers=-1)["workers"]
        limits = [worker["memory_limit"] for worker in known.values()]
        if all(limits) and n_bytes > _USABLE_MEMORY * sum(limits):
            raise NotEnoughMemoryError(
                f"Keeping all rows needs about {n_bytes / 1e9:,.2f} GB of memory, and the workers "
                f"can hold {_USABLE_MEMORY * sum(limits) / 1e9:,.2f} GB without writing to disk. "
                "Add workers, or use fewer columns or chains."
            )
        self._recipes = _share_out(segments, sum(worker["nthreads"] for worker in known.values()))
        self.addresses: list[str | None] = [None] * len(self._recipes)
        self.shares: list[Any] = [None] * len(self._recipes)
        self._place()

    def map(self, function: Callable[[Any], Any]) -> list[Any]:
        for _ in range(_MOST_LOSSES_IN_A_TRIP):
            with self._lock:
                shares, addresses = list(self.shares), list(self.addresses)
            futures = [
                self._submit(function, share, address)
                for share, address in zip(shares, addresses, strict=True)
            ]
            gathering = asyncio.run_coroutine_threadsafe(
                self._gather(futures), self._client.loop.asyncio_loop
            )
            try:
                while self.addresses == addresses:
                    if wait([gathering], _SECONDS_BETWEEN_CHECKS).done:
                        return gathering.result()
                    self._place()
            finally:
                if not gathering.done():
                    self._client.cancel(futures)
        raise RuntimeError(
            f"Workers died {_MOST_LOSSES_IN_A_TRIP} times during one pass over the rows. They may "
            "be short of memory: see their logs."
        )

    async def _gather(self, futures: list[Any]) -> list[Any]:
        return await self._client.gather(futures, asynchronous=True)

    def _submit(self, function: Callable[[Any], Any], argument: Any, address: str | None) -> Any:
        key = f"bayesmix-{uuid4().hex}"
        return self._client.submit(function, argument, key=key, workers=[address])

    def _place(self) -> None:
        """Build each share that has no living worker on the least loaded one."""
        with self._lock:
            threads = self._client.nthreads()
            for index, recipes in enumerate(self._recipes):
                if threads and self.addresses[index] not in threads:
                    load = Counter(self.addresses)
                    address = min(threads, key=lambda name: (load[name] / threads[name], name))
                    self.shares[index], self.addresses[index] = (
                        self._build(recipes, address),
                        address,
                    )

    def _build(self, recipes: list[Recipe], address: str) -> Any:
        """Reading is left untied: its tasks may be shared, and would stay tied to a dead worker."""
        read = iter(self._client.compute([cut for _, cuts in recipes for cut in cuts]))
        built = [self._submit(make, [next(read) for _ in cuts], address) for make, cuts in recipes]
        return self._submit(list, built, address)


def _share_out(segments: list[Any], n_threads: int) -> list[list[Any]]:
    edges = np.linspace(0, len(segments), min(n_threads, len(segments)) + 1).round().astype(int)
    return [segments[first:last] for first, last in pairwise(edges)]
