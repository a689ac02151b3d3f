"""What follows from each row's probabilities of the clusters."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesmix.data.store import derive
from bayesmix.data.weights import apportion


def most_probable(membership: Any) -> Any:
    return derive(_most_probable, membership)


def uncertainty(membership: Any) -> Any:
    return derive(_uncertainty, membership)


def _most_probable(membership: pd.DataFrame) -> pd.Series:
    return pd.Series(membership.to_numpy().argmax(axis=1), index=membership.index, name="cluster")


def _uncertainty(membership: pd.DataFrame) -> pd.Series:
    return (1 - membership.max(axis=1)).clip(0).rename("uncertainty")


def cluster_sizes(fit: Any) -> NDArray[np.int64]:
    """How many rows have each label, counting row weights.

    Labelling rows that are not in memory takes long, so for them it is the expected number.
    """
    if not fit.table.store.is_local and getattr(fit, "identified", True):
        return apportion(fit.weights.to_numpy(), fit.table.total_weight)
    fit = fit.in_memory
    return np.bincount(fit.labels, fit.table.weights, fit.n_clusters).astype(np.int64)
