"""The identified draws in ArviZ's container."""

from typing import Any

import numpy as np
import xarray as xr

from bayesmix.posterior.identify.identification import Identification
from bayesmix.posterior.raw import Run
from bayesmix.posterior.summarise.parameters import exported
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
        for name, (dims, values) in exported(found.clusters).items():
            values = values.reshape(numbers.shape + values.shape[1:])
            variables[name] = ([*sampled, "cluster", *dims], values)
            coords |= {dim: np.array(draws.layout.coords[dim]) for dim in dims}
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
