"""The store of a table whose rows are in a Dask collection, and whose values are a sample.

This module needs no Dask, so that a saved fit of a collection opens without it.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesmix.data.store import IN_MEMORY, MakeSegment, Segments, Store, checksum
from bayesmix.data.table import Table
from bayesmix.data.weights import apportion
from bayesmix.support.arrays import Floats


@dataclass(frozen=True, eq=False)
class DaskStore(Store):
    """The table's first `n_drawn` rows were drawn at random from `n_rows`.

    Any others were picked for an extreme value or a rare level. If all rows were drawn, they are
    fitted in memory. `collection` is None once the table has been saved or pickled.
    """

    n_rows: int
    n_drawn: int
    collection: Any = None

    @property
    def is_local(self) -> bool:
        return self.n_drawn == self.n_rows

    def count(self, n_here: int) -> int:
        return self.n_rows

    def require_all_rows(self, what: str, advice: str) -> None:
        if not self.is_local:
            raise ValueError(
                f"{what} needs all {self.n_rows:,} rows in this process, but they are in a Dask "
                f"collection. {advice}"
            )

    def in_memory(self, table: Table) -> Table:
        weights = None
        if not self.is_local:
            weights = np.ones(len(table.values), dtype=np.int64)
            weights[: self.n_drawn] += apportion(np.ones(self.n_drawn), self.n_rows - len(weights))
        return Table(table.values, weights, table.index, table.schema, unheld=table.unheld)

    def hold(self, table: Table, make: MakeSegment, bytes_per_row: float) -> Segments:
        if self.is_local:
            return super().hold(table, make, bytes_per_row)
        return self._reach().hold(make, bytes_per_row)

    def by_rows(self, function: Callable[[Table], Any], table: Table) -> Any:
        if self.is_local and self.collection is None:
            return function(table)
        return self._reach().by_rows(function, table.schema)

    def driver(self, local: Callable[[Any], int]) -> Callable[[Any], int]:
        return local if self.is_local else self._reach().run_chains

    def reference(self, values: Floats) -> str:
        reference = _Reference(json.dumps([self.n_rows, self.n_drawn, checksum(values)]))
        reference.collection = self.collection
        return reference

    def _reach(self) -> Any:
        if self.collection is None:
            raise ValueError(
                f"The {self.n_rows:,} rows were in a Dask collection, which is not saved or "
                "pickled. Pass the collection again: to fit.predict or fit.predict_proba for "
                "labels, or to the model's constructor."
            )
        return self.collection

    def __reduce__(self) -> tuple[Any, ...]:
        return DaskStore, (self.n_rows, self.n_drawn)


class _Reference(str):
    """A store as text, which models and results can hold. In memory it keeps the collection too."""

    collection: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)

    def __deepcopy__(self, memo: Any) -> Self:
        return self


def from_reference(reference: str, values: Floats) -> Store:
    """Memory, unless the values are still the sample: `pm.set_data` may have replaced them."""
    n_rows, n_drawn, of_sample = json.loads(reference)
    if of_sample != checksum(values):
        return IN_MEMORY
    return DaskStore(n_rows, n_drawn, getattr(reference, "collection", None))
