"""Keep the rows on the workers, and run a function on all of them in one round trip.

The rows are cut into *segments* by their number alone, and each segment answers for itself. So no
sum depends on the partitions or on the workers. A thread's segments are one Dask task.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any
from uuid import uuid4

import dask
import numpy as np
import pandas as pd
from dask.base import get_scheduler
from numpy.typing import NDArray

from bayesmix.arguments import available_cores
from bayesmix.data.limits import NotEnoughMemoryError, require_memory
from bayesmix.data.table import Schema, conform
from bayesmix.distributed.partitions import Partitions

Floats = NDArray[np.float64]

_FEWEST_ROWS, _MOST_ROWS = 25_000, 2_000_000
# These share out evenly among most numbers of threads.
_SEGMENT_COUNTS = (2, 4, 12, 24, 48)
# Dask's default for the share of a worker's memory beyond which it writes to disk.
_USABLE_MEMORY = 0.6


class Workers:
    """The workers hold the segments for as long as this object lives.

    `build(values, first_row)` makes a segment, which must report its size to `sys.getsizeof`.
    Without a distributed client, the workers are `cores` threads of this process.
    """

    def __init__(
        self,
        partitions: Partitions,
        schema: Schema,
        build: Callable[[Floats, int], Any],
        bytes_per_row: float,
        cores: int | None = None,
    ) -> None:
        self._client = client = _current_client()
        known = client.scheduler_info(n_workers=-1)["workers"] if client else {}
        _require_room(partitions.n_rows, bytes_per_row, client, known)
        places = [[name] for name, worker in known.items() for _ in range(worker["nthreads"])]
        places = places or [None] * (cores or available_cores())  # type: ignore[list-item]
        segments = [
            dask.delayed(_join)(build, start, *_cuts(partitions, schema, start, stop))
            for start, stop in pairwise(segment_edges(partitions.n_rows))
        ]
        n_shares = min(len(places), len(segments))
        edges = np.linspace(0, len(segments), n_shares + 1).round().astype(int)
        shares = [dask.delayed(list)(segments[first:last]) for first, last in pairwise(edges)]
        if client is None:
            self._shares, self._pool = dask.compute(*shares), ThreadPoolExecutor(n_shares)
            return
        self._shares = [
            client.compute(share, workers=place, allow_other_workers=bool(place))
            for share, place in zip(shares, places[:: len(places) // n_shares], strict=False)
        ]

    def ask(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """`function(segments, *arguments)` for each thread's segments, in the order of the rows."""
        if self._client is None:
            return list(self._pool.map(lambda share: function(share, *arguments), self._shares))
        keys = [f"bayesmix-{uuid4().hex}" for _ in self._shares]
        call = _Call(function, arguments)
        return self._client.gather(self._client.map(call, self._shares, key=keys))


class _Call:
    """Keeps Dask from searching the arguments for tasks, which costs more than sending them."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.function, self.arguments = function, arguments

    def __call__(self, segments: Sequence[Any]) -> Any:
        return self.function(segments, *self.arguments)


def segment_edges(n_rows: int) -> list[int]:
    most = _SEGMENT_COUNTS[-1]
    count = max(n for n in _SEGMENT_COUNTS if n == 2 or n * _FEWEST_ROWS <= n_rows)
    count *= -(-n_rows // (most * _MOST_ROWS))
    return [n_rows * index // count for index in range(count + 1)]


def _current_client() -> Any:
    owner = getattr(get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "scheduler_info") else None


def _require_room(n_rows: int, bytes_per_row: float, client: Any, known: dict[str, Any]) -> None:
    needed, what = n_rows * bytes_per_row, f"Keeping {n_rows:,} rows"
    if client is None:
        require_memory(needed, what, "Start a dask.distributed Client on a larger cluster.")
    limits = [worker["memory_limit"] for worker in known.values()]
    if limits and all(limits) and needed > _USABLE_MEMORY * sum(limits):
        raise NotEnoughMemoryError(
            f"{what} needs about {needed / 1e9:,.2f} GB of memory, and the workers can hold "
            f"{_USABLE_MEMORY * sum(limits) / 1e9:,.2f} GB without writing to disk. Add workers, "
            "or use fewer columns or chains."
        )


def _cuts(partitions: Partitions, schema: Schema, start: int, stop: int) -> list[Any]:
    read = dask.delayed(_Call(_read, (schema,)), name=f"read-{uuid4().hex}")
    return [read((frame, rows)) for frame, rows in partitions.covering(start, stop)]


def _read(cut: tuple[pd.DataFrame, slice], schema: Schema) -> Floats:
    frame, rows = cut
    return conform(frame.iloc[rows], schema).values


def _join(build: Callable[[Floats, int], Any], first_row: int, *cuts: Floats) -> Any:
    return build(cuts[0] if len(cuts) == 1 else np.concatenate(cuts), first_row)
