"""Scale the default prior to the data, and to the spread within its clusters.

Fraley and Raftery's prior looks at the whole table's covariance alone, so one distant or wide
cluster widens it until it blurs the others. Here it is capped by a *narrowness*: the covariance
within clusters, in units of each variable's variance. A matrix if dense, and otherwise a vector.
"""

import math

import numpy as np
from scipy.linalg import eigh

from bayesmix.em.engine import Engine, Parameters
from bayesmix.em.prior import Prior
from bayesmix.em.rows import Floats, Prepared
from bayesmix.families.gaussian.structures import Structure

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
_ROUNDS = 12
_STEPS = 2
_SETTLED = 0.1


def from_cells(rows: Prepared, structure: Structure, cells: Floats) -> Prior:
    """The default prior for a search, from a k-means partition of the sample as (cell, row)."""
    residuals, r = rows.sample.residuals(cells), rows.n_variables
    n_free, rounding = len(residuals) - len(cells), rows.rounding / rows.variance
    narrowness = np.ones(r)
    if len(cells) > 1 and len(residuals) >= _ROWS_PER_CELL * len(cells):
        narrowness = np.square(residuals).sum(axis=0) / n_free + rounding
    if structure.dense and n_free > 2 * r:
        # Few rows bias the smallest eigenvalues down to the Marchenko-Pastur edge.
        edge = (1 - math.sqrt(r / n_free)) ** 2
        narrowness = (residuals.T @ residuals / n_free + np.diag(rounding)) / edge
    return _default(rows, structure, len(cells), narrowness)


def from_fit(engine: Engine, parameters: Parameters, given: Prior) -> Prior:
    """The prior for a final run, from the components themselves. `engine` holds the sample.

    It then hardly changes when a component is added, so that it does not steer the choice.
    """
    rows, structure, n_components = engine.rows, engine.structure, engine.n_components
    prior, before = engine.prior or given, np.array(math.inf)
    engine.load(parameters)
    for _ in range(_ROUNDS):
        if (narrowness := _harmonic_mean(engine)) is None:
            break
        prior = given.with_defaults(_default(rows, structure, n_components, narrowness))
        size = np.log(np.diag(prior.scale) if structure.dense else prior.scale)
        if np.abs(size - before).max() < _SETTLED:
            break
        before, parameters = size, engine.parameters()
        engine.set_prior(prior)
        engine.load(parameters)
        if not engine.converge(_STEPS, 0.0):
            break
    return prior


def _harmonic_mean(engine: Engine) -> Floats | None:
    """Of the covariances of the components that have rows enough: tight ones count the most."""
    state, structure, variance = engine.state, engine.structure, engine.rows.variance
    order, shares = len(variance) if structure.dense else 1, state.weights
    sizes = engine.strips.n_rows * (np.ones_like(shares) if structure.shared else shares)
    shares = shares * (sizes >= max(_FEWEST_ROWS, _FEWEST_ROWS_PER_VARIABLE * order))
    if not shares.any():
        return None
    unbiased = (sizes - order) / (sizes + state.prior_rows + 1)
    precision = np.einsum("k,kij->ij", shares * unbiased / shares.sum(), state.family.precisions)
    if not structure.dense:
        return 1 / (precision[0] * variance)
    spread = np.sqrt(variance)
    values, axes = np.linalg.eigh(precision * np.outer(spread, spread))
    return (axes / np.maximum(values, _TIED_VALUES * values[-1])) @ axes.T


def _default(rows: Prepared, structure: Structure, n_components: int, narrowness: Floats) -> Prior:
    r, rotated, spread = rows.n_variables, narrowness.ndim == 2, np.sqrt(rows.variance)
    share = SCALE_FACTOR / n_components ** (2 / r)
    if rotated:
        correlation = rows.covariance / np.outer(spread, spread)
        narrowness, axes = eigh(narrowness, correlation, check_finite=False)
    if rows.has_spike.any():
        # A spike is as tall as the prior lets it be, so that prior must not change with K.
        share, narrowness = SCALE_FACTOR, np.full(r, _NARROWNESS_WITH_SPIKE)
    narrowness = np.where(narrowness > _TIED_VALUES, narrowness, 1.0)
    shares = np.minimum(share, SCALE_ROWS * narrowness)
    if rotated:
        loadings = spread[:, None] * (correlation @ axes) * np.sqrt(shares)
        scale = loadings @ loadings.T
    else:
        scale = np.diag(shares * rows.variance) if structure.dense else shares * rows.variance
    strength = min(MEAN_STRENGTH, MEAN_ROWS * r / float((1 / narrowness).sum()))
    strength *= min(1, max(_FEW_VARIABLES / r, _FEW_ROWS / rows.strips.total_weight))
    return Prior(
        mean=rows.origin,
        mean_strength=strength,
        degrees_of_freedom=(r if structure.dense else 1) + 2.0,
        scale=float(scale.mean()) if structure.isotropic else scale,
    )
