"""How sharply the rows are classified."""

import math

import numpy as np
import pandas as pd
from scipy.special import entr

from bayesmix.support.arrays import Floats


def relative_entropy(per_row: float, n_clusters: int) -> float:
    """From the memberships' mean entropy: 1 if all are certain, and 0 if all are even."""
    return 1 - per_row / math.log(n_clusters) if n_clusters > 1 else math.nan


def entropy(membership: Floats, weights: Floats) -> float:
    per_row = np.average(entr(membership).sum(axis=1), weights=weights)
    return relative_entropy(float(per_row), membership.shape[1])


def mean_membership(membership: Floats, weights: Floats) -> pd.DataFrame:
    """NaN for a label that no row has."""
    labels, n = membership.argmax(axis=1), membership.shape[1]
    sums = np.column_stack([np.bincount(labels, weights * each, n) for each in membership.T])
    table = pd.DataFrame(sums).rename_axis(index="label", columns="cluster")
    return table.div(table.sum(axis=1), axis=0)
