"""Whether two fits saw the same data."""

import numpy as np
import pandas as pd

from bayesmix.data.frames import listed
from bayesmix.data.table import Table
from bayesmix.families.tables import to_frame


def difference(first: Table, second: Table) -> str | None:
    """How two tables differ, if they do.

    Columns may come in another order. One table may have set aside a column that the other
    modelled, since both were then given it.
    """
    if len(first.values) != len(second.values):
        return f"they have {len(first.values):,} and {len(second.values):,} rows"
    for given, rest in ((first.schema, second.schema), (second.schema, first.schema)):
        known = {*rest.columns, *rest.set_aside}
        if lacking := [name for name in given.columns if name not in known]:
            return f"only one of them has the column {listed(lacking)}"
    one, other = (
        to_frame(t.values, t.schema, pd.RangeIndex(len(t.values))) for t in (first, second)
    )
    shared = [name for name in first.schema.columns if name in other]
    if not shared:
        return "they model no column in common"
    if not np.array_equal(first.row_weights, second.row_weights):
        return "their row weights differ"
    for name in shared:
        a, b = one[name].to_numpy(), other[name].to_numpy()
        unequal = (a != b) & ((a == a) | (b == b))
        if unequal.any():
            return f"column {name!r} differs, first in the row at position {unequal.argmax()}"
    return None
