"""The rows that the client sees: a random sample, and each column's extremes and levels.

The extremes let the checks on a table find an infinite cell anywhere, and give the priors the
columns' true ranges. Which rows are chosen does not depend on the partitions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
import pandas as pd

from bayesmix.dask.partitions import Partitions
from bayesmix.data.declarations import ORDINAL, Arguments
from bayesmix.data.frames import named_columns
from bayesmix.data.screening.few_values import MOST_VALUES
from bayesmix.support.arguments import whole_number
from bayesmix.support.arrays import Booleans, Integers
from bayesmix.support.limits import MAX_LEVELS

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 10_000, 100_000, 2_000_000
_MERGED_AT_ONCE = 16
_SETTING = "bayesmix.sample-rows"


@dataclass(frozen=True)
class _Excerpt:
    """Some rows, in order, with their numbers in the whole collection."""

    frame: pd.DataFrame
    numbers: Integers
    is_drawn: Booleans

    def take(self, rows: Any) -> "_Excerpt":
        return _Excerpt(self.frame.iloc[rows], self.numbers[rows], self.is_drawn[rows])


def draw(partitions: Partitions, arguments: Arguments) -> tuple[pd.DataFrame, int]:
    """The rows, with the random ones first, and the number of those."""
    usual = int(np.clip(_MOST_CELLS // max(partitions.n_columns, 1), _FEWEST_ROWS, _MOST_ROWS))
    size = min(whole_number(_SETTING, dask.config.get(_SETTING, usual), 100), partitions.n_rows)
    # The model should not change with the sampler's seed.
    drawn = np.sort(np.random.default_rng(0).choice(partitions.n_rows, size, replace=False))
    shares = np.split(drawn, drawn.searchsorted(partitions.edges[1:-1]))
    excerpts = [
        dask.delayed(_excerpt)(frame, int(start), share, arguments)
        for frame, start, share in zip(partitions.frames, partitions.edges, shares, strict=False)
    ]
    while len(excerpts) > 1:
        excerpts = [
            dask.delayed(_merge)(excerpts[first : first + _MERGED_AT_ONCE], arguments)
            for first in range(0, len(excerpts), _MERGED_AT_ONCE)
        ]
    found = excerpts[0].compute()
    return found.frame.iloc[np.argsort(~found.is_drawn, kind="stable")], size


def _excerpt(frame: pd.DataFrame, start: int, drawn: Any, arguments: Arguments) -> _Excerpt:
    is_drawn = np.zeros(len(frame), dtype=bool)
    is_drawn[drawn - start] = True
    return _thinned(_Excerpt(frame, start + np.arange(len(frame)), is_drawn), arguments)


def _merge(excerpts: Sequence[_Excerpt], arguments: Arguments) -> _Excerpt:
    frame = pd.concat([each.frame for each in excerpts])
    for position, kind in enumerate(excerpts[0].frame.dtypes):
        # Partitions with different categories would otherwise lose the type.
        if isinstance(kind, pd.CategoricalDtype):
            frame.isetitem(position, frame.iloc[:, position].astype("category"))
    numbers = np.concatenate([each.numbers for each in excerpts])
    is_drawn = np.concatenate([each.is_drawn for each in excerpts])
    return _thinned(_Excerpt(frame, numbers, is_drawn), arguments)


def _thinned(excerpt: _Excerpt, arguments: Arguments) -> _Excerpt:
    """Keep the drawn rows, and the first row with each extreme value or level."""
    columns, kept = named_columns(excerpt.frame), excerpt.is_drawn.copy()
    declared = arguments.about(list(columns))
    with_levels = [ORDINAL, *(kind for kind, each in arguments.families.items() if each.has_levels)]
    is_open = arguments.automatic or declared.takes_text
    for name, column in columns.items():
        kind, is_number = declared.kinds.get(name), column.dtype.kind in "iuf"
        if kind in with_levels or (kind is None and is_open and not is_number):
            kept[_first_of_each(column, MAX_LEVELS + 2)] = True
        elif is_number and column.notna().any():
            kept[[column.argmin(), column.argmax()]] = True
            if kind is None and is_open:  # It may turn out to be a scale or a code.
                kept[_first_of_each(column, 2 * MOST_VALUES)] = True
    return excerpt.take(np.flatnonzero(kept))


def _first_of_each(column: pd.Series, most: int) -> Integers:
    """The first row with each value. A measurement shows its `most` values in a few rows."""
    found = np.flatnonzero(~column.iloc[: 4 * most].duplicated())
    return (found if len(found) >= most else np.flatnonzero(~column.duplicated()))[:most]
