"""Which rows those in a pile resemble, in the other columns.

Rows beyond a limit are like those just short of it, only more so. Rows that have none of an amount
may be like those that have much, and only a wild spread would then put them beyond a limit.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from bayesmix.support.arrays import Booleans, Floats

BEYOND, UNCLEAR, ANYWHERE = -1, 0, 1
_FEWEST_ROWS, _NEIGHBOURS, _MOST_COLUMNS = 40, 8, 4
_NEAR = 0.25  # of the rows outside the pile
_LEAST_SHIFT, _LEAST_ERRORS = 0.05, 3  # as a share of those rows, and in standard errors


def where_pile_belongs(distances: Floats, others: Sequence[Floats]) -> int:
    """`distances` are those of a column's cells from the pile, which lies at one of its ends."""
    in_pile, outside = distances == 0, distances > 0
    if not others or in_pile.sum() < _NEIGHBOURS or outside.sum() < _FEWEST_ROWS:
        return UNCLEAR
    ranks = _ranks(distances[outside, None])[:, 0]
    points = _telling(_ranks(np.column_stack(others)), outside, ranks)
    tree, is_near = scipy.spatial.KDTree(points[outside]), ranks <= max(_NEAR, ranks.min())
    piled = ranks[tree.query(points[in_pile], _NEIGHBOURS)[1]].mean(axis=1)
    near = ranks[tree.query(points[outside][is_near], _NEIGHBOURS + 1)[1][:, 1:]].mean(axis=1)
    shift, error = piled.mean() - near.mean(), np.sqrt(sum(x.var() / len(x) for x in (piled, near)))
    if abs(shift) < max(_LEAST_SHIFT, _LEAST_ERRORS * error):
        return UNCLEAR
    return ANYWHERE if shift > 0 else BEYOND


def _ranks(columns: Floats) -> Floats:
    """From 0 to 1, with missing cells in the middle."""
    return pd.DataFrame(columns).rank(pct=True).fillna(0.5).to_numpy()


def _telling(points: Floats, outside: Booleans, ranks: Floats) -> Floats:
    """The columns that differ most between the quarters of the ranks, scaled by how much."""
    quarters = pd.DataFrame(points[outside]).groupby(np.ceil(4 * ranks))
    spreads = quarters.transform("mean").std().to_numpy()
    best = np.argsort(-spreads)[:_MOST_COLUMNS]
    # Among equal points, each row must find itself first, and neighbours of its own.
    jitter = np.random.default_rng(0).normal(0, 1e-6, (len(points), len(best)))
    return points[:, best] * spreads[best] + jitter
