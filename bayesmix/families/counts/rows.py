"""Row kernels for count columns, Poisson and independent within a component. NaN is skipped."""

import math
from collections.abc import Mapping

import numpy as np

from bayesmix.compiled.jit import entry
from bayesmix.compiled.lanes import LANES, load, splat, store, total, where
from bayesmix.compiled.records import Matrix
from bayesmix.compiled.rows import Block, Density, cell, share_column
from bayesmix.families.counts.spec import Counts
from bayesmix.support.arrays import Floats

_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(256)])


class PoissonDensity(Density):
    """The statistics are each column's sum, then each column's number of observed cells."""

    rates: Matrix
    log_rates: Matrix

    def load(self, parameters: Mapping[str, Floats]) -> float:
        self.rates[:] = parameters["rates"].reshape(self.rates.shape)
        self.log_rates[:] = np.log(self.rates)
        return 0.0

    def allow_adding(self) -> None:
        self.add_row, self.add_batch = add_row, add_batch


def new_density(family: Counts, n_slots: int) -> PoissonDensity:
    n_columns = len(family.columns)
    return PoissonDensity(
        n_columns=n_columns,
        n_statistics=2 * n_columns,
        log_peaks=np.zeros(n_slots),
        rates=np.ones((n_slots, n_columns)),
        log_rates=np.zeros((n_slots, n_columns)),
        score=score,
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


@entry
def add_row(density: PoissonDensity, block: Block, row: int, slot: int, weight: float) -> None:
    out = block.tally[slot][density.offset :]
    for j in range(density.n_columns):
        count = cell(block.rows, row, density.first_column + j)
        if not math.isnan(count):
            out[j] += weight * count
            out[density.n_columns + j] += weight


@entry
def add_batch(density: PoissonDensity, block: Block, strip: int, n_strips: int) -> None:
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
