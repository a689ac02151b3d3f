"""What follows from each row's probabilities of the clusters, in pandas or lazily in Dask."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesmix.data.remote import is_collection
from bayesmix.data.weights import apportion


def most_probable(membership: Any) -> Any:
    if not hasattr(membership, "columns"):
        return membership.map_blocks(np.argmax, axis=1, drop_axis=1, dtype=np.int64)
    if is_collection(membership):
        return membership.map_partitions(most_probable)
    return pd.Series(membership.to_numpy().argmax(axis=1), index=membership.index, name="cluster")


def uncertainty(membership: Any) -> Any:
    doubt = (1 - membership.max(axis=1)).clip(0)
    return doubt.rename("uncertainty") if hasattr(membership, "columns") else doubt


def cluster_sizes(fit: Any) -> NDArray[np.int64]:
    """How many rows have each label, counting row weights.

    Labelling all the rows of a Dask collection takes long, so there it is the expected number.
    """
    if fit.table.is_sample and getattr(fit, "identified", True):
        return apportion(fit.weights.to_numpy(), fit.table.total_weight)
    fit = fit.in_memory
    return np.bincount(fit.labels, fit.table.weights, fit.n_clusters).astype(np.int64)
