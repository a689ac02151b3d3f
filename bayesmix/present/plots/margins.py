"""The fitted distribution of one variable, from the components' parameters.

Scoring rows whose other cells are missing gives the same, at many times the cost.
"""

from typing import NamedTuple

import numpy as np

from bayesmix.posterior.mixtures import Mixtures, all_components
from bayesmix.posterior.summarise.parameters import describe
from bayesmix.present.plots.variables import Variable
from bayesmix.support.arrays import Floats

_BAND_DRAWS, _PART_DRAWS = 200, 100
_TINY = np.finfo(float).tiny


class Margin(NamedTuple):
    grid: Floats
    parts: Floats  # (cluster, grid), which add up to the density
    band: Floats | None  # (2, grid)


def margin(column: Variable, grid: Floats, probability: float) -> Margin:
    """The density or probability at each point, shared out among the clusters, with its band."""
    clusters = column.fit._clusters
    draws = _weighted(all_components(clusters.draws).for_variances(_BAND_DRAWS), column, grid)
    total = describe(draws.sum(axis=1), probability)
    parts = _weighted(clusters.thinned(_PART_DRAWS), column, grid).mean(axis=0) + _TINY
    band = np.array([total["lower"], total["upper"]]) if len(draws) > 1 else None
    return Margin(grid, parts / parts.sum(axis=0) * total["mean"], band)


def _weighted(mixtures: Mixtures, column: Variable, grid: Floats) -> Floats:
    """Each cluster's weight times its density, as (D, K, grid), among the measured rows."""

    def densities(of: Variable, at: Floats) -> Floats:
        return of.part.densities(mixtures.recorded(of.part), of.column, at)

    each, weights = densities(column, grid), mixtures.weights[..., None]
    if chances := [densities(indicator, np.zeros(1)) for _, indicator in column.own_values]:
        measured = np.prod(chances, axis=0)
        each = each * measured
        weights = weights / (weights * mixtures.average(measured)).sum(axis=1, keepdims=True)
    return weights * mixtures.average(each)
