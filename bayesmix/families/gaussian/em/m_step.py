"""The Gaussian M step, compiled."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np

from bayesmix.compiled.jit import entry
from bayesmix.compiled.linalg import cholesky, divide_right, gram
from bayesmix.compiled.records import Cube, Matrix, Vector
from bayesmix.compiled.rows import Block
from bayesmix.compiled.vectors import add_scaled, dot, fill, set_scaled
from bayesmix.families.base.em import NEXT_TO_NONE, Estimates, Update
from bayesmix.families.gaussian.em.factors import EQUAL, Factors, find_common_axes, new_factors
from bayesmix.families.gaussian.em.forms import Form
from bayesmix.families.gaussian.rows.dense import centred_scatter
from bayesmix.families.gaussian.rows.record import HALF_LOG_2PI, GaussianDensity
from bayesmix.support.arrays import Floats

# Less of a variable's variance than this, given the others, is rounding error.
_SINGULAR = 1e-13


class GaussianUpdate(Update):
    """Matrices are blocks: see `Structure`.

    The covariances are those of the form that best fit each component's spread and rows, with the
    prior's added: once to each, or once in all if the covariance is shared. All of the prior's
    fields are zero for maximum likelihood. Dense and diagonal blocks differ in two hooks on a slot:

    spread(pull)  write the scatter plus pull times the square of `offset` into `covariances`
    invert()      bring the density up to date with the covariance, and return half the squared
                  Mahalanobis length of `offset`
    """

    density: GaussianDensity
    spread: Callable[[Self, int, float], None]
    invert: Callable[[Self, int], float]
    shared: bool
    factors: Factors

    covariances: Cube
    work: Matrix  # one block
    offset: Vector  # a mean less the centre of the prior
    smallest: Vector  # per variable, the variance at which a component has collapsed
    has_collapsed: bool = False

    prior_centre: Vector
    prior_strength: float = 0.0  # kappa, the rows' worth of belief in the centre
    prior_scale: Matrix
    prior_rows: float = 0.0
    rounding: Matrix  # the covariance of the rounding error

    def estimates(self) -> Estimates:
        means, precisions = self.density.means, self.density.precisions
        return {"means": means, "covariances": self.covariances, "precisions": precisions}

    def log_determinants(self) -> Floats:
        return -2 * (self.density.log_peaks + self.density.n_columns * HALF_LOG_2PI)


def new_update(
    density: GaussianDensity, block: Block, structure: Form, smallest: Floats
) -> GaussianUpdate:
    r, shape = density.n_columns, density.precisions.shape[1:]
    covariances = np.zeros_like(density.precisions)
    return GaussianUpdate(
        block=block,
        maximise=maximise,
        adopt=adopt,
        density=density,
        spread=dense_spread if structure.dense else diagonal_spread,
        invert=dense_invert if structure.dense else diagonal_invert,
        shared=structure.shared,
        factors=new_factors(structure, covariances),
        covariances=covariances,
        work=np.zeros(shape),
        offset=np.zeros(r),
        smallest=smallest,
        prior_centre=np.zeros(r),
        prior_scale=np.zeros(shape),
        rounding=np.zeros(shape),
    )


@entry
def maximise(update: GaussianUpdate, is_start: int) -> None:
    density, tally, strength = update.density, update.block.tally, update.prior_strength
    factors, n = update.factors, update.work.size
    if factors.orientation == EQUAL and len(factors.axes) and not is_start:
        find_common_axes(factors, is_start)
    share = 1.0 / len(tally) if update.shared else 1.0
    # A component's mean has a prior that scales with the covariance, and so counts as a row.
    prior_rows = share * update.prior_rows + 1.0 if update.prior_rows > 0.0 else 0.0
    for slot in range(len(tally)):
        size = max(tally[slot, 0], NEXT_TO_NONE)
        shrinkage = strength / (strength + size)
        for j in range(density.n_columns):
            mean = density.anchors[slot, j] + tally[slot, density.offset + j] / size
            update.offset[j] = mean - update.prior_centre[j]
            density.means[slot, j] = mean - shrinkage * update.offset[j]
        update.spread(update, slot, shrinkage * size)
        add_scaled(update.covariances[slot], size, update.rounding, n)
        add_scaled(update.covariances[slot], share, update.prior_scale, n)
        factors.rows[slot] = size + prior_rows
    factors.constrain(factors, is_start)


@entry
def adopt(update: GaussianUpdate) -> float:
    density, n = update.density, update.work.size
    r, log_prior = density.n_columns, 0.0
    update.has_collapsed = False
    for slot in range(len(density.means)):
        for j in range(r):
            density.anchors[slot, j] = density.means[slot, j]
            update.offset[j] = density.means[slot, j] - update.prior_centre[j]
        distance = update.invert(update, slot)
        precision, log_root = density.precisions[slot], density.log_peaks[slot] + r * HALF_LOG_2PI
        update.block.mixture.log_weights[slot] -= 0.5 * dot(precision, update.rounding, n)
        if update.prior_rows > 0.0:
            log_prior += log_root - update.prior_strength * distance
            if slot == 0 or not update.shared:
                log_prior += update.prior_rows * log_root
                log_prior -= 0.5 * dot(precision, update.prior_scale, n)
    return math.nan if update.has_collapsed else log_prior


@entry
def dense_spread(update: GaussianUpdate, slot: int, pull: float) -> None:
    out, offset = update.covariances[slot], update.offset
    centred_scatter(update.density, update.block.tally, slot, out)
    for i in range(len(offset)):
        add_scaled(out[i], pull * offset[i], offset, i + 1)
        for j in range(i):
            out[j, i] = out[i, j]


@entry
def diagonal_spread(update: GaussianUpdate, slot: int, pull: float) -> None:
    out, offset, tally = update.covariances[slot, 0], update.offset, update.block.tally[slot]
    r, inverse = len(offset), 1.0 / tally[0] if tally[0] > 0.0 else 0.0
    for j in range(r):
        scatter = max(tally[1 + r + j] - tally[1 + j] * inverse * tally[1 + j], 0.0)
        out[j] = scatter + pull * offset[j] * offset[j]


@entry
def dense_invert(update: GaussianUpdate, slot: int) -> float:
    density, factor, covariance = update.density, update.work, update.covariances[slot]
    root, precision, r = density.roots[slot], density.precisions[slot], density.n_columns
    if update.shared and slot > 0:
        set_scaled(root, 1.0, density.roots[0], r * r)
        set_scaled(precision, 1.0, density.precisions[0], r * r)
    else:
        set_scaled(factor, 1.0, covariance, r * r)
        cholesky(factor, r)
        fill(root, 0.0, r * r)
        for i in range(r):
            root[i, i] = 1.0
            smallest = max(update.smallest[i], _SINGULAR * covariance[i, i])
            if update.prior_rows == 0.0 and not factor[i, i] * factor[i, i] > smallest:
                update.has_collapsed = True
        divide_right(root, factor)
        gram(root, precision)
    density.prepare(density, slot)
    distance = 0.0
    for i in range(r):
        z = dot(root[i], update.offset, i + 1)
        distance += z * z
    return 0.5 * distance


@entry
def diagonal_invert(update: GaussianUpdate, slot: int) -> float:
    density, variances, distance = update.density, update.covariances[slot, 0], 0.0
    for j in range(density.n_columns):
        if update.prior_rows == 0.0 and not variances[j] > update.smallest[j]:
            update.has_collapsed = True
        precision = 1.0 / variances[j]
        density.precisions[slot, 0, j], density.roots[slot, 0, j] = precision, math.sqrt(precision)
        distance += update.offset[j] * precision * update.offset[j]
    density.prepare(density, slot)
    return 0.5 * distance
