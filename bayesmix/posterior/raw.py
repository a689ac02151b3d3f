"""Read what `bm.sample` or `pm.sample` returned."""

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from bayesmix.data.constant_data import unpack
from bayesmix.data.table import Table
from bayesmix.data.weights import ROW_ROLES
from bayesmix.families.base.spec import Layout
from bayesmix.families.manifest import DIMENSION, Manifest
from bayesmix.families.tables import check_values, without_label_column
from bayesmix.posterior.blanks import Blanks
from bayesmix.posterior.draws import Draws, read_draws
from bayesmix.support import arviz_api
from bayesmix.support.arrays import Floats

_GROUPS = ("posterior", "sample_stats", "observed_data", "constant_data")
_PASS_ALL = (
    "Pass all that bm.sample or pm.sample returned for a bayesmix model; for a Fit, that is "
    "`fit.raw`."
)


@dataclass(frozen=True, eq=False)
class Run:
    """A sampler's result. `posterior` and `constants` hold its roles alone, by role."""

    idata: Any
    manifest: Manifest
    posterior: xr.Dataset
    constants: xr.Dataset
    table: Table
    draws: Draws
    # With known labels, the draws as they were with that family. The table and `draws` lack it.
    with_classes: Draws | None = None

    @property
    def layout(self) -> Layout:
        return self.manifest.layout

    @property
    def settings(self) -> dict[str, Any]:
        """The run length and seed that `bm.sample` used; empty after `pm.sample`."""
        return json.loads(self.posterior.attrs.get("settings", "{}"))

    @property
    def grouping(self) -> dict[str, int | None] | None:
        """`n_clusters` and `max_clusters` for groups, if `bm.fit` wants the components joined."""
        return json.loads(self.posterior.attrs.get("grouping", "null"))

    @property
    def joins(self) -> bool:
        """Whether to join components by default. Sparse subweights leave a wide group in parts."""
        subconcentration = self.constants.get("subconcentration", np.inf)
        return self.grouping is not None or bool(subconcentration < 1)

    @property
    def fixed_count(self) -> int | None:
        """`n_clusters`, if `bm.fit` declared a model whose components all fill to reach it."""
        return self.posterior.attrs.get("fixed_count")

    @property
    def decisions(self) -> list[dict[str, str]]:
        """What was chosen automatically: `what`, for which `column`, `why`, and its `override`."""
        chosen, settings = json.loads(self.posterior.attrs.get("decisions", "[]")), self.settings
        is_longer = settings.get("rounds", 1) > 1
        why = "a shorter run had not converged" if is_longer else "it suits the size of the table"
        return chosen + [
            {"what": f"{name}={settings[name]}", "column": "", "why": why, "override": name}
            for name in settings.get("automatic", ())
        ]

    @property
    def label_free(self) -> dict[str, Floats]:
        """The scalar quantities that no relabelling changes, over (chain, draw)."""
        found: dict[str, Any] = {
            "n_clusters": self.draws.n_clusters,
            "log_likelihood": self.draws.log_likelihood,
        }
        for name, variable in arviz_api.group(self.idata, "posterior").items():
            if variable.ndim == 2 and name in self.manifest.component_axes:
                found.setdefault(str(name), variable.values)
        return found


def read_run(idata: Any) -> Run:
    """Find the mixture in an ArviZ container, or say what it lacks."""
    if not (isinstance(idata, xr.DataTree) or hasattr(idata, "groups")):
        raise TypeError(
            f"Expected the result of bm.sample or pm.sample, not {type(idata).__name__}."
        )
    if absent := [name for name in _GROUPS if name not in arviz_api.group_names(idata)]:
        raise ValueError(f"The draws have no `{absent[0]}` group. {_PASS_ALL}")
    drawn, stats, observed, fixed = (arviz_api.group(idata, name) for name in _GROUPS)
    if DIMENSION not in fixed.coords:
        raise ValueError(f"These are not the raw draws of a bayesmix model. {_PASS_ALL}")
    manifest = Manifest.from_json(fixed[DIMENSION].item())
    if not manifest.names or not {"sizes", "data_log_likelihood"} <= stats.keys():
        raise ValueError("These draws do not come from a bayesmix model sampled by MixtureGibbs.")
    if not stats["sizes"].size:
        raise ValueError("There are no draws: sampling stopped before the warm-up was over.")

    posterior = _by_role(manifest, drawn, ("chain", "draw"))
    constants = _by_role(manifest, fixed).assign(_by_role(manifest, observed).data_vars)
    constants.encoding = fixed.encoding
    known = {str(role).removeprefix("log_") for role in (*posterior, *constants)}
    needed = ("weights", "subweights", *manifest.layout.parameters)
    if lacking := [role for role in needed if role in manifest.layout.roles and role not in known]:
        raise ValueError(f"The draws lack {', '.join(lacking)}. Sample without `var_names`.")
    table = unpack(constants, observed[manifest.names["y"]])
    check_values(table.values, table.schema)
    manifest = replace(manifest, layout=manifest.layout.bound(constants))
    draws = read_draws(manifest.layout, posterior, stats, constants).described_by(table.schema)
    if not np.isfinite(draws.log_likelihood).all():
        raise ValueError(
            "Sampling broke down: some draws have no finite likelihood. Look for extreme "
            "hyperparameters, or columns whose scales differ too much for the covariance structure."
        )
    draws = replace(draws, cores=posterior.attrs.get("cores"))
    table, with_classes = without_label_column(table), None
    if table.known:
        draws, with_classes = draws.of_first(-1), draws
    draws = replace(draws, blanks=Blanks(draws, table))
    return Run(idata, manifest, posterior, constants, table, draws, with_classes)


def _by_role(manifest: Manifest, group: xr.Dataset, leading: tuple[str, ...] = ()) -> xr.Dataset:
    """The group's roles, whatever their variables and those variables' dimensions are called."""
    layout, roles = manifest.layout, {}
    for role, name in manifest.names.items():
        if name in group.data_vars and role in layout.roles:
            # PyMC gives an observed scalar an axis.
            shape = group[name].shape[: len(leading)] + layout.shape(role)
            roles[role] = (leading + layout.dims(role), group[name].values.reshape(shape))
        elif name in group.data_vars and role in ROW_ROLES:
            roles[role] = (("row",), group[name].values)
    return xr.Dataset(roles, group.coords, group.attrs)
