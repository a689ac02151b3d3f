"""A Dask array or DataFrame, as the rest of the package uses it."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dask.utils import is_arraylike, is_dataframe_like, is_series_like

from bayesmix.dask import lazy, partitions, sample
from bayesmix.dask.remote import DaskStore
from bayesmix.dask.workers import Workers
from bayesmix.data.declarations import Arguments
from bayesmix.data.reading import choose_columns
from bayesmix.data.schema import Schema
from bayesmix.data.store import MakeSegment
from bayesmix.data.table import Table

if TYPE_CHECKING:
    from bayesmix.gibbs.drivers import Work


class Collection:
    """The handle that models and fits keep. It holds no rows, here or on the workers."""

    def __init__(self, data: Any) -> None:
        if not (is_dataframe_like(data) or is_series_like(data)):
            data = _whole_rows(data)
        self._data = data

    def table(self, arguments: Arguments) -> Table:
        """Count the rows, and choose the columns on a sample of them."""
        self._partitions = partitions.count(self._data)
        frame, n_drawn = sample.draw(self._partitions, arguments)
        table = choose_columns(frame, None, arguments)
        store, self._schema = DaskStore(self._partitions.n_rows, n_drawn, self), table.schema
        if not store.is_local:
            note = (
                f"All {store.n_rows:,} rows were fitted with Dask. The start, the plots and what "
                f"a report says of single rows and cells rest on a sample of {n_drawn:,}."
            )
            table = replace(table, schema=replace(table.schema, notes=(*table.schema.notes, note)))
        return replace(table, store=store)

    def by_rows(self, function: Callable[[Table], Any], schema: Schema) -> Any:
        return lazy.by_rows(function, self._data, schema)

    def derive(self, function: Callable[[Any], Any]) -> Any:
        return lazy.derive(function, self._data)

    def hold(self, make: MakeSegment, bytes_per_row: float, cores: int | None = None) -> Workers:
        return Workers(self._partitions, self._schema, make, bytes_per_row, cores)

    def run_chains(self, work: "Work") -> int:
        from bayesmix.dask.chains import run_chains

        return run_chains(work, self.hold, self._partitions.n_rows)


def _whole_rows(array: Any) -> Any:
    """As a matrix whose chunks each hold whole rows."""
    if not is_arraylike(array):
        raise TypeError(
            f"Expected a Dask array or DataFrame, not a {type(array).__name__}. Convert it, or "
            "call its compute()."
        )
    if array.ndim not in (1, 2):
        raise ValueError(f"Expected rows and columns, but the data have the shape {array.shape}.")
    if array.dtype.names:
        raise TypeError("A Dask array of records is not supported. Pass a Dask DataFrame.")
    if array.ndim == 1:
        return array[:, None]
    if not isinstance(array.shape[1], int):
        raise ValueError("The number of columns is unknown. Call compute_chunk_sizes() first.")
    return array if array.numblocks[1] == 1 else array.rechunk({1: -1})
