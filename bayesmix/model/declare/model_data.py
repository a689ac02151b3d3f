"""A model's data variables, which read new values as the constructors read theirs.

Before PyMC hands a new value to a variable, it drops a frame's labels and cuts integers to 32 bits.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from pytensor.tensor import TensorType
from pytensor.tensor.sharedvar import TensorSharedVariable

from bayesmix.data import constant_data
from bayesmix.data.frames import as_frame, is_unnamed
from bayesmix.data.schema import Schema
from bayesmix.data.table import Table
from bayesmix.families.tables import conform
from bayesmix.model.declare.role_values import as_floats
from bayesmix.support.arrays import Floats


class _Data(TensorSharedVariable):
    """Its `tag.read` turns a user's value into floats. Copies of a model keep the tag."""

    def set_value(self, new_value: Any, borrow: bool = False) -> None:
        # A copy, such as `pm.do` makes, has PyMC's own `set_data`. What the user gave is then left
        # only in the call of `pm.set_data`.
        caller = sys._getframe(1).f_back
        if caller and caller.f_code is pm.set_data.__code__:
            new_value = caller.f_locals.get("new_value", new_value)
        value = self.tag.read(new_value)
        if self.dtype != value.dtype and (value != np.round(value)).any():
            raise ValueError(f"{self.name} must hold whole numbers.")
        super().set_value(value.astype(self.dtype, copy=False), borrow)


def add_data(
    model: pm.Model, name: str, value: Any, dims: Any, read: Callable[[Any], Floats] | None = None
) -> Any:
    """As `pm.Data`, but in the value's own memory and dtype, whatever PyTensor's default."""
    kind = TensorType(value.dtype.name, (None,) * value.ndim if "row" in dims else value.shape)
    value = np.require(value, requirements=["C_CONTIGUOUS", "WRITEABLE"])
    variable = _Data(kind, value, strict=False, name=model.name_for(name))
    variable.tag.read = read or partial(as_floats, name)
    read_replacements(variable, variable.tag.read)
    if "row" in dims and "row" not in model.coords:
        model.add_coord("row", length=variable.shape[0])
    model.register_data_var(variable, dims=dims or None)
    return variable


def read_replacements(variable: Any, read: Callable[[Any], Floats]) -> None:
    """Have `pm.do` and `pm.observe`, which hand a value to the variable's type, use `read`."""
    variable.type.filter_variable = partial(_read_first, read, variable.type.clone())


def _read_first(read: Any, plain: TensorType, value: Any, *args: Any, **kwargs: Any) -> Any:
    has_labels = hasattr(value, "columns") or isinstance(value, pd.Series)
    if has_labels or np.ma.isMaskedArray(value):
        value = read(value)
    return plain.filter_variable(value, *args, **kwargs)


def add_rows(model: pm.Model, table: Table) -> Any:
    """The variable `data`, and a `set_data` for this model that sees what the user gave."""
    model.add_coord("column", table.schema.columns)
    rows = add_data(model, "data", table.values, ("row", "column"), partial(_rows, table.schema))
    rows.tag.schema = table.schema
    for each in (model, model.root):
        each.set_data = partial(_set_data, each)
    return rows


def add_texts(model: pm.Model, texts: dict[str, constant_data.TextVariable]) -> list[Any]:
    """Add or replace texts that must reach the model's results. Returns the new placeholders."""
    added = []
    for name, (placeholder, (dim,), coords) in texts.items():
        if dim in model.coords:
            model.coords[dim] = tuple(coords[dim])
        else:
            model.add_coords(coords)
            added.append(add_data(model, name, placeholder, (dim,)))
    return added


def _set_data(model: pm.Model, name: str, values: Any, coords: Any = None) -> None:
    variable, table = model[name], None
    if hasattr(variable.tag, "schema") and _has_names(values):
        table = conform(values, variable.tag.schema)
        values = table.values
    elif isinstance(variable, _Data):
        values = variable.tag.read(values)
    type(model).set_data(model, name, values, coords)
    if table is not None:
        if "table_index" in model:  # The default index is not stored, so it replaces none.
            table = replace(table, index=_spelled_out(table.index))
        add_texts(model, constant_data.pack(table))


def _spelled_out(index: pd.Index) -> pd.Index:
    return pd.Index(index.to_numpy(), name=index.name) if type(index) is pd.RangeIndex else index


def _has_names(rows: Any) -> bool:
    return isinstance(rows, Table) or not is_unnamed(as_frame(rows))


def _rows(schema: Schema, rows: Any) -> Floats:
    """Named columns are matched and read as in `predict`. An array is taken as it is."""
    return conform(rows, schema).values if _has_names(rows) else as_floats("data", rows)
