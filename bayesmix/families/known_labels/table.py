"""Known labels on their way from the user to a table, into a model's rows and back out of them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.data import cells
from bayesmix.data.alignment import aligned
from bayesmix.data.declarations import Codes, codes_by_column
from bayesmix.data.frames import as_frame, find_columns, listed, named_columns
from bayesmix.data.recodings import MissingCodes
from bayesmix.data.schema import Columns, Decision
from bayesmix.data.table import Known, Table
from bayesmix.families.categorical.spec import Categorical
from bayesmix.families.known_labels.spec import KnownLabels

KIND = KnownLabels.kind


def read_with_labels(
    data: Any, labels: Any, missing: Any, read: Callable[[Any, Any], Table]
) -> Table:
    """The table that `read` makes of the data and their `missing`, less any column of labels."""
    codes: Codes | None = None
    if isinstance(labels, str):
        frame = as_frame(data)
        columns = named_columns(frame)
        (name,) = find_columns(labels, list(columns), KIND)
        labels, by_column = columns[name], codes_by_column(missing, list(columns))
        codes = by_column.pop(name, None)
        rest = frame.set_axis(list(columns), axis=1).drop(columns=name)
        table = read(rest, by_column or None)
        table = replace(table, schema=replace(table.schema, source_columns=tuple(columns)))
    else:
        table, name = read(data, missing), KIND
        labels = _as_column(labels, table.index)
        while name in table.schema.source_columns:
            name += "_"
    labels, decisions = _without_codes(name, labels, codes)
    schema = replace(table.schema, decisions=(*table.schema.decisions, *decisions))
    table = replace(table, schema=schema)
    if not (names := Categorical.describe(name, labels[table.row_weights > 0])):
        return table
    numbers = Categorical.read(name, labels, names)
    if (unfitted := np.isnan(numbers) & labels.notna().to_numpy()).any():
        cells.refuse_cell(name, labels, unfitted, "every row of that class has a weight of zero.")
    return replace(table, known=Known(name, names, np.nan_to_num(numbers, nan=-1).astype(np.int64)))


def _without_codes(
    name: str, labels: pd.Series, codes: Codes | None
) -> tuple[pd.Series, list[Decision]]:
    """With NaN for blank text, for the codes that were declared, or else for scikit-learn's -1."""
    labels = labels.mask(labels.isin([x for x in cells.factorize(name, labels)[1] if _is_blank(x)]))
    why, override = "missing= holds for the labels' column too", f"missing={{{name!r}: []}}"
    if codes is None and _is_numbered_from_minus_one(labels):
        codes, override = (-1.0,), f"{KIND}, as text"
        why = "no label is NaN, and classes from 0 leave -1 for that in scikit-learn"
    columns = {name: labels}
    MissingCodes((name,), codes or ()).drop_from(columns)
    lost = labels[columns[name].isna().to_numpy()].dropna().drop_duplicates().tolist()
    return columns[name], [Decision(f"{listed(lost)} read as unknown", name, why, override)] * bool(
        lost
    )


def _is_numbered_from_minus_one(labels: pd.Series) -> bool:
    is_complete = labels.dtype.kind in "if" and labels.notna().all()
    return bool(is_complete and labels.min() == -1 and (labels == 0).any())


def _is_blank(cell: Any) -> bool:
    return isinstance(cell, str) and not cell.strip()


def _as_column(labels: Any, index: pd.Index) -> pd.Series:
    if np.ndim(labels) != 1:
        raise ValueError(
            f"{KIND} must be a column name or hold one label per row, NaN where it is unknown, but "
            f"its shape is {np.shape(labels)}."
        )
    if isinstance(labels, pd.Series):
        return _by_index(labels, index)
    # A list is left to pandas, since NumPy would turn its NaN into text.
    column = pd.Series(labels) if isinstance(labels, list | tuple) else as_frame(labels).iloc[:, 0]
    if len(column) != len(index):
        raise ValueError(f"{KIND} has {len(column):,} entries for {len(index):,} rows.")
    return column.set_axis(index)


def _by_index(labels: pd.Series, index: pd.Index) -> pd.Series:
    """Rows that the Series lacks are unknown."""
    if labels.isna().all():
        return pd.Series(np.nan, index)
    if not (index.is_unique or labels.index.equals(index)):
        raise ValueError(
            f"The data's index has repeated entries, so the index of {KIND} cannot say which rows "
            f"are meant. To match by position, pass {KIND}.to_numpy()."
        )
    # As categories, whole numbers stay whole beside NaN.
    is_complete = index.isin(labels.index).all()
    return aligned(labels if is_complete else labels.astype("category"), index, KIND)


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
