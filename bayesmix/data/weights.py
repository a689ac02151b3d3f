"""Row weights: a row of weight w stands for w equal rows."""

from typing import Any

import numpy as np
import pandas as pd

from bayesmix.data.cells import parse
from bayesmix.data.frames import EXACT_INTEGERS, as_frame
from bayesmix.support.arrays import Integers


def as_weights(weights: Any, index: pd.Index, name: str = "weights") -> Integers:
    """One checked weight per row. A Series is matched to the rows by its index."""
    if np.ndim(weights) != 1:
        raise ValueError(
            "weights must be a column name or hold one number per row, but its shape is "
            f"{np.shape(weights)}."
        )
    if isinstance(weights, pd.Series):
        column = _aligned(weights, index)
    else:
        column = as_frame(weights).iloc[:, 0]
    if len(column) != len(index):
        raise ValueError(f"{name} has {len(column):,} entries for {len(index):,} rows.")
    numbers = parse(name, column)[0]
    bad = ~np.isfinite(numbers) | (numbers < 0) | (numbers != np.floor(numbers))
    if bad.any():
        raise ValueError(
            f"{name} count repeated rows, so they must be whole numbers, neither negative nor "
            f"missing, but row {index[bad].tolist()[0]!r} has {column[bad].tolist()[0]!r}."
        )
    if not numbers.any():
        raise ValueError("All weights are zero, which leaves no rows to fit.")
    if numbers.sum() >= EXACT_INTEGERS:
        raise ValueError(f"The weights add up to {numbers.sum():.3g} and the limit is 2**53.")
    return numbers.astype(np.int64)


def apportion(shares: Any, total: int) -> Integers:
    """Whole numbers in proportion to the shares, which add up to the total."""
    ends = np.cumsum(shares)
    return np.diff(np.rint(ends / ends[-1] * total), prepend=0).astype(np.int64)


def _aligned(weights: pd.Series, index: pd.Index) -> pd.Series:
    if weights.index.equals(index):
        return weights
    if not weights.index.is_unique or not index.isin(weights.index).all():
        raise ValueError(
            "The index of weights does not match the index of the data. To match by position, "
            "pass weights.to_numpy()."
        )
    return weights.reindex(index)
