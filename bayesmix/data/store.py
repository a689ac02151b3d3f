"""Where a table's rows are. The sweep, EM and prediction reach them through a `Store`.

`Store` itself stands for memory. The other kind lives in `bayesmix.dask`, which is imported here
alone, and only when its data arrive.
"""

import zlib
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from bayesmix.support.arrays import Floats, Integers

if TYPE_CHECKING:
    from bayesmix.data.table import Table

# From a run of rows, their weights and the number of the first, what a task needs of them.
MakeSegment = Callable[[Floats, Integers | None, int], Any]


class Segments(Protocol):
    """Runs of rows, each kept where its rows are."""

    def ask(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        """`task(segment, *arguments)` of each, in the order of the rows. All must pickle."""


@dataclass(frozen=True)
class _OneSegment:
    segment: Any

    def ask(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        return [task(self.segment, *arguments)]


class Store:
    """Rows in memory: a table's `values` are all that there is."""

    @property
    def is_local(self) -> bool:
        """Whether the table's `values` are all of its rows."""
        return True

    def count(self, n_here: int) -> int:
        """The number of all rows, given the number in `values`."""
        return n_here

    def require_all_rows(self, what: str, advice: str) -> None:
        """Refuse work that would see only some of the rows."""

    def check_executor(self, executor: Any) -> None:
        """Refuse what is no executor, or one whose tasks could not carry all the rows."""
        if not isinstance(executor, Executor):
            raise TypeError(
                f"executor must be a concurrent.futures.Executor, not a {type(executor).__name__}. "
                "For a cluster's client, pass client.get_executor()."
            )
        self.require_all_rows("executor=", "Leave it out: the work goes to where the rows are.")

    def in_memory(self, table: "Table") -> "Table":
        """The rows that are here, weighted so that they stand for all of them."""
        return table

    def hold(self, table: "Table", make: MakeSegment, bytes_per_row: float) -> Segments:
        """Make segments of all the rows, which last as long as the result does."""
        return _OneSegment(make(table.values, table.weights, 0))

    def by_rows(self, function: Callable[["Table"], Any], table: "Table") -> Any:
        """`function` turns a table into a Series or a DataFrame on the table's index."""
        return function(table)

    def driver(self, local: Callable[[Any], int]) -> Callable[[Any], int]:
        """What takes chains through their sweeps, given what does so in memory."""
        return local

    def reference(self, values: Floats) -> str | None:
        """Text from which `find_store` gets this store back, if that takes any."""
        return None


IN_MEMORY = Store()


def find_store(reference: str | None, values: Floats) -> Store:
    """The store behind these values."""
    if reference is None:
        return IN_MEMORY
    return import_module("bayesmix.dask.remote").from_reference(reference, values)


def checksum(values: Floats) -> int:
    return zlib.crc32(np.ascontiguousarray(values).data)


def as_lazy(data: Any) -> Any:
    """For data whose rows are not in memory, a `bayesmix.dask.collection.Collection`; else None."""
    if type(data).__module__.partition(".")[0] != "dask":
        return None
    return import_module("bayesmix.dask.collection").Collection(data)


def derive(function: Callable[[Any], Any], result: Any) -> Any:
    """A Series from a DataFrame that `by_rows` gave, row by row. It is as lazy as that is."""
    return lazy.derive(function) if (lazy := as_lazy(result)) else function(result)
