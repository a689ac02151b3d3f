"""The one door for data: any table in, checked float64 rows out."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesmix.data import cells
from bayesmix.data.frames import as_frame, find_columns, listed, named_columns
from bayesmix.data.matching import match_columns
from bayesmix.data.remote import Remote, is_collection, open_collection
from bayesmix.data.schema import Schema
from bayesmix.data.screening import observed, screen
from bayesmix.data.weights import apportion, as_weights
from bayesmix.support.limits import require_memory

__all__ = ["DataWarning", "Schema", "Table", "as_table", "by_rows", "conform"]


class DataWarning(UserWarning):
    """Columns were set aside, or the data hold something that the analyst should know of."""


@dataclass(frozen=True, eq=False)
class Table:
    """Rows that are ready to fit.

    Attributes
    ----------
    values : ndarray
        float64 (rows, columns): continuous columns, then category codes from 0, then counts.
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


def as_table(data: Any, *, weights: Any = None, categorical: Any = (), counts: Any = ()) -> Table:
    """Check a table and choose the columns to cluster on. No row is ever dropped.

    Parameters
    ----------
    data : array, list, or pandas, polars, xarray or Dask object
        A row per observation. A `Table` is returned as it is.
    weights : array, Series or column name, optional
        How many rows each row stands for. A row of weight 0 is labelled but not fitted.
    categorical, counts : sequence of column names
        Columns to model as categories or as counts, not as measurements.

    Returns
    -------
    Table

    Warns
    -----
    DataWarning
        Once, naming the columns set aside and any other finding.
    """
    if isinstance(data, Table):
        if any(given is not None and np.size(given) for given in (weights, categorical, counts)):
            raise ValueError("A Table has its weights=, categorical= and counts= already.")
        return data
    if is_collection(data):
        return open_collection(data).table(weights, categorical, counts)
    frame = as_frame(data)
    columns = named_columns(frame)
    _require_rows(frame, 2)
    source = tuple(columns)
    if isinstance(weights, str):
        weights = columns.pop(find_columns(weights, source, "weights")[0])
    weights = None if weights is None else as_weights(weights, frame.index)
    categorical = find_columns(categorical, list(columns), "categorical")
    counts = find_columns(counts, list(columns), "counts")
    if both := [name for name in categorical if name in counts]:
        raise ValueError(f"{listed(both)} cannot be in both categorical= and counts=.")

    levels = {name: cells.find_levels(name, columns[name]) for name in categorical}
    declared = {name: cells.as_codes(name, columns[name], levels[name]) for name in categorical}
    declared |= {name: cells.as_counts(name, columns[name]) for name in counts}
    found = screen({name: columns[name] for name in columns if name not in declared}, weights)
    for name, numbers in declared.items():
        if len(observed(name, numbers, weights)) == 1:
            found.discard(name, "constant")

    schema = Schema(
        continuous=tuple(found.numbers),
        categorical={name: levels[name] for name in categorical if name not in found.set_aside},
        counts=tuple(name for name in counts if name not in found.set_aside),
        resolution=tuple(found.resolution[name] for name in found.numbers),
        set_aside={name: found.set_aside[name] for name in source if name in found.set_aside},
        notes=tuple(found.notes),
        source_columns=source,
    )
    findings = " ".join(_findings(schema))
    if not schema.columns:
        raise ValueError(f"The data have no usable numeric column. {findings}".strip())
    if findings:
        warnings.warn(findings, DataWarning, stacklevel=_caller_level())
    used = found.numbers | declared
    return Table(
        _stack([used[name] for name in schema.columns]),
        weights,
        frame.index.copy(deep=True),
        schema,
    )


def conform(data: Any, schema: Schema) -> Table:
    """Read new rows as the rows behind a schema were read.

    Parameters
    ----------
    data : array, list, or pandas, polars or xarray object
        Named columns may come in any order, with others among them. An array holds either all
        the original columns or only the used ones, in their original order.
    schema : Schema

    Returns
    -------
    Table
    """
    if isinstance(data, Table):
        if (data.schema.columns, data.schema.categorical) != (schema.columns, schema.categorical):
            raise ValueError("This Table has other columns or levels than the fitted one.")
        return data
    frame = match_columns(data, schema)
    _require_rows(frame, 1)
    numbers = [cells.as_numbers(name, frame[name]) for name in schema.continuous]
    numbers += [cells.as_codes(name, frame[name], to) for name, to in schema.categorical.items()]
    numbers += [cells.as_counts(name, frame[name]) for name in schema.counts]
    return Table(_stack(numbers), None, frame.index.copy(deep=True), schema)


def by_rows(function: Callable[[Table], Any], data: Any, schema: Schema) -> Any:
    """`function` of the conformed rows; lazily, by partition, if they are in a Dask collection."""
    if is_collection(data):
        return open_collection(data).apply(function, schema)
    if isinstance(data, Table) and data.remote and (data.remote.source or data.is_sample):
        return data.remote.reach().apply(function, schema)
    return function(conform(data, schema))


def _require_rows(frame: pd.DataFrame, fewest: int) -> None:
    if len(frame) == 0:
        raise ValueError("The data are empty: they have no rows.")
    if len(frame) < fewest:
        raise ValueError("The data have only one row (n_samples = 1). Clustering needs more.")
    what = f"Reading {len(frame):,} rows of {frame.shape[1]:,} columns"
    require_memory(16 * frame.size, what, "Use a sample of the rows, or fewer columns.")


def _stack(columns: Sequence[NDArray[np.float64]]) -> NDArray[np.float64]:
    values = np.empty((len(columns[0]), len(columns)))
    for start in range(0, len(values), 8192):  # By blocks, which stay in the cache.
        for j, column in enumerate(columns):
            values[start : start + 8192, j] = column[start : start + 8192]
    return values


def _findings(schema: Schema) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in schema.set_aside.items():
        by_reason.setdefault(reason, []).append(name)
    sentences = []
    if by_reason:
        parts = [f"{listed(names, 30)} ({reason})" for reason, names in by_reason.items()]
        sentences.append(f"Set aside: {'; '.join(parts)}.")
    if by_reason.keys() & {"text", "categories", "only two values"}:
        sentences.append("To cluster on a column of categories, name it in categorical=.")
    return [*sentences, *schema.notes]


def _caller_level() -> int:
    """The stack level of the first caller outside this package."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "bayesmix":
        frame, level = frame.f_back, level + 1
    return level
