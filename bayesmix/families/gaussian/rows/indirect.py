"""Scores of rows with ordinal, limited or circular cells, whose values are integrated out.

The cells are taken in turn, exact ones first. After each, the others are again taken as Gaussian,
with the mean and covariance that they then have (Mendell and Elston's approximation). It is exact
up to one such cell in a row. Under Student tails, u is likewise kept a gamma variable.
"""

import math
from typing import Any

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.lanes import (
    LANES,
    bits,
    clip,
    load,
    log,
    splat,
    sqrt,
    store,
    where,
)
from bayesmix.compiled.linalg import cholesky, log_diagonal, solve_lower
from bayesmix.compiled.records import Cube, Matrix
from bayesmix.compiled.rows import Block
from bayesmix.compiled.vectors import dot, fill
from bayesmix.families.gaussian.rows.cell_moments import between, wrapped
from bayesmix.families.gaussian.rows.record import HALF_LOG_2PI, Filter, GaussianDensity

_TINY = 1e-300
_LEAST_SHAPE = 0.5
# The rows of `Filter.totals`.
_LOG, _SHAPE, _RATE = 0, 1, 2


@inline
def _entry(work: Filter, i: int, j: int) -> int:
    """Where a covariance starts."""
    return (max(i, j) * work.stride + min(i, j)) * LANES


@kernel
def _put_complete_first(work: Filter, columns: Matrix) -> int:
    """Of the plain columns, those that no row of this strip lacks. Return how many there are."""
    order, count = work.order, 0
    for place in range(work.n_plain if work.stride else 0):
        x = load(columns, order[place] * LANES)
        if bits(x == x) == 2**LANES - 1:
            order[count], order[place] = order[place], order[count]
            count += 1
    return count


@kernel
def _invert_rest(work: Filter, precision: Matrix, n_given: int) -> float:
    """Set the covariances of the later cells given the first ones; return half their log det."""
    rest, factor, inverse = work.order[n_given:], work.factor, work.inverse
    count = len(rest)
    for a in range(count):
        for b in range(a + 1):
            factor[a, b] = precision[rest[a], rest[b]]
    cholesky(factor, count)
    for a in range(count):
        fill(inverse[a], 0.0, count)
        inverse[a, a] = 1.0
        solve_lower(factor, inverse[a], count)
        for b in range(a + 1):
            covariance = dot(inverse[a], inverse[b], count)
            store(work.covariances, _entry(work, n_given + a, n_given + b), splat(covariance))
    return -log_diagonal(factor, count)


@kernel
def _take_given(density: GaussianDensity, slot: int, columns: Matrix, n_given: int) -> None:
    """The first cells all at once. Every row has them, so the rest's covariance is the same."""
    work, r, precision = density.filter, density.n_columns, density.precisions[slot]
    order, mean, root, offsets = work.order, density.means[slot], density.roots[slot], work.column
    logs = log_diagonal(root, r) + _invert_rest(work, precision, n_given) - n_given * HALF_LOG_2PI
    for j in order[:n_given]:
        store(offsets, j * LANES, load(columns, j * LANES) - mean[j])
    for a in range(n_given, r):
        pull = splat(0.0)
        for j in order[:n_given]:
            pull += load(offsets, j * LANES) * precision[order[a], j]
        store(work.means, a * LANES, pull)
    for a in range(n_given, r):
        shift = splat(0.0)
        for b in range(n_given, r):
            shift -= load(work.covariances, _entry(work, a, b)) * load(work.means, b * LANES)
        store(offsets, order[a] * LANES, shift)
    for a in range(n_given, r):
        store(work.means, a * LANES, load(offsets, order[a] * LANES) + mean[order[a]])
    # With the rest at their expected values, the whole distance is that of the first cells.
    distance = splat(0.0)
    for i in range(r):
        white = splat(0.0)
        for j in range(i + 1):
            white += load(offsets, j * LANES) * root[i, j]
        distance += white * white
    store(work.totals, _LOG * LANES, splat(logs if n_given else 0.0))
    store(work.totals, _SHAPE * LANES, load(work.totals, _SHAPE * LANES) + 0.5 * n_given)
    store(work.totals, _RATE * LANES, load(work.totals, _RATE * LANES) + 0.5 * distance)


@kernel
def _start(density: GaussianDensity, slot: int) -> None:
    work = density.filter
    for place in range(0 if work.stride else density.n_columns):
        j = work.order[place]
        store(work.means, place * LANES, splat(density.means[slot, j]))
        store(work.covariances, place * LANES, splat(1.0 / density.precisions[slot, 0, j]))
    nu = density.degrees[slot] if density.is_student else 0.0
    store(work.totals, _LOG * LANES, splat(0.0))
    store(work.totals, _SHAPE * LANES, splat(0.5 * nu))
    store(work.totals, _RATE * LANES, splat(0.5 * (nu + density.blur_distances[slot])))


@inline
def _variance(work: Filter, place: int) -> Any:
    return clip(load(work.covariances, _entry(work, place, place)), _TINY, math.inf)


@inline
def _add(work: Filter, total: int, is_used: Any, values: Any) -> None:
    store(
        work.totals, total * LANES, load(work.totals, total * LANES) + where(is_used, values, 0.0)
    )


@kernel
def _regress(work: Filter, place: int, first: int) -> None:
    """Pass on to the cells from `first` what `news` holds: of one cell, a slope and a shrinkage."""
    slope, shrinkage = load(work.news, 0), load(work.news, LANES)
    first, last = (first, len(work.order)) if work.stride else (place, place + 1)
    for i in range(first, last):
        store(work.column, i * LANES, load(work.covariances, _entry(work, i, place)))
    for i in range(first, last):
        covariance = load(work.column, i * LANES)
        store(work.means, i * LANES, load(work.means, i * LANES) + covariance * slope)
        factor, start = covariance * shrinkage, i * work.stride * LANES
        for at in range(first * LANES, (i + 1) * LANES, LANES):
            left = load(work.covariances, start + at) - factor * load(work.column, at)
            store(work.covariances, start + at, left)


@kernel
def _take_exact(work: Filter, columns: Matrix, place: int, first: int) -> None:
    x = load(columns, work.order[place] * LANES)
    x = where(x > work.limits[place, 0], where(x < work.limits[place, 1], x, math.nan), math.nan)
    if not bits(x == x):
        return
    variance, offset = _variance(work, place), x - load(work.means, place * LANES)
    inverse = 1.0 / variance
    _add(work, _LOG, x == x, -0.5 * log(variance) - HALF_LOG_2PI)
    _add(work, _SHAPE, x == x, splat(0.5))
    _add(work, _RATE, x == x, 0.5 * offset * offset * inverse)
    store(work.news, 0, where(x == x, offset * inverse, 0.0))
    store(work.news, LANES, where(x == x, inverse, 0.0))
    _regress(work, place, first)


@inline
def _interval(work: Filter, place: int, x: Any) -> tuple[Any, Any]:
    """Of answers, or of the cells of a column with limits; NaN for a missing one."""
    first, last = work.starts[place], work.starts[place + 1]
    if first < last:
        low, high = x - math.inf, x + math.inf
        for k in range(first, last):
            low = where(x > work.edges[k], work.cuts[k], low)
            high = where(x > work.edges[k], high, clip(high, -math.inf, work.cuts[k]))
        return low, where(x == x, high, x)
    half, lower, upper = 0.5 * work.steps[place], work.ends[place, 0], work.ends[place, 1]
    is_low, is_high = x <= work.limits[place, 0], work.limits[place, 1] <= x
    low = where(is_low, -math.inf, where(is_high, upper, x - half))
    return low, where(is_high, math.inf, where(is_low, lower, x + half))


@kernel
def _take_indirect(density: GaussianDensity, columns: Matrix, place: int, first: int) -> None:
    work = density.filter
    x, period = load(columns, work.order[place] * LANES), work.periods[place]
    low, high = _interval(work, place, x)
    is_used = x == x if period else low < high
    if not bits(is_used):
        return
    shape, scale = load(work.totals, _SHAPE * LANES), splat(1.0)
    if density.is_student:
        scale = shape / load(work.totals, _RATE * LANES)
    variance, mean = _variance(work, place), load(work.means, place * LANES)
    root = sqrt(scale / variance)
    if period:
        logs, first_moment, square, scatter = wrapped((x - mean) * root, period * root)
        logs += log(root)
    else:
        logs, first_moment, square, scatter = between((low - mean) * root, (high - mean) * root)
        if work.steps[place]:  # A rounded cell within the limits has a density, as in any column.
            logs -= where(high - low < math.inf, math.log(work.steps[place]), 0.0)
    if density.is_student:
        # The cell's likelihood as u^power exp(-decay u), with the right slope and curvature.
        decay = clip(0.5 * square - 0.25 * scatter, -0.5 * shape, math.inf)
        power = clip(decay + 0.5 * (1.0 - square), _LEAST_SHAPE - shape, 1.0)
        logs += decay - power * log(scale)
        _add(work, _SHAPE, is_used, power)
        _add(work, _RATE, is_used, decay / scale)
    _add(work, _LOG, is_used, logs)
    left = clip(square - first_moment * first_moment, 0.0, math.inf)
    store(work.news, 0, where(is_used, first_moment / (root * variance), 0.0))
    store(work.news, LANES, where(is_used, (1.0 - left) / variance, 0.0))
    _regress(work, place, first)


@kernel
def _filter(density: GaussianDensity, slot: int, columns: Matrix, keeps_all: bool) -> None:
    """With `keeps_all`, cells that have had their turn stay up to date too."""
    work = density.filter
    n_given = 0 if keeps_all else _put_complete_first(work, columns)
    _start(density, slot)
    if work.stride:
        _take_given(density, slot, columns, n_given)
    for place in range(n_given, work.n_exact):
        _take_exact(work, columns, place, 0 if keeps_all else min(place + 1, work.n_plain))
    for place in range(work.n_plain, density.n_columns):
        _take_indirect(density, columns, place, 0 if keeps_all else place + 1)


@inline
def _log_gamma(x: Any) -> Any:
    """Stirling's series, six steps further on."""
    y = x + 6.0
    inverse = 1.0 / y
    series = inverse * (1 / 12 - inverse * inverse * (1 / 360 - inverse * inverse / 1260))
    steps = x * (x + 1.0) * (x + 2.0) * (x + 3.0) * (x + 4.0) * (x + 5.0)
    return (y - 0.5) * log(y) - y + HALF_LOG_2PI + series - log(steps)


@entry
def score(density: GaussianDensity, block: Block, strip: int, first: int, last: int) -> None:
    totals = density.filter.totals
    for position in range(first, last):
        slot = block.mixture.order[position]
        _filter(density, slot, block.rows.values[strip], False)
        logs, rate = load(totals, _LOG * LANES), load(totals, _RATE * LANES)
        if density.is_student:
            shape, half = load(totals, _SHAPE * LANES), 0.5 * density.degrees[slot]
            logs += (
                _log_gamma(shape) - shape * log(rate) + (half * math.log(half) - math.lgamma(half))
            )
        else:
            logs -= rate
        # A component that is singular in floating point has no rows.
        logs = where(logs < math.inf, logs, -math.inf)
        store(block.scores, position * LANES, load(block.scores, position * LANES) + logs)


@entry
def find_moments(density: GaussianDensity, slot: int, strips: Cube, variances: Cube) -> None:
    """Replace each cell by its latent value's mean given the row, and give the variance."""
    work = density.filter
    for strip in range(len(strips)):
        _filter(density, slot, strips[strip], True)
        inflation = splat(1.0)
        if density.is_student:
            inflation = load(work.totals, _RATE * LANES) / load(work.totals, _SHAPE * LANES)
        for place in range(density.n_columns):
            start = work.order[place] * LANES
            store(strips[strip], start, load(work.means, place * LANES))
            store(variances[strip], start, _variance(work, place) * inflation)
