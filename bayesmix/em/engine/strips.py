"""Rows laid out for the row pass."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayesmix.compiled.rows import to_strips
from bayesmix.data.store import Segments
from bayesmix.data.table import Table
from bayesmix.support.arrays import Booleans, Floats


@dataclass(frozen=True, eq=False)
class Strips:
    """Rows less their origin. A row with no observed cell has a weight of zero."""

    values: Floats
    n_rows: int
    weights: Floats | None
    total_weight: float
    has_missing: Booleans  # per column
    segments: Segments | None = None  # if set, they hold the rows instead, each as `Strips`

    def __reduce__(self) -> tuple[Any, ...]:
        # A strip's width depends on the processor, so another process must lay out its own.
        rows = self.values.transpose(0, 2, 1).reshape(-1, len(self.has_missing))[: self.n_rows]
        return lay_out, (np.zeros(rows.shape[1]), rows, self.weights)


def lay_out(origin: Floats, values: Floats, weights: Any = None, first_row: int = 0) -> Strips:
    has_missing = np.zeros(len(origin), dtype=bool)
    if np.isnan(values.min()):
        has_missing[:], weights = np.isnan(values).any(axis=0), observed_weights(values, weights)
    return Strips(
        values=to_strips(values, origin),
        n_rows=len(values),
        weights=None if weights is None else weights.astype(np.float64),
        total_weight=float(len(values) if weights is None else weights.sum()),
        has_missing=has_missing,
    )


def observed_weights(values: Floats, weights: Any) -> Any:
    blank = np.isnan(values[:, 0])
    blank[blank] = np.isnan(values[blank]).all(axis=1)
    return np.where(blank, 0, 1 if weights is None else weights) if blank.any() else weights


def all_rows(table: Table, origin: Floats) -> Strips:
    if table.store.is_local:
        return lay_out(origin, table.values, table.powers)
    segments = table.hold(partial(lay_out, origin), 8 * len(origin))
    none = lay_out(origin, origin[None], np.zeros(1))
    return replace(none, total_weight=sum(segments.ask(getattr, "total_weight")), segments=segments)
