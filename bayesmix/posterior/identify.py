"""From raw draws to a `Fit`."""

from typing import Any

from bayesmix.posterior.fit import Fit
from bayesmix.posterior.identification import identify_clusters
from bayesmix.posterior.raw import read_run


def identify(idata: Any, n_clusters: int | None = None, distance: str = "mahalanobis") -> Fit:
    """Count the clusters and undo label switching.

    Parameters
    ----------
    idata : InferenceData or DataTree
        What `bm.sample` or `pm.sample` returned for a bayesmix model.
    n_clusters : int, optional
        The number of clusters to describe. The default is the posterior mode.
    distance : {"mahalanobis", "euclidean"}
        How the draws of the cluster means are grouped. Only the first is free of the columns'
        units.

    Returns
    -------
    Fit
        If the draws cannot be relabelled, its `identified` is False and its labels come from a
        label-free partition.
    """
    run = read_run(idata)
    return Fit(run, identify_clusters(run.draws, run.table, n_clusters, distance))
