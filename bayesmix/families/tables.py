"""The one door for data: any table in, checked float64 rows out, each column read by its family."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.data.declarations import OF_MEASUREMENTS, Arguments, is_given
from bayesmix.data.reading import Reader, choose_columns
from bayesmix.data.schema import CONTINUOUS, Schema
from bayesmix.data.store import as_lazy
from bayesmix.data.table import Table
from bayesmix.families import FAMILIES, family_of
from bayesmix.families.known_labels.table import read_with_labels
from bayesmix.families.known_labels.table import with_label_column as with_label_column
from bayesmix.families.known_labels.table import without_label_column as without_label_column
from bayesmix.families.regression.table import regression_table
from bayesmix.support.arrays import Booleans, Floats

# The arguments that give columns another role than that of variables to cluster.
OF_ROLE = ("known_labels", "response", "predictors")


def family_keywords() -> list[str]:
    """The arguments that give columns to a family other than that of measurements."""
    return [family.kind for family in FAMILIES if family.has_keyword and family.kind != CONTINUOUS]


def keywords() -> list[str]:
    """The arguments that say what columns hold."""
    return [*OF_MEASUREMENTS, *family_keywords()]


def pop_declared(options: dict[str, Any]) -> dict[str, Any]:
    """Take the arguments of `as_table` out of a call's options."""
    names = ("weights", "survey_weights", *OF_ROLE, *keywords())
    return {name: options.pop(name) for name in names if name in options}


def as_table(
    data: Any,
    automatic: bool = False,
    /,
    *,
    weights: Any = None,
    survey_weights: Any = None,
    **declared: Any,
) -> Table:
    """Check a table and choose the columns to cluster on. No row is ever dropped.

    Each kind of weights is an array, a Series or a column name. The `keywords` declare what columns
    hold. With `automatic`, the others get the kind that their values show; without, they are
    measurements or are set aside. One `DataWarning` names what was left out.
    """
    roles = {name: given for name in OF_ROLE if (given := declared.pop(name, None)) is not None}
    by_row = {"weights": weights, "survey_weights": survey_weights}
    if roles:
        return _with_roles(data, automatic, roles, declared | by_row)
    if unknown := declared.keys() - set(keywords()):
        raise TypeError(f"{min(unknown)}= declares no kind of column: use one of {keywords()}.")
    if isinstance(data, Table):
        for name, given in (by_row | declared).items():
            if is_given(given):
                raise ValueError(f"A Table has its {name}= already.")
        return data
    arguments = Arguments(declared, {family.kind: family for family in FAMILIES}, automatic)
    if lazy := as_lazy(data):
        for name, given in by_row.items():
            if given is not None:
                raise ValueError(
                    f"{name}= cannot be used with a Dask collection. Compute the weighted table, "
                    "and fit it in memory."
                )
        return lazy.table(arguments)
    return choose_columns(data, weights, arguments, survey_weights)


def _with_roles(
    data: Any, automatic: bool, roles: dict[str, Any], declared: dict[str, Any]
) -> Table:
    if isinstance(data, Table) or as_lazy(data):
        kind = "Table" if isinstance(data, Table) else "Dask collection: compute() it first"
        raise ValueError(f"{next(iter(roles))}= cannot be used with a {kind}.")
    if "known_labels" in roles:

        def read(rest: Any, missing: Any) -> Table:
            return as_table(rest, automatic, **roles, **declared | {"missing": missing})

        return read_with_labels(data, roles.pop("known_labels"), declared.get("missing"), read)
    own = {
        name: declared.pop(name)
        for name in ("weights", "survey_weights", "categorical")
        if name in declared
    }
    for name, given in declared.items():
        if is_given(given):
            raise ValueError(f"{name}= does not apply to a mixture of regressions.")
    return regression_table(data, roles.get("response"), roles.get("predictors"), **own)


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


def unmeasured(values: Floats, schema: Schema) -> Booleans:
    """The cells that the recodings leave blank in a row that lacks nothing."""
    numbers, found = dict(zip(schema.columns, values.T, strict=True)), np.zeros(values.shape, bool)
    for recoding in schema.recodings:
        for name, cells in recoding.unmeasured(numbers).items():
            found[:, schema.columns.index(name)] |= cells
    return found


def missing_cells(values: Floats, schema: Schema) -> Booleans:
    """Those that the user's rows lack."""
    return np.isnan(values) & ~unmeasured(values, schema)


def to_frame(table: Table) -> pd.DataFrame:
    """Rows as the user gave them: with their names and levels, in the input's column order."""
    schema = table.schema
    written = {
        name: family.write(numbers, detail)
        for numbers, (name, family, detail) in zip(table.values.T, reader_of(schema), strict=True)
    }
    for name, given in table.unheld.items():
        written[name] = np.where(np.isnan(given), written.get(name, np.nan), given)
    if schema.recodings:
        written = {name: pd.Series(column) for name, column in written.items()}
        for recoding in reversed(schema.recodings):
            recoding.undo(written)
        written = {name: column.array for name, column in written.items()}
    return pd.DataFrame({name: written[name] for name in schema.inputs}, index=table.index)
