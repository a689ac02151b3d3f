"""Metropolis moves that take a row's latent cells along, which would otherwise hold all in place.

A cell keeps its quantile within its interval, while the Gaussian around it changes.
"""

import math
from typing import Any

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.lanes import (
    LANES,
    bits,
    clip,
    exp,
    load,
    log,
    lowest_bit,
    rint,
    splat,
    sqrt,
    store,
    total,
    where,
)
from bayesmix.compiled.records import Indices, Record, Vector
from bayesmix.compiled.row_pass import add_row, score_strip
from bayesmix.compiled.rows import Block, state_of
from bayesmix.compiled.variates import index_below, normal, uniform, uniforms
from bayesmix.compiled.vectors import set_scaled
from bayesmix.families.gaussian.gibbs.latent.cells import (
    Cells,
    Slots,
    conditional,
    find_slots,
    set_slots,
    tally_change,
    weighted_offsets,
)
from bayesmix.families.gaussian.gibbs.prior import GaussianPrior, prior_variance

BY_WEIGHT = -1
# Quantiles are those of the logistic nearest the standard normal, since they have a closed form.
_SLOPE = 1.702
_MOST_ODDS = 1e40
# A mean is shifted with its cells if at most this share of them is not at one end of the scale.
_FEW_INSIDE = 0.25
_LONG_STEPS = 0.6  # their share, where only the prior holds a mean


@inline
def carry(z: Any, shifted: Any, below: Any, above: Any, stretch: Any) -> tuple[Any, Any]:
    """Move a cell from the standard score z, with its interval's ends `below` and `above` that.

    Under the other Gaussian it now has the score `shifted`, and lengths are `stretch` times as
    long. Returns its score there, and the log of the derivative of that by z: -inf where either is
    too far out.
    """
    odds, low, high = exp(_SLOPE * z), exp(_SLOPE * (z + below)), exp(_SLOPE * (z + above))
    under, over = (odds - low) / (1.0 + low), (high - odds) / (1.0 + high)
    low, high = exp(_SLOPE * (shifted + below * stretch)), exp(_SLOPE * (shifted + above * stretch))
    past_low, past_high = 1.0 / (1.0 + low), 1.0 / (1.0 + high)
    moved = (over * low * past_low + under * high * past_high) / (
        over * past_low + under * past_high
    )
    slope = odds * (1.0 + moved) * (1.0 + moved) * ((high - low) * past_low * past_high)
    slope /= moved * (1.0 + odds) * (under + over)
    extreme = where(where(moved > 0.0, slope, 0.0) > 0.0, odds + 1.0 / odds, math.inf)
    is_safe = extreme + moved + 1.0 / moved < _MOST_ODDS
    return where(is_safe, log(moved) / _SLOPE, shifted), where(is_safe, log(slope), -math.inf)


@inline
def _carry_rows(cells: Cells, strip: int) -> Any:
    """Fit the cells to the offered slots, each given those before it. Returns the log Jacobian."""
    roots, means = cells.density.roots, cells.density.means
    columns, log_jacobian = cells.rows.values[strip], splat(0.0)
    for place in range(len(cells.columns)):
        j, period = cells.columns[place], cells.periods[place]
        low, high = load(cells.lows[strip], place * LANES), load(cells.highs[strip], place * LANES)
        if not (period or bits(low < high)):
            continue
        x = load(columns, j * LANES)
        z, root = weighted_offsets(cells.own, roots, means, cells.saved, j, j + 1)
        shifted, new_root = weighted_offsets(cells.offered, roots, means, columns, j, j + 1)
        if period:  # As many turns from the new mean as from the old.
            turns = rint(z / (root * period)) - rint(shifted / (new_root * period))
            store(columns, j * LANES, x + turns * period)
            continue
        stretch = new_root / root
        score, log_slope = carry(z, shifted, (low - x) * root, (high - x) * root, stretch)
        store(columns, j * LANES, clip(x + (score - shifted) / new_root, low, high))
        log_jacobian += where(low < high, log_slope - log(stretch), 0.0)
    return log_jacobian


@inline
def _scores(block: Block, strip: int, slots: Slots, by_weight: bool) -> Any:
    """Of each row in its slot, under all families. A proposal by weight cancels the weight."""
    mixture, labels, result = block.mixture, load(slots.labels, 0), splat(-math.inf)
    for position in range(mixture.n_active):
        slot = mixture.order[position]
        if bits(labels == slot):
            score_strip(block, strip, position, position + 1)
            logs = load(block.scores, position * LANES) - by_weight * mixture.log_weights[slot]
            result = where(labels == slot, logs, result)
    return result


@inline
def _slots_by_weight(block: Block) -> Any:
    mixture, remaining = block.mixture, uniforms(block.stream)
    slots = splat(mixture.order[0])
    for position in range(1, mixture.n_active):
        remaining -= math.exp(mixture.log_weights[mixture.order[position - 1]])
        if not bits(remaining > 0.0):
            break
        slots = where(remaining > 0.0, mixture.order[position], slots)
    return slots


@entry
def jump(cells: Cells, block: Block, strip: int, slot: int) -> None:
    """Offer each of a strip's rows a slot drawn by weight; or, which is not exact, a given one."""
    columns, saved = cells.rows.values[strip], cells.saved
    labels = load(cells.rows.labels, strip * LANES)
    by_weight = slot == BY_WEIGHT
    offered = _slots_by_weight(block) if by_weight else splat(slot)
    offered = where(labels > -1.0, where(offered == labels, -1.0, offered), -1.0)
    if not bits(offered > -1.0):
        return
    set_slots(cells.offered, offered)
    set_slots(cells.own, where(offered > -1.0, labels, -1.0))
    threshold = log(uniforms(block.stream)) + _scores(block, strip, cells.own, by_weight)
    set_scaled(saved, 1.0, columns, saved.size)
    log_jacobian = _carry_rows(cells, strip)
    movers = bits(threshold < _scores(block, strip, cells.offered, by_weight) + log_jacobian)
    for j in cells.columns:
        proposed = load(columns, j * LANES)
        store(columns, j * LANES, load(saved, j * LANES))
        store(saved, j * LANES, proposed)
    while movers:
        lane = lowest_bit(movers)
        movers &= movers - 1
        row, target = strip * LANES + lane, int(cells.offered.labels[lane])
        add_row(block, row, cells.rows.labels[row], -1.0)
        for j in cells.columns:
            columns[j, lane] = saved[j, lane]
        add_row(block, row, target, 1.0)
        cells.rows.labels[row] = target


class Shift(Record):
    """The means of one column, moved in each slot most of whose cells say only "beyond this"."""

    cells: Cells
    prior: GaussianPrior
    places: Indices  # of the columns that have such cells
    columns_per_sweep: float
    steps: Vector  # per slot
    log_ratios: Vector
    proposed: Vector  # per row


@kernel
def _count_open(cells: Cells, place: int, slot: int) -> float:
    """A slot's cells with no lower end, or those with no upper one if they are more."""
    under = over = splat(0.0)
    for strip in range(len(cells.lows)):
        is_own = where(load(cells.rows.labels, strip * LANES) == slot, 1.0, 0.0)
        under += where(load(cells.lows[strip], place * LANES) == -math.inf, is_own, 0.0)
        over += where(load(cells.highs[strip], place * LANES) == math.inf, is_own, 0.0)
    return max(total(under), total(over))


@kernel
def _propose_steps(shift: Shift, place: int) -> bool:
    """Each is as long as the slot's other cells allow. False if there is none."""
    cells, prior = shift.cells, shift.prior
    j, is_dense, found = cells.columns[place], cells.density.precisions.shape[1] > 1, False
    for slot in range(prior.n_slots):
        size, step = prior.tally[slot, 0], 0.0
        inside = size - _count_open(cells, place, slot) if size > 0.0 else 0.0
        if size > 0.0 and inside <= _FEW_INSIDE * size:
            precision = cells.density.precisions[slot, j if is_dense else 0, j]
            variance = 1.0 / ((0.5 + inside) * precision)
            if inside == 0.0 and uniform(prior.stream) < _LONG_STEPS:
                variance += 2.0 * prior_variance(prior, slot, j)
            step, found = math.sqrt(variance) * normal(prior.stream), True
        offset = cells.density.means[slot, j] - prior.mean_centre[prior.groups[slot], j]
        shift.steps[slot] = step
        shift.log_ratios[slot] = -step * (offset + 0.5 * step) / prior_variance(prior, slot, j)
    return found


@kernel
def _weigh_steps(shift: Shift, place: int, strip: int) -> None:
    """Carry a strip's cells, given their rows' u, and add what that does to each slot's ratio."""
    cells, rows, density = shift.cells, shift.cells.rows, shift.cells.density
    j, labels, step = cells.columns[place], load(rows.labels, strip * LANES), splat(0.0)
    find_slots(cells, strip)
    for slot in cells.own.distinct[: cells.own.count]:
        step = where(labels == slot, shift.steps[slot], step)
    low, high = load(cells.lows[strip], place * LANES), load(cells.highs[strip], place * LANES)
    x, (pull, precision) = load(rows.values[strip], j * LANES), conditional(cells, strip, j)
    scale = (
        load(rows.state[strip], density.state_column * LANES) if density.is_student else splat(1.0)
    )
    root = sqrt(scale * precision)
    z = scale * pull / root
    shifted = z - step * root
    score, log_slope = carry(z, shifted, (low - x) * root, (high - x) * root, splat(1.0))
    score, log_slope = where(low < high, score, shifted), where(low < high, log_slope, 0.0)
    store(shift.proposed, strip * LANES, clip(x + (score - shifted) / root, low, high))
    store(cells.saved, 0, log_slope + 0.5 * (z * z - score * score))
    for lane in range(min(LANES, rows.n_rows - strip * LANES)):
        shift.log_ratios[rows.labels[strip * LANES + lane]] += cells.saved[0, lane]


@kernel
def _take_steps(shift: Shift, j: int) -> None:
    prior, rows, density = shift.prior, shift.cells.rows, shift.cells.density
    anchored = shift.cells.anchored
    for slot in range(prior.n_slots):
        if shift.steps[slot] and math.log(uniform(prior.stream)) < shift.log_ratios[slot]:
            density.means[slot, j] += shift.steps[slot]
            density.prepare(density, slot)
        else:
            shift.steps[slot] = 0.0
    for row in range(rows.n_rows):
        slot, columns, lane = rows.labels[row], rows.values[row // LANES], row % LANES
        if not shift.steps[slot]:
            continue
        for m in range(density.n_columns):
            anchored[m] = columns[m, lane] - density.anchors[slot, m]
        weight = state_of(rows, row, density.state_column) if density.is_student else 1.0
        out, change = prior.tally[slot, density.offset :], shift.proposed[row] - columns[j, lane]
        tally_change(density, out, anchored, j, change, weight)
        columns[j, lane] = shift.proposed[row]


@entry
def shift_means(shift: Shift) -> None:
    """Given its cells, a mean moves by 1 / sqrt(rows) a sweep, however little they say of it."""
    count = len(shift.places)
    first = index_below(shift.prior.stream, count)
    n_tried = min(int(shift.columns_per_sweep + uniform(shift.prior.stream)), count)
    for number in range(first, first + n_tried):
        place = shift.places[number % count]
        if _propose_steps(shift, place):
            for strip in range(len(shift.cells.lows)):
                _weigh_steps(shift, place, strip)
            _take_steps(shift, shift.cells.columns[place])
