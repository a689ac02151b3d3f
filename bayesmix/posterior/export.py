"""The identified draws in ArviZ's container."""

from typing import Any

import numpy as np
import xarray as xr

from bayesmix.data.schema import Schema
from bayesmix.posterior.draws import Floats
from bayesmix.posterior.identify.identification import Identification
from bayesmix.posterior.mixtures import Mixtures
from bayesmix.posterior.moments import cluster_covariances
from bayesmix.posterior.raw import Run
from bayesmix.posterior.summarise.parameters import level_names
from bayesmix.support import arviz_api


def identified_idata(run: Run, found: Identification) -> Any:
    """The kept draws, in chains of equal length; or all draws of what needs no labels."""
    draws, shared = run.draws, run.shared
    everything = np.arange(draws.n_clusters.size)
    numbers = found.clusters.numbers if found.identified else everything
    numbers = numbers.reshape(len(found.chains), -1)
    chains, positions = np.divmod(numbers, draws.n_draws)
    sampled = {"chain": shared["chain"].values[chains[:, 0]], "draw": np.arange(numbers.shape[1])}
    coords = {dim: shared[dim].values for dim in shared.dims} | sampled

    variables: dict[Any, Any] = {}
    if found.identified:
        coords["cluster"] = np.arange(found.clusters.n_clusters)
        for name, (axes, values) in _by_cluster(found.clusters, run.table.schema).items():
            values = values.reshape(numbers.shape + values.shape[1:])
            variables[name] = ([*sampled, "cluster", *axes], values)
            coords |= axes
    else:
        variables["n_clusters"] = (list(sampled), draws.n_clusters)
    for key, variable in shared.data_vars.items():
        variables[key] = (variable.dims, variable.values[chains, positions])
    log_likelihood = (list(sampled), draws.log_likelihood[chains, positions])
    return arviz_api.container(
        {
            "posterior": xr.Dataset(variables, coords, run.posterior.attrs),
            "sample_stats": xr.Dataset({"data_log_likelihood": log_likelihood}, sampled),
            "observed_data": arviz_api.group(run.idata, "observed_data"),
        }
    )


def _by_cluster(clusters: Mixtures, schema: Schema) -> dict[str, tuple[dict[Any, Any], Floats]]:
    """Each variable's own axes with their labels, and its draws."""
    found: dict[str, tuple[dict[Any, Any], Floats]] = {"weights": ({}, clusters.weights)}
    if names := list(schema.continuous):
        second = {"feature_bis": names} if clusters.draws.structure.dense else {}
        found["means"] = ({"feature": names}, clusters.means)
        found["covariances"] = ({"feature": names} | second, cluster_covariances(clusters))
    if schema.categorical:
        found["probabilities"] = ({"level": level_names(schema)}, clusters.probabilities)
    if schema.counts:
        found["rates"] = ({"count_feature": list(schema.counts)}, clusters.rates)
    return found
