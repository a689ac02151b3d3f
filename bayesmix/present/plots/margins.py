"""The fitted distribution of one or two variables, from the components' parameters.

Scoring rows whose other cells are missing gives the same, at many times the cost.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, xlogy

from bayesmix.posterior.draws import Floats
from bayesmix.posterior.fit import Fit
from bayesmix.posterior.mixtures import Mixtures, all_components
from bayesmix.posterior.moments import affordable, invert
from bayesmix.posterior.summarise.parameters import describe
from bayesmix.present.plots.variables import Variable
from bayesmix.present.results import Clustering

_BAND_DRAWS, _PART_DRAWS = 200, 100
_TINY = np.finfo(float).tiny


class Margin(NamedTuple):
    grid: Floats
    parts: Floats  # (cluster, grid), which add up to the density
    band: Floats | None  # (2, grid)


def margin(fit: Clustering, column: Variable, grid: Floats, probability: float) -> Margin:
    """The density or probability at each point, shared out among the clusters, with its band."""
    if not isinstance(fit, Fit):
        j = column.position
        parts = _normal(grid, fit.means.to_numpy()[:, j], fit.covariances[:, j, j])
        return Margin(grid, fit.weights.to_numpy()[:, None] * parts, None)
    draws = _weighted(affordable(all_components(fit.run.draws), _BAND_DRAWS), column, grid)
    total = describe(draws.sum(axis=1), probability)
    parts = _weighted(fit.identification.clusters.thinned(_PART_DRAWS), column, grid).mean(axis=0)
    parts += _TINY
    band = np.array([total["lower"], total["upper"]])
    return Margin(grid, parts / parts.sum(axis=0) * total["mean"], band)


def member_covariances(mixtures: Mixtures, at: list[int]) -> Floats:
    """Of these continuous variables in each Gaussian, as (D, K, L, len(at), len(at))."""
    precisions = mixtures.member_precisions
    if not mixtures.draws.structure.dense:
        return np.eye(len(at)) / precisions[..., at]
    # An empty component's precision can be singular to rounding.
    precisions = precisions * (1 + 1e-12 * np.eye(precisions.shape[-1]))
    return invert(precisions)[..., at, :][..., at]


def level_probabilities(mixtures: Mixtures, column: Variable) -> Floats:
    """A categorical column's, as (D, K, level)."""
    schema = column.table.schema
    start = sum(schema.n_levels[: column.position - len(schema.continuous)])
    return mixtures.probabilities[..., start : start + len(column.levels)]


def rates(mixtures: Mixtures, column: Variable) -> Floats:
    """A count column's, as (D, K)."""
    return mixtures.rates[..., column.table.schema.counts.index(column.name)]


def _weighted(mixtures: Mixtures, column: Variable, grid: Floats) -> Floats:
    """Each cluster's weight times its density, as (D, K, grid)."""
    if column.is_continuous:
        j = column.position
        variances = member_covariances(mixtures, [j])[..., 0, 0] + column.step**2 / 12
        each = mixtures.over_members(_normal(grid, mixtures.member_means[..., j], variances))
    elif column.levels:
        each = level_probabilities(mixtures, column)
    else:
        rate = rates(mixtures, column)[..., None]
        each = np.exp(xlogy(grid, rate) - rate - gammaln(grid + 1))
    return mixtures.weights[..., None] * each


def _normal(grid: Floats, means: Floats, variances: Floats) -> Floats:
    spreads = np.sqrt(variances)[..., None]
    return np.exp(-0.5 * ((grid - means[..., None]) / spreads) ** 2) / (
        spreads * (2 * np.pi) ** 0.5
    )
