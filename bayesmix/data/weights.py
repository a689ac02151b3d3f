"""A row of weight w stands for w equal rows. A survey weight is a power of its likelihood."""

from typing import Any

import numpy as np
import pandas as pd

from bayesmix.data.alignment import aligned
from bayesmix.data.cells import parse
from bayesmix.data.frames import EXACT_INTEGERS, as_frame
from bayesmix.support.arrays import Booleans, Floats, Integers

# What a model and its results hold for each row, beside its cells.
ROW_ROLES = ("row_weights", "survey_weights")


def as_weights(weights: Any, index: pd.Index, name: str = "weights") -> Integers:
    """One checked weight per row. A Series is matched to the rows by its index."""
    column, numbers = _per_row(weights, index, name)
    bad = ~np.isfinite(numbers) | (numbers < 0) | (numbers != np.floor(numbers))
    if bad.any():
        raise ValueError(
            f"{name} count repeated rows, so they must be whole numbers, neither negative nor "
            f"missing, but {_first(bad, index, column)}. Sampling weights go in survey_weights=."
        )
    if not numbers.any():
        raise ValueError("All weights are zero, which leaves no rows to fit.")
    if numbers.sum() >= EXACT_INTEGERS:
        raise ValueError(f"The weights add up to {numbers.sum():.3g} and the limit is 2**53.")
    return numbers.astype(np.int64)


def as_survey_weights(weights: Any, index: pd.Index) -> Floats:
    """Likewise, but any positive numbers."""
    column, numbers = _per_row(weights, index, "survey_weights")
    if (bad := ~(np.isfinite(numbers) & (numbers > 0))).any():
        raise ValueError(
            f"survey_weights must be positive numbers, but {_first(bad, index, column)}. Leave out "
            "the rows that stand for nobody."
        )
    return np.array(numbers, dtype=np.float64)


def kish_powers(survey_weights: Any, repeats: Any = None) -> Any:
    """Scaled to add up to Kish's effective size, (sum w)^2 / sum w^2; of arrays or of tensors.

    The variance of a weighted sum is then that of an unweighted one of the same total weight.
    """
    shares = survey_weights / survey_weights.max()
    repeated = shares if repeats is None else repeats * shares
    return shares * (repeated.sum() / (repeated * shares).sum())


def apportion(shares: Any, total: int) -> Integers:
    """Whole numbers in proportion to the shares, which add up to the total."""
    ends = np.cumsum(shares)
    return np.diff(np.rint(ends / ends[-1] * total), prepend=0).astype(np.int64)


def _per_row(weights: Any, index: pd.Index, name: str) -> tuple[pd.Series, Floats]:
    """As they were written, and as numbers."""
    if np.ndim(weights) != 1:
        raise ValueError(
            f"{name} must be a column name or hold one number per row, but its shape is "
            f"{np.shape(weights)}."
        )
    if isinstance(weights, pd.Series):
        column = aligned(weights, index, name, may_lack=False)
    else:
        column = as_frame(weights).iloc[:, 0]
    if len(column) != len(index):
        raise ValueError(f"{name} has {len(column):,} entries for {len(index):,} rows.")
    return column, parse(name, column)[0]


def _first(bad: Booleans, index: pd.Index, column: pd.Series) -> str:
    return f"row {index[bad].tolist()[0]!r} has {column[bad].tolist()[0]!r}"
