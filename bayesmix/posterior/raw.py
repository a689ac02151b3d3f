"""Read what `bm.sample` or `pm.sample` returned."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from bayesmix.data.constant_data import unpack
from bayesmix.data.table import Table
from bayesmix.families import families_of
from bayesmix.families.base.spec import Layout
from bayesmix.posterior.draws import Draws, read_draws
from bayesmix.support import arviz_api
from bayesmix.support.arrays import Floats

_STATISTICS = ("sizes", "data_log_likelihood")


@dataclass(frozen=True, eq=False)
class Run:
    """A sampler's result, with a named model's prefix taken off its variables."""

    idata: Any
    posterior: xr.Dataset
    constants: xr.Dataset
    table: Table
    draws: Draws

    @property
    def settings(self) -> dict[str, Any]:
        """The run length and seed that `bm.sample` used; empty after `pm.sample`."""
        return json.loads(self.posterior.attrs.get("settings", "{}"))

    @property
    def label_free(self) -> dict[str, Floats]:
        """The scalar quantities that no relabelling changes, over (chain, draw)."""
        found: dict[str, Any] = {
            "n_clusters": self.draws.n_clusters,
            "log_likelihood": self.draws.log_likelihood,
        }
        for name, variable in self.posterior.data_vars.items():
            if variable.ndim == 2:
                found[str(name)] = variable.values
        return found

    @property
    def shared(self) -> xr.Dataset:
        """The variables that belong to no component, less those that `covariances` replaces."""
        posterior = self.posterior.drop_dims("component", errors="ignore")
        return posterior.drop_vars(["precisions", "precision_rate"], errors="ignore")


def read_run(idata: Any) -> Run:
    """Find the mixture in an ArviZ container, or say what it lacks."""
    if not (isinstance(idata, xr.DataTree) or hasattr(idata, "groups")):
        raise TypeError(
            f"Expected the result of bm.sample or pm.sample, not {type(idata).__name__}."
        )
    present = arviz_api.group_names(idata)
    groups = {}
    for name in ("posterior", "sample_stats", "observed_data", "constant_data"):
        if name not in present:
            raise ValueError(
                f"The draws have no `{name}` group. Pass all that bm.sample or pm.sample returned "
                "for a bayesmix model; for a Fit, that is `fit.raw`."
            )
        groups[name] = arviz_api.group(idata, name)
    stats, observed = groups["sample_stats"], groups["observed_data"]
    mixtures = [str(name) for name in observed.data_vars if str(name).split("::")[-1] == "y"]
    if not mixtures or any(name not in stats for name in _STATISTICS):
        raise ValueError("These draws do not come from a bayesmix model sampled by MixtureGibbs.")
    if not stats["sizes"].size:
        raise ValueError("There are no draws: sampling stopped before the warm-up was over.")
    prefix = min(mixtures, key=len).removesuffix("y")
    posterior, observed, constants = (
        _without(prefix, groups[name]) for name in ("posterior", "observed_data", "constant_data")
    )
    table = unpack(constants, observed["y"])
    needed = {
        "weights": True,
        "means": table.schema.continuous,
        "precisions": table.schema.continuous,
        "probabilities": table.schema.categorical,
        "rates": table.schema.counts,
    }
    known = {str(name).removeprefix("log_") for name in (*posterior, *constants)}
    if lacking := [role for role, wanted in needed.items() if wanted and role not in known]:
        raise ValueError(f"The draws lack {', '.join(lacking)}. Sample without `var_names`.")
    found = posterior if "precisions" in posterior else constants
    dims = found["precisions"].dims if "precisions" in found else ("feature",)
    covariance = "diagonal" if "feature" in dims else "spherical"
    if "feature_bis" in dims:
        covariance = "full" if "component" in dims else "tied"
    members = posterior.sizes.get("subcomponent", constants.sizes.get("subcomponent"))
    families = families_of(table.schema, covariance=covariance)
    layout = Layout(families, len(stats["sizes"].values[0, 0]), members)
    draws = read_draws(layout, posterior, stats, constants)
    if not np.isfinite(draws.log_likelihood).all():
        raise ValueError(
            "Sampling broke down: some draws have no finite likelihood. Look for extreme "
            "hyperparameters, or columns whose scales differ too much for the covariance structure."
        )
    return Run(idata, posterior, constants, table, draws)


def _without(prefix: str, group: xr.Dataset) -> xr.Dataset:
    if not prefix:
        return group
    return group.rename_vars({name: str(name).removeprefix(prefix) for name in group.data_vars})
