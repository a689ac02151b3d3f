"""Whether two fits saw the same data."""

import numpy as np

from bayesmix.data.frames import listed
from bayesmix.data.recodings import MissingCodes
from bayesmix.data.table import Table
from bayesmix.families.tables import to_frame


def difference(first: Table, second: Table) -> str | None:
    """How two tables differ, if they do.

    Columns may come in another order. One table may have left out a column that the other
    modelled, since both were then given it.
    """
    if len(first.values) != len(second.values):
        return f"they have {len(first.values):,} and {len(second.values):,} rows"
    for given, rest in ((first.schema, second.schema), (second.schema, first.schema)):
        known = {*rest.inputs, *rest.source_columns}
        if lacking := [name for name in given.inputs if name not in known]:
            return f"only one of them has the column {listed(lacking)}"
    one, other = (dict(to_frame(t).reset_index(drop=True).items()) for t in (first, second))
    for recoding in (*first.schema.recodings, *second.schema.recodings):
        if isinstance(recoding, MissingCodes):  # Perhaps only one of them knew the codes.
            recoding.drop_from(one)
            recoding.drop_from(other)
    shared = [name for name in first.schema.inputs if name in other]
    if not shared:
        return "they model no column in common"
    if not np.array_equal(first.row_weights, second.row_weights):
        return "their row weights differ"
    powers = [1.0 if table.copy_powers is None else table.copy_powers for table in (first, second)]
    if not np.allclose(powers[0], powers[1]):
        return "their survey weights differ"
    for name in shared:
        a, b = (each[name].to_numpy(object, na_value=np.nan) for each in (one, other))
        unequal = (a != b) & ((a == a) | (b == b))
        if unequal.any():
            return f"column {name!r} differs, first in the row at position {unequal.argmax()}"
    return None
