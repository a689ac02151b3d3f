"""The fitted rows that are far from every cluster."""

import numpy as np
import pandas as pd

from bayesmix.data.table import Table
from bayesmix.posterior.draws import NO_GROUP
from bayesmix.posterior.mixtures import FEWEST_ROWS, Mixtures
from bayesmix.support.panels import counted
from bayesmix.support.wording import joined

# The chance that a table of Gaussian groups has any row named.
_LEVEL = 0.01
_DRAWS = 5
# Components count, largest first and however small, until they hold this share of the rows.
_BULK = 0.75


def find_strays(clusters: Mixtures, table: Table) -> pd.Index:
    """The rows whose continuous cells are beyond the reach of every member in most draws."""
    if not (gaussian := clusters.draws.gaussian):
        return table.index[:0]
    components, cluster = clusters.thinned(_DRAWS).ungrouped()
    sizes = np.where(cluster == NO_GROUP, 0, components.sizes)
    parameters, cells = components.recorded(gaussian), table.values[:, gaussian.family.columns.span]
    suspects, times_near = np.arange(len(cells)), np.zeros(len(cells))
    for draw, own in enumerate(sizes):
        # A row is no less a stray for having a component to itself.
        order = np.argsort(-own)
        n_bulk = 1 + np.searchsorted(own[order].cumsum(), _BULK * own.sum())
        used = order[: max(np.count_nonzero(own >= FEWEST_ROWS), n_bulk)]
        members = {role: np.concatenate(x[draw, used]) for role, x in parameters.items()}
        rows = cells if len(suspects) == len(cells) else cells[suspects]
        times_near[suspects] += ~gaussian.is_far(members, rows, _LEVEL / table.total_weight)
        if not len(suspects := np.flatnonzero(times_near < len(sizes) / 2)):
            break
    return table.index[suspects]


def stray_notes(strays: pd.Index) -> list[str]:
    if strays.empty:
        return []
    names = joined(map(repr, strays.tolist()))
    are, have = ("is", "It has") if len(strays) == 1 else ("are", "They have")
    return [
        f"{counted(len(strays), 'stray row')} {are} far from every group: {names}. "
        f"{have} the nearest cluster's label."
    ]
