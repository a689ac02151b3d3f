"""Keep the rows on the workers, and run a function on all of them in one round trip.

The rows are cut into *segments* by their number alone, and each segment answers for itself. So no
sum depends on the partitions or on the workers. A thread's segments are one Dask task.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask.base import get_scheduler

from bayesmix.dask.partitions import Partitions
from bayesmix.dask.placement import Cluster, Recipe, Threads
from bayesmix.data.reading import Reader
from bayesmix.data.schema import Schema
from bayesmix.data.store import MakeSegment
from bayesmix.families.tables import reader_of
from bayesmix.support.arguments import available_cores
from bayesmix.support.arrays import Floats

_FEWEST_ROWS, _MOST_ROWS = 25_000, 2_000_000
# These share out evenly among most numbers of threads.
_SEGMENT_COUNTS = (2, 4, 12, 24, 48)


class Workers:
    """The workers hold the segments for as long as this object lives.

    Without a distributed client, the workers are `cores` threads of this process.
    """

    def __init__(
        self,
        partitions: Partitions,
        schema: Schema,
        make: MakeSegment,
        bytes_per_row: float,
        cores: int | None = None,
    ) -> None:
        reader = reader_of(schema)
        segments: list[Recipe] = [
            (partial(_Held.of, make, start), _cuts(partitions, reader, start, stop))
            for start, stop in pairwise(segment_edges(partitions.n_rows))
        ]
        client, n_bytes = _current_client(), partitions.n_rows * bytes_per_row
        self.holder = (
            Cluster(segments, n_bytes, client)
            if client
            else Threads(segments, n_bytes, cores or available_cores())
        )

    def ask(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        """`task(segment, *arguments)` for each segment, in the order of the rows."""
        return [answer for share in self.ask_shares(_on_each, task, arguments) for answer in share]

    def ask_shares(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """`function(segments, *arguments)` for each thread's segments, in the order of the rows."""
        return self.holder.map(_Call(function, arguments))


class _Call:
    """Keeps Dask from searching the arguments for tasks."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.function, self.arguments = function, arguments

    def __call__(self, share: Sequence["_Held"]) -> Any:
        return self.function([held.segment for held in share], *self.arguments)


@dataclass(frozen=True, eq=False)
class _Held:
    """A segment that tells Dask its size."""

    segment: Any
    n_bytes: int

    @classmethod
    def of(cls, make: MakeSegment, first_row: int, cuts: list[Floats]) -> "_Held":
        values = cuts[0] if len(cuts) == 1 else np.concatenate(cuts)
        return cls(make(values, None, first_row), values.nbytes)

    def __sizeof__(self) -> int:
        return self.n_bytes


def _on_each(segments: Sequence[Any], task: Callable[..., Any], arguments: Any) -> list[Any]:
    return [task(segment, *arguments) for segment in segments]


def segment_edges(n_rows: int) -> list[int]:
    most = _SEGMENT_COUNTS[-1]
    count = max(n for n in _SEGMENT_COUNTS if n == 2 or n * _FEWEST_ROWS <= n_rows)
    count *= -(-n_rows // (most * _MOST_ROWS))
    return [n_rows * index // count for index in range(count + 1)]


def _current_client() -> Any:
    owner = getattr(get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "scheduler_info") else None


def _cuts(partitions: Partitions, reader: Reader, start: int, stop: int) -> list[Any]:
    read = dask.delayed(partial(_read, reader))
    return [read(frame, rows) for frame, rows in partitions.covering(start, stop)]


def _read(reader: Reader, frame: pd.DataFrame, rows: slice) -> Floats:
    return reader.read(frame.iloc[rows]).values
