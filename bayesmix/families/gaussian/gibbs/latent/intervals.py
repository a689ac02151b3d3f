"""The draw of rounded, ordinal, limited and circular cells, each within its interval."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter1d

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.lanes import (
    LANES,
    bits,
    clip,
    exp,
    load,
    log,
    rint,
    splat,
    sqrt,
    store,
    where,
)
from bayesmix.compiled.records import NO_HOOK, Matrix, Vector, aligned_zeros
from bayesmix.compiled.rows import Block, Rows, to_strips, weight_of
from bayesmix.compiled.sweep import Step, step
from bayesmix.compiled.variates import uniform, uniforms
from bayesmix.compiled.vectors import set_scaled
from bayesmix.data.recording import Recording
from bayesmix.families.base.gibbs import RowDraw, RowState
from bayesmix.families.gaussian.gibbs.latent import moves
from bayesmix.families.gaussian.gibbs.latent.cells import (
    Cells,
    conditional,
    find_slots,
    new_slots,
    tally_change,
)
from bayesmix.families.gaussian.gibbs.prior import GaussianPrior
from bayesmix.families.gaussian.rows import student
from bayesmix.families.gaussian.rows.record import GaussianDensity

_PLACING_ROUNDS = 3
_CELLS_TO_SHIFT, _FEWEST_SHIFTS, _MOST_SHIFTS = 8000, 0.25, 8  # a sweep, and in columns
_ARCS = 72


class IntervalDraw(RowDraw):
    cells: Cells
    jump: Callable[[Cells, Block, int, int], None]


class IntervalCells(RowState):
    """The intervals of some columns' cells, laid out as in `Cells`. A missing one has the line."""

    def __init__(
        self, recordings: Mapping[int, Recording], values: Matrix, origin: Vector, spread: Vector
    ) -> None:
        self.columns = np.array(list(recordings), dtype=np.int64)
        self.periods = np.array([recording.period for recording in recordings.values()])
        self.spread = spread[self.columns]
        lows, highs = np.empty((2, len(values), len(recordings)))
        for place, (j, recording) in enumerate(recordings.items()):
            numbers = values[:, j]
            if recording.period:
                numbers = _unrolled(numbers, recording.period, origin[j])
            lows[:, place], highs[:, place] = recording.intervals(numbers)
        is_open = (np.isinf(lows) | np.isinf(highs)).any(axis=0)
        lows[np.isnan(lows)], highs[np.isnan(highs)] = -np.inf, np.inf
        self.lows, self.highs = (to_strips(ends, origin[self.columns]) for ends in (lows, highs))
        self.nbytes = 2 * self.lows.nbytes
        self.open_places = np.flatnonzero(is_open)
        # A jump costs about three draws of the row, so a large table takes them in turns.
        self.jump_rate = min(0.03 + 200 / len(values), 0.25)
        # A rounded cell is as good as observed.
        self.has_missing = not all(recording.is_plain for recording in recordings.values())

    def start(self, rows: Rows, density: GaussianDensity, rng: np.random.Generator) -> None:
        for place, j in enumerate(self.columns):
            lows, highs = self.lows[:, place], self.highs[:, place]
            noise = rng.random(lows.shape)
            depths = -0.5 * self.spread[place] * np.log1p(-noise)
            with np.errstate(invalid="ignore"):
                drawn = np.where(np.isinf(highs), lows + depths, lows + noise * (highs - lows))
            drawn = np.where(np.isinf(lows), highs - depths, drawn)
            np.copyto(rows.values[:, j], drawn, where=np.isfinite(drawn))

    def new_step(self, density: GaussianDensity, block: Block) -> Step:
        draw = IntervalDraw(
            block=block,
            jump_rate=self.jump_rate * self.has_missing,
            cells=self._cells(density, block.rows),
            jump=moves.jump if self.has_missing else NO_HOOK,
        )
        return step(draw_intervals, draw)

    def joint_steps(self, prior: GaussianPrior, rows: Rows) -> list[Step]:
        if not (len(self.open_places) and prior.draws_means) or len(rows.weights):
            return []
        shift = moves.Shift(
            cells=self._cells(prior.density, rows),
            prior=prior,
            places=self.open_places,
            columns_per_sweep=np.clip(_CELLS_TO_SHIFT / rows.n_rows, _FEWEST_SHIFTS, _MOST_SHIFTS),
            steps=np.zeros(prior.n_slots),
            log_ratios=np.zeros(prior.n_slots),
            proposed=np.zeros(len(rows.labels)),
        )
        return [step(moves.shift_means, shift)]

    def _cells(self, density: GaussianDensity, rows: Rows) -> Cells:
        return Cells(
            density=density,
            rows=rows,
            columns=self.columns,
            periods=self.periods,
            lows=self.lows,
            highs=self.highs,
            own=new_slots(),
            offered=new_slots(),
            saved=aligned_zeros(density.n_columns, LANES),
            anchored=np.zeros(density.n_columns),
        )


def _unrolled(angles: Vector, period: float, origin: float) -> Vector:
    """Within one turn around the origin, cut where the rows are fewest so as to part no group."""
    counts = np.histogram(angles[~np.isnan(angles)] % period, _ARCS, (0, period))[0]
    emptiest = gaussian_filter1d(counts.astype(float), _ARCS / 24, mode="wrap").argmin()
    start = origin - (origin - (emptiest + 0.5) * period / _ARCS) % period
    return angles - period * np.floor((angles - start) / period)


@inline
def _draw_turns(cells: Cells, block: Block, place: int, left: Any, right: Any) -> Any:
    """A whole number of periods between these, which lie on either side of zero."""
    period = cells.periods[place]
    first, last = rint(left * (1.0 / period) + 0.5), rint(right * (1.0 / period) - 0.5)
    if not bits(first < last):
        return splat(0.0)
    return period * (first + rint(uniforms(block.stream) * (last - first + 1.0) - 0.5))


@kernel
def _draw_strip(cells: Cells, block: Block, strip: int) -> None:
    """One slice step for each cell: it is drawn evenly from where the density exceeds a level.

    That takes no distribution function, so it is as exact and as quick far out in a tail. Student
    tails have their u integrated out.
    """
    density, columns, stream = cells.density, cells.rows.values[strip], block.stream
    labels, nu, distance = load(cells.rows.labels, strip * LANES), density.degrees[0], splat(0.0)
    find_slots(cells, strip)
    for slot in cells.own.distinct[: cells.own.count if density.is_student else 0]:
        distance = where(labels == slot, student.distances(density, slot, columns), distance)
    for place in range(len(cells.columns)):
        j, period = cells.columns[place], cells.periods[place]
        low, high = load(cells.lows[strip], place * LANES), load(cells.highs[strip], place * LANES)
        if not (period or bits(low < high)):
            continue
        x, (pull, precision) = load(columns, j * LANES), conditional(cells, strip, j)
        room = -2.0 * log(uniforms(stream))
        if density.is_student:
            room = (nu + distance) * (exp(room * (1.0 / (nu + density.n_columns))) - 1.0)
        radius = sqrt(pull * pull + where(room > 0.0, room, 0.0) * precision)
        variance = 1.0 / precision
        left, right = (0.0 - radius - pull) * variance, (radius - pull) * variance
        if period:
            turns = period * rint((x - 0.5 * (low + high)) * (1.0 / period))
            turns += _draw_turns(cells, block, place, left, right)
            turns = where(high - low < math.inf, where(labels > -1.0, turns, 0.0), 0.0)
            low, high = low + turns, high + turns
        low, high = clip(x + left, low, high), clip(x + right, low, high)
        drawn = low + (high - low) * uniforms(stream)
        store(columns, j * LANES, drawn)
        distance += (drawn - x) * (2.0 * pull + (drawn - x) * precision)


@kernel
def _tally_strip(cells: Cells, block: Block, strip: int) -> None:
    """Tally the changes since the strip was saved."""
    density, columns, anchored = cells.density, cells.rows.values[strip], cells.anchored
    for lane in range(min(LANES, cells.rows.n_rows - strip * LANES)):
        slot = cells.rows.labels[strip * LANES + lane]
        out, weight = (
            block.tally[slot, density.offset :],
            weight_of(cells.rows, strip * LANES + lane),
        )
        for j in range(density.n_columns):
            anchored[j] = cells.saved[j, lane] - density.anchors[slot, j]
        for j in cells.columns:
            change = columns[j, lane] - cells.saved[j, lane]
            if change != 0.0:
                tally_change(density, out, anchored, j, change, weight)


@kernel
def _redraw(cells: Cells, block: Block, strip: int) -> None:
    if cells.density.tallies_itself:
        _draw_strip(cells, block, strip)
        return
    set_scaled(cells.saved, 1.0, cells.rows.values[strip], cells.saved.size)
    _draw_strip(cells, block, strip)
    _tally_strip(cells, block, strip)


@entry
def draw_intervals(draw: IntervalDraw) -> None:
    block, cells = draw.block, draw.cells
    for strip in range(block.first_strip, block.last_strip):
        if draw.jump_rate > 0.0 and draw.places_all:
            for _ in range(_PLACING_ROUNDS):
                _redraw(cells, block, strip)
                for slot in block.mixture.order[: block.mixture.n_eager]:
                    draw.jump(cells, block, strip, slot)
        elif draw.jump_rate > 0.0 and uniform(block.stream) < draw.jump_rate:
            draw.jump(cells, block, strip, moves.BY_WEIGHT)
        _redraw(cells, block, strip)
