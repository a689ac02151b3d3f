"""The M step and the iteration loop, compiled. The E step is the row pass."""

import math

from bayesmix.compiled.jit import entry, kernel
from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.row_pass import add_batch
from bayesmix.compiled.rows import BATCH_STRIPS
from bayesmix.compiled.vectors import add_scaled, dot, fill, set_scaled
from bayesmix.em.state import COLLAPSED, CONVERGED, RUNNING, STOPPED, State
from bayesmix.families.gaussian.rows.record import HALF_LOG_2PI

ADOPT, FROM_TALLY, FROM_SHARES = range(3)
_SMALLEST_WEIGHT = 1e-100


@kernel
def _update_components(state: State) -> None:
    """Set the means, the spreads, and in `weights` the numbers of rows."""
    family, tally, strength = state.family, state.block.tally, state.prior_strength
    for slot in range(len(tally)):
        size = max(tally[slot, 0], _SMALLEST_WEIGHT)
        shrinkage = strength / (strength + size)
        for j in range(family.n_columns):
            mean = family.anchors[slot, j] + tally[slot, 1 + j] / size
            state.offset[j] = mean - state.prior_centre[j]
            family.means[slot, j] = mean - shrinkage * state.offset[j]
        state.spread(state, slot, shrinkage * size)
        add_scaled(state.covariances[slot], size, state.rounding, state.rounding.size)
        state.weights[slot] = size


@kernel
def _update_covariances(state: State) -> None:
    covariances, sizes, n = state.covariances, state.weights, state.work.size
    # A component's mean has a prior that scales with the covariance, and so counts as a row.
    extra = 1.0 if state.prior_rows > 0.0 else 0.0
    n_pooled = len(sizes) if state.shared else 1
    for first in range(0, len(sizes), n_pooled):
        out, rows = covariances[first], state.prior_rows + sizes[first] + extra
        for slot in range(first + 1, first + n_pooled):
            add_scaled(out, 1.0, covariances[slot], n)
            rows += sizes[slot] + extra
        add_scaled(out, 1.0, state.prior_scale, n)
        if state.isotropic:
            trace = 0.0
            for j in range(n):
                trace += out[0, j]
            fill(out, trace / n, n)
        set_scaled(out, 1.0 / rows, out, n)
        for slot in range(first + 1, first + n_pooled):
            set_scaled(covariances[slot], 1.0, out, n)


@kernel
def _adopt(state: State) -> None:
    """Normalise the weights and make the parameters ready for an E step."""
    family, weights, n = state.family, state.weights, state.work.size
    r, total, log_prior = family.n_columns, 0.0, 0.0
    for weight in weights:
        total += weight
    for slot in range(len(weights)):
        for j in range(r):
            family.anchors[slot, j] = family.means[slot, j]
            state.offset[j] = family.means[slot, j] - state.prior_centre[j]
        distance = state.invert(state, slot)
        precision, log_root = family.precisions[slot], family.log_peaks[slot] + r * HALF_LOG_2PI
        weights[slot] /= total
        rounding_loss = 0.5 * dot(precision, state.rounding, n)
        state.block.mixture.log_weights[slot] = math.log(weights[slot]) - rounding_loss
        if state.prior_rows > 0.0:
            log_prior += log_root - state.prior_strength * distance
            if slot == 0 or not state.shared:
                log_prior += state.prior_rows * log_root
                log_prior -= 0.5 * dot(precision, state.prior_scale, n)
    state.log_prior = log_prior
    fill(state.block.tally, 0.0, state.block.tally.size)


@entry
def update(state: State, source: int) -> None:
    """Take the parameters as they stand, or make an M step from the tally or from kept shares."""
    if source == FROM_SHARES:
        block = state.block
        for strip in range(0, block.last_strip, BATCH_STRIPS):
            add_batch(block, strip, min(BATCH_STRIPS, block.last_strip - strip))
    if source != ADOPT:
        _update_components(state)
        _update_covariances(state)
    _adopt(state)


@entry
def advance(state: State) -> None:
    """After an E step, settle the status or else make an M step."""
    objective = state.block.log_likelihood + state.log_prior
    gain, state.objective = objective - state.objective, objective
    if not math.isfinite(objective):
        state.status = COLLAPSED
    elif state.n_iter > 0 and abs(gain) < state.tolerance:
        state.status = CONVERGED
    elif state.n_iter >= state.max_iter:
        state.status = STOPPED
    else:
        state.update(state, FROM_TALLY)
        state.n_iter += 1


@entry
def iterate(state: State, n_passes: int) -> None:
    for _ in range(n_passes):
        if state.status != RUNNING:
            break
        state.share_rows(state.block, 1)
        state.advance(state)


@entry
def log_certainty(state: State) -> float:
    """The weighted sum of the log of each row's largest responsibility, a strip at a time."""
    block, rows, n_strips = state.block, state.block.rows, state.block.last_strip
    result = 0.0
    for strip in range(n_strips):
        block.first_strip, block.last_strip = strip, strip + 1
        state.share_rows(block, 0)
        for lane in range(min(LANES, rows.n_rows - strip * LANES)):
            largest = 0.0
            for position in range(len(block.shares)):
                largest = max(largest, block.shares[position, lane])
            weight = rows.weights[strip * LANES + lane] if len(rows.weights) else 1.0
            if weight > 0.0:
                result += weight * math.log(largest / weight)
    block.first_strip, block.last_strip = 0, n_strips
    return result
