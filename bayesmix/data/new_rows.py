"""Find a fitted table's columns among new rows."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from bayesmix.data.frames import (
    as_frame,
    as_name,
    default_names,
    is_unnamed,
    listed,
    require_distinct,
)
from bayesmix.data.schema import Schema


def match_columns(data: Any, schema: Schema) -> pd.DataFrame:
    """The schema's inputs, by name where the data have names and otherwise by position."""
    frame = as_frame(data)
    wanted = set(schema.inputs)
    source = list(schema.source_columns or schema.columns)
    if _is_one_row(data, frame, wanted):
        frame = frame.T
    if len(frame) == 0 and frame.shape[1] <= 1:
        return frame

    names = list(map(as_name, frame.columns))
    if not wanted <= set(names):
        fitted_on_array = source == default_names(len(source))
        if is_unnamed(frame):
            names = _names_by_position(frame.shape[1], source, schema)
        elif fitted_on_array and all(name.isdigit() for name in names):
            names = [f"x{name}" for name in names]
        elif fitted_on_array and len(names) == len(source) and not set(source) & set(names):
            names = source
    present = set(names)
    if missing := [name for name in schema.inputs if name not in present]:
        raise ValueError(
            f"The new rows are missing the column {listed(missing)}; they have {listed(names)}. "
            "If its values are unknown, add it filled with NaN."
        )
    require_distinct(name for name in names if name in wanted)
    return frame.set_axis(names, axis=1)[list(schema.inputs)]


def _is_one_row(data: Any, frame: pd.DataFrame, wanted: set[str]) -> bool:
    """Whether one-dimensional data run along the columns, as `df.iloc[0]` or `X[0]` does."""
    if frame.shape[1] != 1 or len(frame) == 0 or isinstance(data, Mapping):
        return False
    if getattr(data, "ndim", None) != 1 and not (
        isinstance(data, list | tuple) and pd.api.types.is_scalar(data[0])
    ):
        return False
    if as_name(frame.columns[0]) in wanted and not is_unnamed(frame):
        return False
    return len(wanted) > 1 or (frame.index.dtype.kind == "O" and wanted <= set(frame.index))


def _names_by_position(width: int, source: list[str], schema: Schema) -> list[str]:
    wanted = set(schema.inputs)
    used = [name for name in source if name in wanted]
    without_weights = [name for name in source if name in wanted or name in schema.set_aside]
    for names in (source, used, without_weights):
        if len(names) == width:
            return names
    whole = f", or all {len(source)} of the fitted table" if len(source) > len(used) else ""
    raise ValueError(
        f"The new rows have {width} columns, but the fit expects {len(used)}: "
        f"{listed(used)}{whole}."
    )
