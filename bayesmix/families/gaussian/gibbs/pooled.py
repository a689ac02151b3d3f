"""Conditionals of pooled covariances, which learn how alike the components are.

    Q_k ~ W(c0, c0 v_k Psi)     v_k ~ Gamma(a, a)     h_j ~ Gamma
    Psi ~ W(g0, g0 H)           H ~ W(g0, g0 diag(1 / h))

with c0 = (r + 1 + 1/w_1) / 2, a = 1/w_2 and g0 = (r + 1 + 1/w_3) / 2, for the *variations* w of
shape, volume and correlation. H is integrated out of the model, and drawn only where it helps.
Psi and its factor lie where `precision_rate` would.
"""

import math

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.linalg import cholesky, gram
from bayesmix.compiled.records import Cube, Matrix, Vector
from bayesmix.compiled.variates import (
    gamma,
    generalised_inverse_gaussian,
    normal,
    uniform,
    wishart_root,
)
from bayesmix.compiled.vectors import add_scaled, dot, set_scaled
from bayesmix.families.gaussian.gibbs import wishart
from bayesmix.families.gaussian.gibbs.prior import GaussianPrior, draw_mean_from_prior

SHAPE, VOLUME, CORRELATION = range(3)
# Keeps an empty component's precision finite when volumes vary a great deal.
_LEAST_VOLUME = 1e-100


class PooledPrior(GaussianPrior):
    volumes: Vector
    variations: Vector
    variation_shape: Vector
    variation_rate: Vector
    pooled_precisions: Vector
    pooled_precision_shape: Vector
    pooled_precision_rate: Vector
    scatters: Cube  # scratch: each filled slot's, about its mean
    draws_volumes: bool
    draws_variations: bool
    draws_pooled_precisions: bool
    covariance_informs: bool  # whether Psi, drawn or observed, is evidence about its parents


@inline
def wishart_shape(prior: PooledPrior, variation: float) -> float:
    return 0.5 * (prior.density.n_columns + 1.0 + 1.0 / variation)


@kernel
def factorise_rate(prior: PooledPrior, scatter: Matrix, weight: float, out: Matrix) -> None:
    """The Cholesky factor of weight Psi + scatter / 2."""
    set_scaled(out, 0.5, scatter, out.size)
    for j in range(len(out)):
        out[j, j] *= 1.0 + wishart.RIDGE
    add_scaled(out, weight, prior.precision_rate[0], out.size)
    cholesky(out, len(out))


@kernel
def log_marginal(prior: PooledPrior, scatter: Matrix, n: float, c0: float, volume: float) -> float:
    """Z(c0, C0) / Z(c0 + n/2, C0 + scatter/2), leaving the latter rate's factor in work[0]."""
    factorise_rate(prior, scatter, c0 * volume, prior.work[0])
    result = wishart.log_normaliser(c0, prior.rate_factors[0])
    result += len(scatter) * c0 * math.log(c0 * volume)
    return result - wishart.log_normaliser(c0 + 0.5 * n, prior.work[0])


@entry
def draw(prior: PooledPrior, slot: int) -> None:
    """A filled slot's mean, as `draw_covariances` does the rest; all of an empty one."""
    if prior.tally[slot, 0] > 0.0:
        if prior.draws_means:
            wishart.draw_mean(prior, slot)
        return
    if prior.draws_means:
        draw_mean_from_prior(prior, slot)
    if prior.draws_volumes:
        a = 1.0 / prior.variations[VOLUME]
        prior.volumes[slot] = max(gamma(prior.stream, a) / a, _LEAST_VOLUME)
    c0, factor = wishart_shape(prior, prior.variations[SHAPE]), prior.work[0]
    set_scaled(factor, math.sqrt(c0 * prior.volumes[slot]), prior.rate_factors[0], factor.size)
    wishart.draw_precision(prior, slot, c0, 0)
    prior.density.prepare(prior.density, slot)


@kernel
def _propose(prior: PooledPrior, which: int) -> tuple[float, float]:
    """A new variation, and the log ratio of its prior, as a density of its logarithm.

    Its posterior is as wide as its prior under one component, and about 1/r as wide under many.
    """
    spread = 2.0 * (prior.density.n_columns + 1.0) ** -uniform(prior.stream)
    old, change = prior.variations[which], spread * normal(prior.stream)
    new = old * math.exp(change)
    return new, prior.variation_shape[which] * change - prior.variation_rate[which] * (new - old)


@inline
def _settle(prior: PooledPrior, which: int, new: float, log_ratio: float) -> None:
    if math.log(uniform(prior.stream)) < log_ratio:
        prior.variations[which] = new


@kernel
def _draw_shape_variation(prior: PooledPrior) -> None:
    """With the precisions integrated out, so they must be drawn next."""
    new, log_ratio = _propose(prior, SHAPE)
    before, after = wishart_shape(prior, prior.variations[SHAPE]), wishart_shape(prior, new)
    for slot in range(prior.n_slots):
        size, scatter, volume = prior.tally[slot, 0], prior.scatters[slot], prior.volumes[slot]
        if size > 0.0:
            log_ratio += log_marginal(prior, scatter, size, after, volume)
            log_ratio -= log_marginal(prior, scatter, size, before, volume)
    _settle(prior, SHAPE, new, log_ratio)


@kernel
def _draw_volume(prior: PooledPrior, slot: int, c0: float) -> None:
    """Given Q, and then given v Q: each alone would crawl, under strong or weak pooling."""
    density, a = prior.density, 1.0 / prior.variations[VOLUME]
    r, precision, root = density.n_columns, density.precisions[slot], density.roots[slot]
    rate = a + c0 * dot(precision, prior.precision_rate[0], r * r)
    volume = gamma(prior.stream, a + r * c0) / rate
    order = a - 0.5 * r * prior.tally[slot, 0]
    distances = wishart.trace_of_product(precision, prior.scatters[slot])
    for j in range(r):  # Q was drawn with the ridge, which is most of a needle's distances.
        distances += wishart.RIDGE * precision[j, j] * prior.scatters[slot, j, j]
    prior.volumes[slot] = generalised_inverse_gaussian(
        prior.stream, order, 2.0 * a, volume * distances
    )
    set_scaled(precision, volume / prior.volumes[slot], precision, r * r)
    set_scaled(root, math.sqrt(volume / prior.volumes[slot]), root, r * r)


@entry
def draw_covariances(prior: PooledPrior) -> None:
    """The variation of shape, and then each filled slot's precision and volume."""
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            wishart.scatter_about_mean(prior, slot, prior.scatters[slot])
    if prior.draws_variations:
        _draw_shape_variation(prior)
    c0 = wishart_shape(prior, prior.variations[SHAPE])
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            factorise_rate(prior, prior.scatters[slot], c0 * prior.volumes[slot], prior.work[0])
            wishart.draw_precision(prior, slot, c0 + 0.5 * prior.tally[slot, 0], 0)
            if prior.draws_volumes:
                _draw_volume(prior, slot, c0)
            prior.density.prepare(prior.density, slot)


@kernel
def _shift_scale(prior: PooledPrior) -> None:
    """Move a factor between Psi and the volumes, whose product alone the rows can see."""
    a, pooled, h = 1.0 / prior.variations[VOLUME], prior.precision_rate[0], prior.pooled_precisions
    shape, rate = (
        len(h) * prior.pooled_precision_shape[0],
        dot(prior.pooled_precision_rate, h, len(h)),
    )
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            shape, rate = shape + a, rate + a * prior.volumes[slot]
    factor = gamma(prior.stream, shape) / rate
    set_scaled(pooled, 1.0 / factor, pooled, pooled.size)
    set_scaled(h, factor, h, len(h))
    set_scaled(prior.volumes, factor, prior.volumes, prior.n_slots)


@kernel
def _factorise_sum(prior: PooledPrior, weight: float, out: Matrix) -> None:
    """The Cholesky factor of weight (Psi + diag(1 / h))."""
    set_scaled(out, weight, prior.precision_rate[0], out.size)
    for j in range(len(out)):
        out[j, j] += weight / prior.pooled_precisions[j]
    cholesky(out, len(out))


@kernel
def _draw_middle(prior: PooledPrior, g0: float) -> None:
    """H ~ W(2 g0, g0 (Psi + diag(1 / h))), into work[0]."""
    _factorise_sum(prior, g0, prior.work[0])
    wishart_root(prior.stream, 2.0 * g0, prior.work[0], prior.work[1])
    gram(prior.work[1], prior.work[0])


@entry
def draw_pooled_covariance(prior: PooledPrior) -> None:
    """Psi ~ W(g0 + K c0, g0 H + c0 sum_k v_k Q_k)"""
    total, root, pooled = prior.work[0], prior.work[1], prior.precision_rate[0]
    c0 = wishart_shape(prior, prior.variations[SHAPE])
    shape = wishart_shape(prior, prior.variations[CORRELATION])
    _draw_middle(prior, shape)
    set_scaled(total, shape, total, total.size)
    for slot in range(prior.n_slots):
        if prior.tally[slot, 0] > 0.0:
            add_scaled(total, c0 * prior.volumes[slot], prior.density.precisions[slot], total.size)
            shape += c0
    cholesky(total, len(total))
    wishart_root(prior.stream, shape, total, root)
    gram(root, pooled)
    if prior.draws_volumes and prior.draws_pooled_precisions:
        _shift_scale(prior)
    set_scaled(prior.rate_factors[0], 1.0, pooled, pooled.size)
    cholesky(prior.rate_factors[0], len(pooled))


@entry
def draw_pooled_precisions(prior: PooledPrior) -> None:
    g0 = wishart_shape(prior, prior.variations[CORRELATION])
    order = prior.pooled_precision_shape[0] - g0
    _draw_middle(prior, g0)
    for j in range(len(prior.pooled_precisions)):
        a, b = 2.0 * prior.pooled_precision_rate[j], 2.0 * g0 * prior.work[0, j, j]
        prior.pooled_precisions[j] = generalised_inverse_gaussian(prior.stream, order, a, b)


@kernel
def _log_pooled_prior(prior: PooledPrior, variation: float) -> float:
    g0 = wishart_shape(prior, variation)
    _factorise_sum(prior, 1.0, prior.work[0])
    result = wishart.log_normaliser(g0, prior.rate_factors[0])
    result -= wishart.log_normaliser(2.0 * g0, prior.work[0])
    for j in range(len(prior.pooled_precisions)):
        result -= g0 * math.log(prior.pooled_precisions[j]) + math.lgamma(g0 - 0.5 * j)
    return result


@inline
def log_volume_prior(volume: float, variation: float) -> float:
    """As a density of its logarithm."""
    a = 1.0 / variation
    return a * (math.log(a * volume) - volume) - math.lgamma(a)


@entry
def draw_other_variations(prior: PooledPrior) -> None:
    """Those of volume and of correlation. One that governs only fixed values has its prior."""
    new, log_ratio = _propose(prior, VOLUME)
    for slot in range(prior.n_slots if prior.draws_volumes else 0):
        if prior.tally[slot, 0] > 0.0:
            log_ratio += log_volume_prior(prior.volumes[slot], new)
            log_ratio -= log_volume_prior(prior.volumes[slot], prior.variations[VOLUME])
    _settle(prior, VOLUME, new, log_ratio)
    new, log_ratio = _propose(prior, CORRELATION)
    if prior.covariance_informs:
        log_ratio += _log_pooled_prior(prior, new)
        log_ratio -= _log_pooled_prior(prior, prior.variations[CORRELATION])
    _settle(prior, CORRELATION, new, log_ratio)
