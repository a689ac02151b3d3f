"""The one door for data: any table in, checked float64 rows out, each column read by its family."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from bayesmix.data.declarations import OF_MEASUREMENTS, Arguments, is_given
from bayesmix.data.reading import Reader, choose_columns
from bayesmix.data.schema import CONTINUOUS, Schema
from bayesmix.data.store import as_lazy
from bayesmix.data.table import Table
from bayesmix.families import FAMILIES, family_of
from bayesmix.support.arrays import Floats


def family_keywords() -> list[str]:
    """The arguments that give columns to a family other than that of measurements."""
    return [family.kind for family in FAMILIES if family.kind != CONTINUOUS]


def keywords() -> list[str]:
    """The arguments that say what columns hold."""
    return [*OF_MEASUREMENTS, *family_keywords()]


def pop_declared(options: dict[str, Any]) -> dict[str, Any]:
    """Take the arguments of `as_table` out of a call's options."""
    return {name: options.pop(name) for name in ("weights", *keywords()) if name in options}


def as_table(
    data: Any, automatic: bool = False, /, *, weights: Any = None, **declared: Any
) -> Table:
    """Check a table and choose the columns to cluster on. No row is ever dropped.

    `weights` is an array, a Series or a column name. The `keywords` declare what columns hold. With
    `automatic`, the others get the kind that their values show; without, they are measurements or
    are set aside. One `DataWarning` names what was left out.
    """
    if unknown := declared.keys() - set(keywords()):
        raise TypeError(f"{min(unknown)}= declares no kind of column: use one of {keywords()}.")
    if isinstance(data, Table):
        for name, given in {"weights": weights, **declared}.items():
            if is_given(given):
                raise ValueError(f"A Table has its {name}= already.")
        return data
    arguments = Arguments(declared, {family.kind: family for family in FAMILIES}, automatic)
    if lazy := as_lazy(data):
        return lazy.table(weights, arguments)
    return choose_columns(data, weights, arguments)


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


def confined(values: Floats, schema: Schema) -> Floats:
    """Drawn or expected rows, changed in place so that no cell is past a value that bounds it."""
    numbers = dict(zip(schema.columns, values.T, strict=True))
    for recoding in schema.recodings:
        recoding.confine(numbers)
    return values


def to_frame(values: Floats, schema: Schema, index: pd.Index) -> pd.DataFrame:
    """Rows as the user gave them: with their names and levels, in the input's column order."""
    written = {
        name: family.write(numbers, detail)
        for numbers, (name, family, detail) in zip(values.T, reader_of(schema), strict=True)
    }
    if schema.recodings:
        written = {name: pd.Series(column) for name, column in written.items()}
        for recoding in reversed(schema.recodings):
            recoding.undo(written)
        written = {name: column.array for name, column in written.items()}
    return pd.DataFrame({name: written[name] for name in schema.inputs}, index=index)
