"""The identified draws in ArviZ's container.

They keep every variable of the model, with `cluster` for `component`, so that PyMC can draw new
rows from them. It would take a missing variable from its prior without a word. So where these draws
do not determine the model, one role has a shape that `families.base.pymc` knows to refuse.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from bayesmix.families.manifest import DIMENSION
from bayesmix.posterior.identify.identification import Identification
from bayesmix.posterior.raw import Run
from bayesmix.posterior.summarise.parameters import exported
from bayesmix.support import arviz_api
from bayesmix.support.arrays import Integers

_SAMPLED = ("chain", "draw")


@dataclass(frozen=True)
class _Kept:
    """Where the kept draws and their clusters lie in the raw ones. Arrays start (chain, draw)."""

    chains: Integers
    positions: Integers
    slots: Integers | None = None  # None unless the clusters are identified components
    subcomponents: Integers | None = None  # each cluster's, by falling weight

    def take(self, variable: xr.Variable, axes: Sequence[int]) -> xr.Variable:
        """The kept draws of a raw variable, with these of its own axes relabelled."""
        dims, axes = list(variable.dims), [2 + axis for axis in axes]
        if not axes or self.slots is None:
            return xr.Variable(dims, variable.values[self.chains, self.positions])
        at = (self.chains[..., None], self.positions[..., None], self.slots)
        values = np.moveaxis(np.moveaxis(variable.values, axes[0], 2)[at], 2, axes[0])
        dims[axes[0]] = "cluster"
        for axis in axes[1:]:
            values, dims[axis] = _along(values, self.slots, [axis]), "cluster_bis"
        if self.subcomponents is not None and dims[2:4] == ["cluster", "subcomponent"]:
            values = _along(values, self.subcomponents, [2, 3])
        return xr.Variable(dims, values)


def identified_idata(run: Run, found: Identification) -> Any:
    """The kept draws, in chains of equal length; or all draws of what needs no labels."""
    kept, groups = _kept(run, found), {}
    for name, group in arviz_api.groups(run.idata).items():
        if "cluster" in group.dims:  # A user's own dimension.
            group = group.rename(cluster="model_cluster")
        is_per_draw = tuple(map(group.sizes.get, _SAMPLED)) == run.draws.sizes.shape[:2]
        if name == "posterior":
            groups[name] = _dataset(_posterior(run, found, kept, group), group, run, kept)
        elif name.startswith("warmup"):
            continue
        elif is_per_draw and not name.startswith("prior"):
            groups[name] = _dataset(_other_variables(run, found, kept, group), group, run, kept)
        else:
            # The manifest describes raw draws, so `identify` must not find it here.
            groups[name] = group.drop_dims(DIMENSION, errors="ignore")
    return arviz_api.container(groups)


def _kept(run: Run, found: Identification) -> _Kept:
    draws, clusters = run.draws, found.by_chain
    numbers = clusters.numbers if found.identified else np.arange(draws.n_clusters.size)
    chains, positions = np.divmod(numbers.reshape(len(found.chains), -1), draws.n_draws)
    if not found.identified or found.grouping:
        return _Kept(chains, positions)
    slots = clusters.slots.reshape(*chains.shape, -1)
    log_shares = draws.log_shares[chains[..., None], positions[..., None], slots]
    return _Kept(chains, positions, slots, np.argsort(-log_shares, axis=-1, kind="stable"))


def _posterior(run: Run, found: Identification, kept: _Kept, raw: xr.Dataset) -> dict[Any, Any]:
    manifest, axes = run.manifest, run.manifest.component_axes
    own: dict[Any, Any] = {"n_clusters": (_SAMPLED, run.draws.n_clusters)}
    if found.identified:
        own = {
            name: ((*_SAMPLED, "cluster", *dims), x.reshape(kept.chains.shape + x.shape[1:]))
            for name, (dims, x) in exported(found.by_chain).items()
        }
    replaced = {manifest.names.get(role) for role in own if role in run.posterior} & own.keys()
    variables = own | {
        name: kept.take(variable.variable, axes[name])
        for name, variable in raw.items()
        if name in axes and name not in replaced and (kept.slots is not None or not axes[name])
    }
    if kept.slots is None or not _agrees_with_fixed_roles(run, kept):
        variables |= _refusal(run, kept, raw, summarised=(*own, "weights", "subweights"))
    if left_out := [repr(name) for name in raw if name not in axes]:
        warnings.warn(
            f"fit.idata leaves out {', '.join(left_out)}, which may depend on how the components "
            'are numbered and cannot be relabelled. Give it dims="component" if it has an entry '
            "for each, or compute it from fit.idata. Its raw draws are in fit.raw.",
            stacklevel=5,
        )
    return variables


def _refusal(run: Run, kept: _Kept, raw: xr.Dataset, summarised: Sequence[str]) -> dict[str, Any]:
    """One role, for the largest component alone. ArviZ can plot that, but not an empty array."""
    for role, name in run.manifest.names.items():
        if name in raw and role not in summarised and run.layout.dims(role)[:1] == ("component",):
            largest = run.draws.sizes[kept.chains, kept.positions].argmax(axis=-1)
            values = raw[name].values[kept.chains, kept.positions, largest][:, :, None, None]
            return {name: ((*_SAMPLED, "largest", "largest_bis", *raw[name].dims[3:]), values)}
    warnings.warn(
        "This model's fixed values are in another order than the clusters of fit.idata. For PyMC's "
        "predictive sampling, use fit.raw.",
        stacklevel=6,
    )
    return {}


def _agrees_with_fixed_roles(run: Run, kept: _Kept) -> bool:
    """PyMC takes a fixed role from the model, where it is in the components' order."""
    for role in ("weights", "subweights", *run.layout.parameters):
        if role in run.constants and "component" in (fixed := run.constants[role].variable).dims:
            sizes = dict(zip(_SAMPLED, run.draws.sizes.shape, strict=False)) | dict(fixed.sizes)
            relabelled = kept.take(fixed.set_dims(sizes), [0]).values
            used = fixed.values[: None if role == "weights" else relabelled.shape[2]]
            if len(used) != relabelled.shape[2] or (relabelled != used).any():
                return False
    return True


def _other_variables(
    run: Run, found: Identification, kept: _Kept, group: xr.Dataset
) -> dict[Any, Any]:
    variables = {}
    for name, array in group.items():
        variable = array.variable
        if name == "sizes" and "data_log_likelihood" in group:  # `pm.sample` keeps it as objects.
            variable = xr.Variable((*_SAMPLED, "component"), run.draws.sizes)
        axes = [axis for axis, dim in enumerate(variable.dims[2:]) if dim == "component"]
        if variable.dims[:2] == _SAMPLED and not (axes and kept.slots is None):
            variables[name] = kept.take(variable, axes)
    if found.grouping and "data_log_likelihood" in group:
        sizes = found.by_chain.sizes.reshape(*kept.chains.shape, -1)
        variables["sizes"] = xr.Variable((*_SAMPLED, "cluster"), sizes)
        variables["n_clusters"] = xr.Variable(_SAMPLED, np.count_nonzero(sizes, axis=2))
    return variables


def _dataset(variables: dict[Any, Any], raw: xr.Dataset, run: Run, kept: _Kept) -> xr.Dataset:
    group = xr.Dataset(variables, attrs=raw.attrs)
    labels = {dim: np.arange(n) for dim, n in group.sizes.items()}
    for dim in group.dims:
        if group.sizes[dim] == raw.sizes.get(dim) and dim in raw.coords and dim != "draw":
            labels[dim] = raw[dim].values
        elif dim in run.layout.coords:
            labels[dim] = np.array(run.layout.coords[dim])
    return group.assign_coords(labels | {"chain": raw["chain"].values[kept.chains[:, 0]]})


def _along(values: Any, order: Integers, axes: list[int]) -> Any:
    """Reorder the last of `axes`, where `order` lies over chain, draw and `axes`."""
    others = [axis for axis in range(2, values.ndim) if axis not in axes]
    return np.take_along_axis(values, np.expand_dims(order, others), axes[-1])
