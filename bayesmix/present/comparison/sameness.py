"""Whether two fits saw the same data."""

import numpy as np

from bayesmix.data.frames import listed
from bayesmix.data.table import Table
from bayesmix.posterior.identify.label_free import row_weights


def difference(first: Table, second: Table) -> str | None:
    """How two tables differ, if they do.

    Columns may come in another order. One table may have set aside a column that the other
    modelled, since both were then given it.
    """
    if len(first.values) != len(second.values):
        return f"they have {len(first.values):,} and {len(second.values):,} rows"
    for one, other in ((first.schema, second.schema), (second.schema, first.schema)):
        known = {*other.columns, *other.set_aside}
        if lacking := [name for name in one.columns if name not in known]:
            return f"only one of them has the column {listed(lacking)}"
    shared = [name for name in first.schema.columns if name in second.schema.columns]
    if not shared:
        return "they model no column in common"
    if not np.array_equal(row_weights(first), row_weights(second)):
        return "their row weights differ"
    for name in shared:
        a, b = _cells(first, name), _cells(second, name)
        unequal = (a != b) & ((a == a) | (b == b))
        if unequal.any():
            return f"column {name!r} differs, first in the row at position {unequal.argmax()}"
    return None


def _cells(table: Table, name: str) -> np.ndarray:
    values = table.values[:, table.schema.columns.index(name)]
    if name not in table.schema.categorical:
        return values
    levels = np.array([*table.schema.categorical[name], np.nan], dtype=object)
    return levels[np.nan_to_num(values, nan=-1).astype(int)]
