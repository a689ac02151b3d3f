"""The loop of EM, compiled. The E step is the row pass, and the M step is the families' own."""

import math
from collections.abc import Callable
from typing import Self

from bayesmix.compiled.jit import entry
from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.records import Record, Vector
from bayesmix.compiled.row_pass import add_batch
from bayesmix.compiled.rows import BATCH_STRIPS, Block
from bayesmix.compiled.vectors import fill
from bayesmix.families.base.em import NEXT_TO_NONE, Update

RUNNING, CONVERGED, STOPPED, COLLAPSED = range(4)
ADOPT, FROM_TALLY, FROM_SHARES = range(3)


class State(Record):
    """One run of EM in progress."""

    block: Block
    updates: tuple[Update, ...]
    share_rows: Callable[[Block, int], None]
    update: Callable[[Self, int], None]
    advance: Callable[[Self], None]
    weights: Vector

    max_iter: int = 0
    tolerance: float = 0.0  # in the objective
    n_iter: int = 0
    status: int = RUNNING
    log_prior: float = 0.0  # up to a constant
    objective: float = 0.0
    log_certainty: float = 0.0  # over the rows, the sum of the log of the largest responsibility
    entropy: float = 0.0  # and of the responsibilities' entropy


@entry
def update(state: State, source: int) -> None:
    """Take the parameters as they stand, or make an M step from the tally or from kept shares."""
    block, weights, total = state.block, state.weights, 0.0
    if source == FROM_SHARES:
        for strip in range(0, block.last_strip, BATCH_STRIPS):
            add_batch(block, strip, min(BATCH_STRIPS, block.last_strip - strip))
    if source != ADOPT:
        for slot in range(len(weights)):
            weights[slot] = max(block.tally[slot, 0], NEXT_TO_NONE)
        for each in state.updates:
            each.maximise(each, int(source == FROM_SHARES))
    for weight in weights:
        total += weight
    for slot in range(len(weights)):
        weights[slot] /= total
        block.mixture.log_weights[slot] = math.log(weights[slot])
    state.log_prior = 0.0
    for each in state.updates:
        state.log_prior += each.adopt(each)
    if math.isnan(state.log_prior):
        state.status = COLLAPSED
    fill(block.tally, 0.0, block.tally.size)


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
def measure_overlap(state: State) -> None:
    """Set `log_certainty` and `entropy`, a strip at a time."""
    block, rows, n_strips = state.block, state.block.rows, state.block.last_strip
    state.log_certainty = state.entropy = 0.0
    for strip in range(n_strips):
        block.first_strip, block.last_strip = strip, strip + 1
        state.share_rows(block, 0)
        for lane in range(min(LANES, rows.n_rows - strip * LANES)):
            largest, peak = 0.0, -math.inf
            for position in range(len(block.shares)):
                largest = max(largest, block.shares[position, lane])
                peak = max(peak, block.scores[position, lane])
            weight = rows.weights[strip * LANES + lane] if len(rows.weights) else 1.0
            if weight > 0.0:
                state.log_certainty += weight * math.log(largest / weight)
            for position in range(len(block.shares)):
                share = block.shares[position, lane]
                if share > 0.0:
                    state.entropy += share * (peak - block.scores[position, lane])
    state.entropy -= state.log_certainty
    block.first_strip, block.last_strip = 0, n_strips
