"""Checked float64 rows, with their weights, index and schema."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesmix.data.remote import Remote
from bayesmix.data.schema import Schema
from bayesmix.data.weights import apportion


class DataWarning(UserWarning):
    """Columns were set aside, or the data hold something that the analyst should know of."""


@dataclass(frozen=True, eq=False)
class Table:
    """Rows that are ready to fit.

    Attributes
    ----------
    values : ndarray
        float64 (rows, columns): in the order of `schema.columns`, a category as its code from 0.
        NaN is missing. It shares no memory with the input.
    weights : ndarray or None
        int64 row weights.
    index : pandas.Index
    schema : Schema
    remote : Remote or None
        Set if the rows are in a Dask collection. `values` then holds a sample of them.
    """

    values: NDArray[np.float64]
    weights: NDArray[np.int64] | None
    index: pd.Index
    schema: Schema
    remote: Remote | None = None

    @property
    def total_weight(self) -> int:
        """The number of rows that the table stands for."""
        if self.remote:
            return self.remote.n_rows
        return len(self.values) if self.weights is None else int(self.weights.sum())

    @property
    def is_sample(self) -> bool:
        """Whether `values` holds only some of the rows."""
        return self.remote is not None and self.remote.is_sample

    def require_all_rows(self, what: str, advice: str) -> None:
        """Refuse work that would otherwise see only a sample."""
        if self.remote:
            self.remote.refuse(what, advice)

    def in_memory(self) -> "Table":
        """The rows that are here, weighted so that they stand for all of them."""
        weights = self.weights
        if self.remote and self.remote.is_sample:
            weights, n_drawn = np.ones(len(self.values), dtype=np.int64), self.remote.n_drawn
            weights[:n_drawn] += apportion(np.ones(n_drawn), self.total_weight - len(weights))
        return Table(self.values, weights, self.index, self.schema)
