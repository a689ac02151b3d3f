"""Row kernels for count columns, independent within a component. NaN is skipped."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesmix.compiled.jit import entry, inline
from bayesmix.compiled.lanes import LANES, load, log, splat, store, total, where
from bayesmix.compiled.records import Matrix
from bayesmix.compiled.rows import Block, Density, cell, share_column
from bayesmix.families.base.pooling import stirling_remainder
from bayesmix.families.counts.spec import Counts, size_of
from bayesmix.support.arrays import Floats

_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(256)])
_STIRLING_SHIFT = 6


class CountDensity(Density):
    """The statistics are each column's sum, then each column's number of observed cells."""

    rates: Matrix

    def allow_adding(self) -> None:
        self.add_row, self.add_batch = add_row, add_batch


class PoissonDensity(CountDensity):
    log_rates: Matrix

    def load(self, parameters: Mapping[str, Floats]) -> float:
        self.rates[:] = parameters["rates"].reshape(self.rates.shape)
        self.log_rates[:] = np.log(self.rates)
        return 0.0


class OverdispersedDensity(CountDensity):
    """Negative binomial: C(y + r - 1, y) p^y (1 - p)^r, with p = rate / (rate + r).

    The slots that are scored together must have the same sizes r.
    """

    sizes: Matrix
    log_chances: Matrix  # log p
    log_zeros: Matrix  # r log(1 - p)

    def load(self, parameters: Mapping[str, Floats]) -> float:
        self.rates[:] = parameters["rates"].reshape(self.rates.shape)
        self.sizes[:] = size_of(parameters["dispersions"]).reshape(self.rates.shape)
        self.log_chances[:] = np.log(self.rates) - np.log(self.rates + self.sizes)
        self.log_zeros[:] = -self.sizes * np.log1p(self.rates / self.sizes)
        return 0.0


def new_density(family: Counts, n_slots: int) -> CountDensity:
    shape = n_slots, len(family.columns)
    fields: dict[str, Any] = {"n_columns": shape[1], "n_statistics": 2 * shape[1]}
    fields |= {"log_peaks": np.zeros(n_slots), "rates": np.ones(shape)}
    if not family.overdispersed:
        return PoissonDensity(**fields, log_rates=np.zeros(shape), score=score)
    return OverdispersedDensity(
        **fields,
        sizes=np.ones(shape),
        log_chances=np.zeros(shape),
        log_zeros=np.zeros(shape),
        score=score_overdispersed,
    )


@entry
def score(density: PoissonDensity, block: Block, strip: int, first: int, last: int) -> None:
    scores, log_factorials = block.scores, block.scratch[0]
    for j in range(density.n_columns):
        column = block.rows.values[strip, density.first_column + j]
        for lane in range(LANES):
            count = column[lane]
            small = count < len(_LOG_FACTORIALS)
            log_factorials[lane] = _LOG_FACTORIALS[int(count)] if small else math.lgamma(count + 1)
        x = load(column, 0)
        for position in range(first, last):
            slot = block.mixture.order[position]
            term = where(x > 0.0, x * density.log_rates[slot, j] - load(log_factorials, 0), 0.0)
            logs = where(x == x, term - density.rates[slot, j], 0.0)
            store(scores, position * LANES, load(scores, position * LANES) + logs)


@inline
def _log_choose(counts: Any, size: float) -> Any:
    """log C(y + r - 1, y) for a strip, by Stirling's series at arguments that are shifted up."""
    above, below = splat(1.0), splat(1.0)
    for i in range(_STIRLING_SHIFT):
        above *= (counts + (1.0 + i)) * (size + i)
        below *= counts + (size + i)
    y, r = counts + (1.0 + _STIRLING_SHIFT), size + _STIRLING_SHIFT
    both = counts + r
    result = (r - 0.5) * log(both / r) + counts * log(both / y) - (_STIRLING_SHIFT + 0.5) * log(y)
    result += stirling_remainder(both) - stirling_remainder(y) + log(above / below)
    return result + (_STIRLING_SHIFT + 1.0 - 0.5 * math.log(2 * math.pi) - stirling_remainder(r))


@entry
def score_overdispersed(
    density: OverdispersedDensity, block: Block, strip: int, first: int, last: int
) -> None:
    scores, order = block.scores, block.mixture.order
    for j in range(density.n_columns):
        x = load(block.rows.values[strip, density.first_column + j], 0)
        log_choices = _log_choose(where(x == x, x, 0.0), density.sizes[order[0], j])
        for position in range(first, last):
            slot = order[position]
            term = where(x > 0.0, x * density.log_chances[slot, j] + log_choices, 0.0)
            logs = where(x == x, term + density.log_zeros[slot, j], 0.0)
            store(scores, position * LANES, load(scores, position * LANES) + logs)


@entry
def add_row(density: CountDensity, block: Block, row: int, slot: int, weight: float) -> None:
    out = block.tally[slot][density.offset :]
    for j in range(density.n_columns):
        count = cell(block.rows, row, density.first_column + j)
        if not math.isnan(count):
            out[j] += weight * count
            out[density.n_columns + j] += weight


@entry
def add_batch(density: CountDensity, block: Block, strip: int, n_strips: int) -> None:
    column = share_column(block, strip)
    for position in range(block.mixture.n_active):
        out = block.tally[block.mixture.order[position]][density.offset :]
        for j in range(density.n_columns):
            counts, observed = splat(0.0), splat(0.0)
            for step in range(n_strips):
                x = load(block.rows.values[strip + step, density.first_column + j], 0)
                share = load(block.shares[position], column + step * LANES)
                counts += where(x == x, x * share, 0.0)
                observed += where(x == x, share, 0.0)
            out[j] += total(counts)
            out[density.n_columns + j] += total(observed)
