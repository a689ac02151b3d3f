"""Known labels on their way from the user to a table, into a model's rows and back out of them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.data import cells
from bayesmix.data.frames import as_frame, find_columns, named_columns
from bayesmix.data.schema import Columns
from bayesmix.data.table import Known, Table
from bayesmix.families.categorical.spec import Categorical
from bayesmix.families.known_labels.spec import KnownLabels

KIND = KnownLabels.kind


def read_with_labels(data: Any, labels: Any, read: Callable[[Any], Table]) -> Table:
    """The table that `read` makes of the data, less the labels' column if they are one."""
    if isinstance(labels, str):
        frame = as_frame(data)
        columns = named_columns(frame)
        (name,) = find_columns(labels, list(columns), KIND)
        labels = columns[name]
        table = read(frame.set_axis(list(columns), axis=1).drop(columns=name))
        table = replace(table, schema=replace(table.schema, source_columns=tuple(columns)))
    else:
        table, name = read(data), KIND
        labels = _as_column(labels, table.index)
        while name in table.schema.source_columns:
            name += "_"
    labels = labels.mask(labels.isin([x for x in cells.factorize(name, labels)[1] if _is_blank(x)]))
    if not (names := Categorical.describe(name, labels[table.row_weights > 0])):
        return table
    numbers = Categorical.read(name, labels, names)
    if (unfitted := np.isnan(numbers) & labels.notna().to_numpy()).any():
        cells.refuse_cell(name, labels, unfitted, "every row of that class has a weight of zero.")
    return replace(table, known=Known(name, names, np.nan_to_num(numbers, nan=-1).astype(np.int64)))


def _is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _as_column(labels: Any, index: pd.Index) -> pd.Series:
    if np.ndim(labels) != 1:
        raise ValueError(
            f"{KIND} must be a column name or hold one label per row, NaN where it is unknown, but "
            f"its shape is {np.shape(labels)}."
        )
    if isinstance(labels, pd.Series):
        return _aligned(labels, index)
    # A list is left to pandas, since NumPy would turn its NaN into text.
    column = pd.Series(labels) if isinstance(labels, list | tuple) else as_frame(labels).iloc[:, 0]
    if len(column) != len(index):
        raise ValueError(f"{KIND} has {len(column):,} entries for {len(index):,} rows.")
    return column.set_axis(index)


def _aligned(labels: pd.Series, index: pd.Index) -> pd.Series:
    """Rows that the Series lacks are unknown."""
    if labels.index.equals(index):
        return labels
    labels = labels.dropna()
    if not (labels.index.is_unique and index.is_unique):
        problem = "an index has repeated entries"
    elif not (is_row := labels.index.isin(index)).all() and not index.isin(labels.index).any():
        problem = f"the data have no row {labels.index[~is_row].tolist()[0]!r}"
    else:
        return labels.astype("category").reindex(index)
    raise ValueError(
        f"The index of {KIND} does not match the index of the data: {problem}. To match by "
        f"position, pass {KIND}.to_numpy()."
    )


def with_label_column(table: Table) -> Table:
    """As a model holds it: the labels are the last column."""
    if (known := table.known) is None:
        return table
    columns = Columns(KIND, (known.column,), (known.names,), table.values.shape[1])
    schema = replace(table.schema, kinds=(*table.schema.kinds, columns))
    values = np.column_stack([table.values, np.where(known.codes < 0, np.nan, known.codes)])
    return replace(table, values=values, schema=schema, known=None)


def without_label_column(table: Table) -> Table:
    """The inverse of `with_label_column`."""
    if not (columns := table.schema.of(KIND)):
        return table
    codes = np.nan_to_num(table.values[:, -1], nan=-1).astype(np.int64)
    return replace(
        table,
        values=np.ascontiguousarray(table.values[:, :-1]),
        schema=replace(table.schema, kinds=table.schema.kinds[:-1]),
        known=Known(columns.names[0], columns.details[0], codes),
    )
