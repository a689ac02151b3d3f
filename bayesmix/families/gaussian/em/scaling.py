"""Scale the default prior to the data, and to the spread within its clusters.

Fraley and Raftery's prior looks at the whole table's covariance alone, so one distant or wide
cluster widens it until it blurs the others. Here it is capped by a *narrowness*: the covariance
within clusters, in units of each variable's variance. A matrix if dense, and otherwise a vector.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from bayesmix.families.gaussian.em.conjugate import Prior
from bayesmix.families.gaussian.em.m_step import GaussianUpdate
from bayesmix.families.gaussian.structures import Structure
from bayesmix.support.arrays import Floats

# These were chosen on the tuning data sets of benchmarks/criteria.py.
MEAN_STRENGTH = 0.25
SCALE_FACTOR = 3.0
# In rows' worth, the most that the scale and a typical mean may add to a cluster's scatter.
SCALE_ROWS = 4.0
MEAN_ROWS = 2.0

# Beyond both of these the mean's prior weakens, or else a simple structure would pay for an extra
# component just by mending its own misfit, which grows with the rows and the variables.
_FEW_VARIABLES = 8
_FEW_ROWS = 200
_NARROWNESS_WITH_SPIKE = 0.025
_TIED_VALUES = 1e-14
_ROWS_PER_CELL = 3
# A component with fewer rows can be tight by chance.
_FEWEST_ROWS = 20
_FEWEST_ROWS_PER_VARIABLE = 4


@dataclass(frozen=True, eq=False)
class Whole:
    """The continuous columns of the whole table, without gross outliers."""

    n_rows: int
    mean: Floats
    variance: Floats
    covariance: Floats  # empty unless a dense structure is to be fitted
    rounding: Floats  # per variable, the variance of the rounding error
    has_spike: bool


def from_cells(whole: Whole, structure: Structure, residuals: Floats, n_cells: int) -> Prior:
    """The default prior for a search, from the scores' residuals in k-means cells."""
    r, n_free, rounding = len(whole.mean), len(residuals) - n_cells, whole.rounding / whole.variance
    narrowness = np.ones(r)
    if n_cells > 1 and len(residuals) >= _ROWS_PER_CELL * n_cells:
        narrowness = np.square(residuals).sum(axis=0) / n_free + rounding
    if structure.dense and n_free > 2 * r:
        # Few rows bias the smallest eigenvalues down to the Marchenko-Pastur edge.
        edge = (1 - math.sqrt(r / n_free)) ** 2
        narrowness = (residuals.T @ residuals / n_free + np.diag(rounding)) / edge
    return _default(whole, structure, n_cells, narrowness)


def from_components(
    whole: Whole, structure: Structure, update: GaussianUpdate, weights: Floats
) -> Prior | None:
    """From the harmonic mean of the covariances that have rows enough: tight ones count most."""
    order, variance = len(whole.mean) if structure.dense else 1, whole.variance
    sizes = update.block.rows.n_rows * (np.ones_like(weights) if structure.shared else weights)
    shares = weights * (sizes >= max(_FEWEST_ROWS, _FEWEST_ROWS_PER_VARIABLE * order))
    if not shares.any():
        return None
    unbiased = (sizes - order) / (sizes + update.prior_rows + 1)
    precision = np.einsum("k,kij->ij", shares * unbiased / shares.sum(), update.density.precisions)
    if not structure.dense:
        return _default(whole, structure, len(weights), 1 / (precision[0] * variance))
    spread = np.sqrt(variance)
    values, axes = np.linalg.eigh(precision * np.outer(spread, spread))
    narrowness = (axes / np.maximum(values, _TIED_VALUES * values[-1])) @ axes.T
    return _default(whole, structure, len(weights), narrowness)


def _default(whole: Whole, structure: Structure, n_components: int, narrowness: Floats) -> Prior:
    r, rotated, spread = len(whole.mean), narrowness.ndim == 2, np.sqrt(whole.variance)
    share = SCALE_FACTOR / n_components ** (2 / r)
    if rotated:
        correlation = whole.covariance / np.outer(spread, spread)
        narrowness, axes = eigh(narrowness, correlation, check_finite=False)
    if whole.has_spike:
        # A spike is as tall as the prior lets it be, so that prior must not change with K.
        share, narrowness = SCALE_FACTOR, np.full(r, _NARROWNESS_WITH_SPIKE)
    narrowness = np.where(narrowness > _TIED_VALUES, narrowness, 1.0)
    shares = np.minimum(share, SCALE_ROWS * narrowness)
    if rotated:
        loadings = spread[:, None] * (correlation @ axes) * np.sqrt(shares)
        scale = loadings @ loadings.T
    else:
        scale = np.diag(shares * whole.variance) if structure.dense else shares * whole.variance
    strength = min(MEAN_STRENGTH, MEAN_ROWS * r / float((1 / narrowness).sum()))
    strength *= min(1, max(_FEW_VARIABLES / r, _FEW_ROWS / whole.n_rows))
    return Prior(
        mean=whole.mean,
        mean_strength=strength,
        degrees_of_freedom=(r if structure.dense else 1) + 2.0,
        scale=float(scale.mean()) if structure.isotropic else scale,
    )
