"""Any kind of table as a pandas DataFrame with distinct text names."""

import os
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.support.limits import require_variables


def as_frame(data: Any) -> pd.DataFrame:
    """View the data as a DataFrame. It may share the data's memory, so never write to it."""
    if isinstance(data, str | bytes | os.PathLike):
        raise TypeError(f"Expected a table, not {data!r}. Read a file with bm.read_table(path).")
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame(0 if data.name in (None, "") else data.name)
    library = type(data).__module__.partition(".")[0]
    if library == "dask":
        raise TypeError("A Dask collection cannot be used here. Call its compute() first.")
    if library == "xarray":
        return _from_xarray(data)
    if library in ("polars", "pyarrow"):
        data = data.collect() if hasattr(data, "collect") else data
        return as_frame(data.to_pandas())
    if hasattr(data, "toarray"):
        raise TypeError("Sparse matrices are not supported. Pass dense data: data.toarray().")
    if isinstance(data, Mapping):
        return pd.DataFrame([data] if all(map(pd.api.types.is_scalar, data.values())) else data)
    if isinstance(data, list) and data and isinstance(data[0], Mapping):
        return pd.DataFrame(data)
    return _from_array(data)


def _from_array(data: Any) -> pd.DataFrame:
    try:
        array = np.asanyarray(data)
    except ValueError as error:
        raise ValueError("The rows have different lengths. Use NaN for a missing cell.") from error
    if array.dtype.kind == "U":  # One word in a list must not turn its numbers into text.
        array = np.asanyarray(data, dtype=object)
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim == 0:
        raise TypeError(f"Expected a table or an array of rows, not {type(data).__name__}.")
    if array.ndim > 2:
        raise ValueError(f"Expected rows and columns, but the data have the shape {array.shape}.")
    return pd.DataFrame(array, copy=False)


def _from_xarray(data: Any) -> pd.DataFrame:
    if len(data.dims) not in ((1,) if hasattr(data, "data_vars") else (1, 2)):
        raise ValueError(
            "Expected a DataArray over rows and columns, or a Dataset over rows alone, but the "
            f"dimensions are {tuple(data.dims)}."
        )
    return as_frame(data.reset_coords(drop=True).to_pandas())


def is_unnamed(frame: pd.DataFrame) -> bool:
    """Whether the columns carry no more than their positions."""
    return list(frame.columns) == list(range(frame.shape[1]))


def column_names(frame: pd.DataFrame) -> list[str]:
    """A text name for each column: x0, x1, ... when the frame has none."""
    return default_names(frame.shape[1]) if is_unnamed(frame) else list(map(as_name, frame.columns))


def default_names(n_columns: int) -> list[str]:
    return [f"x{position}" for position in range(n_columns)]


def as_name(label: Hashable) -> str:
    if isinstance(label, tuple):
        return "_".join(str(part) for part in label if part != "")
    return str(label)


def named_columns(frame: pd.DataFrame) -> dict[str, pd.Series]:
    """The frame's columns by name, once their number and names are known to be usable."""
    require_variables(frame.shape[1])
    names = column_names(frame)
    require_distinct(names)
    return {name: column for name, (_, column) in zip(names, frame.items(), strict=True)}


def require_distinct(names: Iterable[str]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(f"Duplicate column names: {listed(repeated)}. Give each its own name.")


def find_columns(wanted: Any, names: Sequence[str], argument: str) -> list[str]:
    """The names that an argument refers to. Unnamed columns also answer to their position."""
    if wanted is None:
        return []
    if isinstance(wanted, str) or not isinstance(wanted, Iterable):
        wanted = [wanted]
    found = []
    for label in wanted:
        name = as_name(label)
        if name not in names and isinstance(label, int | np.integer):
            name = f"x{label}"
        if name not in names:
            raise ValueError(
                f"{argument}= names {label!r}, which is not a column. "
                f"The columns are {listed(names)}."
            )
        found.append(name)
    return list(dict.fromkeys(found))


def listed(items: Sequence[Any], most: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    text = ", ".join(map(repr, items[:most]))
    return text if len(items) <= most else f"{text} and {len(items) - most:,} more"
