"""The one door for data: any table in, checked float64 rows out, each column read by its family."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.data.reading import Reader, choose_columns
from bayesmix.data.schema import CONTINUOUS, Schema
from bayesmix.data.store import as_lazy
from bayesmix.data.table import Table
from bayesmix.families import FAMILIES, family_of
from bayesmix.support.arrays import Floats


def keywords() -> list[str]:
    """The arguments that declare columns, such as `categorical`."""
    return [family.kind for family in FAMILIES if family.kind != CONTINUOUS]


def pop_declared(options: dict[str, Any]) -> dict[str, Any]:
    """Take the arguments of `as_table` out of a call's options."""
    return {name: options.pop(name) for name in ("weights", *keywords()) if name in options}


def as_table(data: Any, *, weights: Any = None, **declared: Any) -> Table:
    """Check a table and choose the columns to cluster on. No row is ever dropped.

    `weights` is an array, a Series or a column name. Each family's keyword names the columns that
    are its own, and the rest are screened as measurements. One `DataWarning` gives all findings.
    """
    if unknown := declared.keys() - set(keywords()):
        raise TypeError(f"{min(unknown)}= declares no kind of column: use one of {keywords()}.")
    if isinstance(data, Table):
        for name, given in {"weights": weights, **declared}.items():
            if given is not None and np.size(given):
                raise ValueError(f"A Table has its {name}= already.")
        return data
    by_family = [(family, declared[family.kind]) for family in FAMILIES if family.kind in declared]
    if lazy := as_lazy(data):
        return lazy.table(weights, by_family)
    return choose_columns(data, weights, by_family)


def reader_of(schema: Schema) -> Reader:
    """It carries its families, so that it also works in a process whose list lacks them."""
    return Reader(schema, {columns.kind: family_of(columns.kind) for columns in schema.kinds})


def conform(data: Any, schema: Schema) -> Table:
    """Read new rows as the rows behind a schema were read."""
    if not isinstance(data, Table):
        return reader_of(schema).read(data)
    if (data.schema.columns, data.schema.categorical) != (schema.columns, schema.categorical):
        raise ValueError("This Table has other columns or levels than the fitted one.")
    return data


def by_rows(function: Callable[[Table], Any], data: Any, schema: Schema) -> Any:
    """`function` of the conformed rows. The result is lazy if they are."""
    if lazy := as_lazy(data):
        return lazy.by_rows(function, schema)
    table = conform(data, schema)
    return table.store.by_rows(function, table)


def check_values(values: Floats, schema: Schema) -> None:
    """Refuse rows that `conform` could not have made, as those of `pm.set_data` may be."""
    if values.shape[1:] != (len(schema.columns),):
        raise ValueError(f"The rows must have {len(schema.columns)} columns, as declared.")
    for numbers, (name, family, detail) in zip(values.T, reader_of(schema), strict=True):
        family.check(name, numbers, detail)


def to_frame(values: Floats, schema: Schema, index: pd.Index) -> pd.DataFrame:
    """Rows as the user gave them: with their names and levels, in the input's column order."""
    written = {
        name: family.write(numbers, detail)
        for numbers, (name, family, detail) in zip(values.T, reader_of(schema), strict=True)
    }
    order = schema.source_columns or schema.columns
    return pd.DataFrame({name: written[name] for name in order if name in written}, index=index)
