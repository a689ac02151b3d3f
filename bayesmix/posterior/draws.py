"""Raw draws of any model as plain arrays of one layout, without copying them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bayesmix.families.gaussian.structures import STRUCTURES, Structure

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Draws:
    """Every model as K clusters of L Gaussians, beside category probabilities and rates.

    Arrays start with the axes (chain, draw). A role that the model lacks has an axis of length
    zero, and a role that was fixed is broadcast. A single number for a draw counts through the
    chains in turn.
    """

    structure: Structure
    nested: bool
    sizes: Integers  # (K,)
    log_likelihood: Floats  # ()
    log_weights: Floats  # (K,)
    log_subweights: Floats  # (K, L)
    means: Floats  # (K, L, r)
    precisions: Floats  # (K, L, block)
    probabilities: Floats  # (K, levels)
    rates: Floats  # (K, count columns)
    n_clusters: Integers  # ()

    @property
    def n_chains(self) -> int:
        return self.sizes.shape[0]

    @property
    def n_draws(self) -> int:
        """The length of one chain."""
        return self.sizes.shape[1]

    @property
    def max_clusters(self) -> int:
        return self.sizes.shape[2]


def read_draws(posterior: xr.Dataset, stats: xr.Dataset, constants: xr.Dataset) -> Draws:
    """Gather the roles from the groups that `bm.sample` and `pm.sample` return."""
    sizes = stacked(stats["sizes"].values).astype(np.int64, copy=False)
    leading, n_slots = sizes.shape[:2], sizes.shape[2]

    def role(name: str, absent: tuple[int, ...]) -> Floats:
        if name in posterior:
            return np.asarray(posterior[name].values, dtype=float)
        fixed = constants[name].values.astype(float) if name in constants else np.zeros(absent)
        return np.broadcast_to(fixed, leading + fixed.shape)

    def log_role(name: str, absent: tuple[int, ...]) -> Floats:
        # When `pm.do` fixes the weights, their logarithm goes on being drawn from its prior.
        if name in constants or (name in posterior and f"log_{name}" not in posterior):
            with np.errstate(divide="ignore"):
                return np.log(role(name, absent))
        return role(f"log_{name}", absent)

    nested = "subcomponent" in posterior.dims or "subcomponent" in constants.dims
    log_subweights = log_role("subweights", (n_slots, 1))
    means = role("means", (n_slots, 0))
    if not nested:
        means = means[:, :, :, None]
    structure = _structure(posterior if "precisions" in posterior else constants)
    n_variables = means.shape[-1]
    precisions = role("precisions", (n_slots, 0))
    cells = (1, 1) if structure.shared else log_subweights.shape[2:]
    precisions = precisions.reshape(leading + cells + structure.matrix_shape(n_variables))
    return Draws(
        structure=structure,
        nested=nested,
        sizes=sizes,
        log_likelihood=stats["data_log_likelihood"].values.astype(float),
        log_weights=log_role("weights", (n_slots,)),
        log_subweights=log_subweights,
        means=means,
        precisions=np.broadcast_to(
            structure.to_blocks(precisions, n_variables),
            log_subweights.shape + structure.block_shape(n_variables),
        ),
        probabilities=role("probabilities", (n_slots, 0)),
        rates=role("rates", (n_slots, 0)),
        n_clusters=np.count_nonzero(sizes, axis=2),
    )


def stacked(values: NDArray[Any]) -> NDArray[Any]:
    """A vector statistic as a plain array; `pm.sample` keeps one as an array of arrays."""
    return np.array(values.tolist()) if values.dtype == object else values


def _structure(found: xr.Dataset) -> Structure:
    # Names decide, because shapes are ambiguous with as many components as variables.
    if "precisions" not in found:
        return STRUCTURES["diagonal"]
    dims = found["precisions"].dims
    if "feature_bis" in dims:
        return STRUCTURES["full" if "component" in dims else "tied"]
    return STRUCTURES["diagonal" if "feature" in dims else "spherical"]
