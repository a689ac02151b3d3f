"""Any kind of table as a pandas DataFrame with distinct text names."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesmix.data.store import as_lazy
from bayesmix.support.limits import require_variables

# From here on, float64 skips whole numbers.
EXACT_INTEGERS = 2**53
# Otherwise one missing cell turns these Arrow types into floats.
_NULLABLE = {"int64": pd.Int64Dtype(), "uint64": pd.UInt64Dtype()}


def as_frame(data: Any) -> pd.DataFrame:
    """View the data as a DataFrame. It may share the data's memory, so never write to it."""
    if isinstance(data, str | bytes | os.PathLike):
        raise TypeError(f"Expected a table, not {data!r}. Read a file with bm.read_table(path).")
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame(0 if data.name in (None, "") else data.name)
    if as_lazy(data):
        raise TypeError("The rows must be in memory here. Call their compute() first.")
    library = type(data).__module__.partition(".")[0]
    if library == "xarray":
        return _from_xarray(data)
    if library in ("polars", "pyarrow"):
        data = data.collect() if hasattr(data, "collect") else data
        return as_frame(data.to_pandas(types_mapper=lambda kind: _NULLABLE.get(str(kind))))
    if hasattr(data, "toarray"):
        raise TypeError("Sparse matrices are not supported. Pass dense data: data.toarray().")
    if isinstance(data, Mapping):
        if all(map(pd.api.types.is_scalar, data.values())):
            return pd.DataFrame([data])
        return _keeping_digits(pd.DataFrame, {name: _unmasked(data[name]) for name in data})
    if not isinstance(data, list | tuple):
        return _from_array(data)
    if data and isinstance(data[0], Mapping):
        return _keeping_digits(pd.DataFrame, data)
    # NumPy would drop the masks of rows in a list.
    rows = [row.tolist() if np.ma.isMaskedArray(row) else row for row in data]
    return _keeping_digits(_from_array, rows)


def _keeping_digits(build: Callable[..., pd.DataFrame], data: Any) -> pd.DataFrame:
    """Beside a float or a missing cell, NumPy and pandas round large whole numbers."""
    frame = build(data)
    is_large = [
        column.dtype.kind == "f" and (column.abs() >= EXACT_INTEGERS).any()
        for _, column in frame.items()
    ]
    if any(is_large):
        exact = build(data, dtype=object)
        for position in np.flatnonzero(is_large).tolist():
            frame.isetitem(position, exact.iloc[:, position])
    return frame


def _unmasked(column: Any) -> Any:
    """A masked vector as a pandas array with missing cells, in which whole numbers stay whole."""
    if not np.ma.isMaskedArray(column):
        return column
    cells = pd.Series(pd.array(column.data) if column.dtype.kind in "iub" else column.data)
    return cells.mask(np.ma.getmaskarray(column)).array


def _from_array(data: Any, dtype: Any = None) -> pd.DataFrame:
    try:
        array = np.asanyarray(data, dtype)
    except ValueError as error:
        raise ValueError("The rows have different lengths. Use NaN for a missing cell.") from error
    if array.dtype.kind == "U":  # One word in a list must not turn its numbers into text.
        array = np.asanyarray(data, dtype=object)
    if array.dtype.names:
        return pd.DataFrame({name: _unmasked(array[name]) for name in array.dtype.names})
    if array.ndim == 0:
        raise TypeError(f"Expected a table or an array of rows, not {type(data).__name__}.")
    if array.ndim > 2:
        raise ValueError(f"Expected rows and columns, but the data have the shape {array.shape}.")
    if np.ma.is_masked(array) and array.dtype.kind != "f":
        return pd.DataFrame(dict(enumerate(map(_unmasked, array.reshape(len(array), -1).T))))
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
    found, known = [], set(names)
    for label in wanted:
        name = as_name(label)
        if name not in known and isinstance(label, int | np.integer):
            name = f"x{label}"
        if name not in known:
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
