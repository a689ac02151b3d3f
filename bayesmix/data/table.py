"""Checked float64 rows, with their weights, index and schema."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmix.data.schema import Schema
from bayesmix.data.store import IN_MEMORY, MakeSegment, Segments, Store
from bayesmix.support.arrays import Floats, Integers


class DataWarning(UserWarning):
    """Columns were set aside, or the data hold something that the analyst should know of."""


@dataclass(frozen=True, eq=False)
class Table:
    """Rows that are ready to fit.

    Attributes
    ----------
    values : ndarray
        float64 (rows, columns), in the order of `schema.columns`. A category is its code from 0,
        and NaN is missing. It shares no memory with the input.
    weights : ndarray or None
        int64 row weights.
    index : pandas.Index
    schema : Schema
    store : Store
        Where the rows are. Unless `store.is_local`, `values` holds only some of them.
    """

    values: Floats
    weights: Integers | None
    index: pd.Index
    schema: Schema
    store: Store = IN_MEMORY

    @property
    def n_rows(self) -> int:
        """The number of rows, wherever they are and whatever their weights."""
        return self.store.count(len(self.values))

    @property
    def total_weight(self) -> int:
        """The number of rows that the table stands for."""
        return self.n_rows if self.weights is None else int(self.weights.sum())

    @property
    def row_weights(self) -> Integers:
        """`weights`, or ones if there are none."""
        return np.ones(len(self.values), dtype=np.int64) if self.weights is None else self.weights

    def sample_rows(self, most: int, rng: np.random.Generator) -> Integers:
        """Positions in random order, drawn without replacement from the rows' copies."""
        ends = np.cumsum(self.row_weights)
        copies = rng.choice(ends[-1], min(most, ends[-1]), replace=False)
        return np.searchsorted(ends, copies, side="right")

    def require_all_rows(self, what: str, advice: str) -> None:
        """Refuse work that would see only some of the rows."""
        self.store.require_all_rows(what, advice)

    def in_memory(self) -> "Table":
        """The rows that are here, weighted so that they stand for all; often the table itself."""
        return self.store.in_memory(self)

    def hold(self, make: MakeSegment, bytes_per_row: float) -> Segments:
        """All the rows as segments, each made by `make(values, weights, first_row)`."""
        return self.store.hold(self, make, bytes_per_row)
