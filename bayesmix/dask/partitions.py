"""A collection's partitions, with the rows numbered through all of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask.utils import is_arraylike

from bayesmix.data.frames import as_frame
from bayesmix.support.arrays import Integers
from bayesmix.support.limits import require_variables


@dataclass(frozen=True)
class Partitions:
    """Partition i is a delayed pandas frame with the rows from `edges[i]` to `edges[i + 1]`."""

    frames: list[Any]
    edges: Integers
    n_columns: int

    @property
    def n_rows(self) -> int:
        return int(self.edges[-1])

    def covering(self, start: int, stop: int) -> Iterator[tuple[Any, slice]]:
        """The frames that hold a range of rows, each with its part of them."""
        first, last = self.edges.searchsorted([start, stop - 1], "right") - 1
        for index in range(first, last + 1):
            offset = int(self.edges[index])
            yield self.frames[index], slice(max(start - offset, 0), stop - offset)


def count(data: Any) -> Partitions:
    """Empty partitions are left out."""
    n_columns = data.shape[1] if data.ndim == 2 else 1
    require_variables(n_columns)
    # Dask may partition each expression anew, so everything is derived from this one list.
    parts = data.to_delayed()
    parts, lengths = (list(parts.ravel()), data.chunks[0]) if is_array(data) else (parts, [np.nan])
    if np.isnan(lengths).any():
        lengths = dask.compute(*map(dask.delayed(len), parts))
    filled = [(part, length) for part, length in zip(parts, lengths, strict=True) if length]
    if not filled:
        raise ValueError("The data are empty: they have no rows.")
    edges = np.cumsum([0, *(length for _, length in filled)], dtype=np.int64)
    frames = [
        dask.delayed(_checked_frame)(part, int(start), length)
        for (part, length), start in zip(filled, edges, strict=False)
    ]
    return Partitions(frames, edges, n_columns)


def is_array(data: Any) -> bool:
    return is_arraylike(data) and not hasattr(data, "index")


def numbered_frame(part: Any, start: int) -> pd.DataFrame:
    """An array's rows get their numbers as an index, so that messages can name them."""
    frame = as_frame(part)
    return frame.set_axis(pd.RangeIndex(start, start + len(frame))) if is_array(part) else frame


def _checked_frame(part: Any, start: int, length: int) -> pd.DataFrame:
    if len(part) != length:
        raise ValueError(
            f"A partition had {length:,} rows and now has {len(part):,}. The collection must give "
            "the same rows whenever it is computed: persist it, or write it to Parquet first."
        )
    return numbered_frame(part, start)
