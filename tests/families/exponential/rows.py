"""A slot's statistics are each column's total time, then each column's number of cells."""

import math

import numpy as np

from bayesmix.compiled.jit import entry, inline
from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.records import Matrix
from bayesmix.compiled.rows import Block, Density, cell, share_column


class ExponentialDensity(Density):
    hazards: Matrix

    def load(self, parameters):
        self.hazards[:] = parameters["hazards"].reshape(self.hazards.shape)
        return 0.0

    def allow_adding(self):
        self.add_row, self.add_batch = add_row, add_batch


def new_density(family, n_slots):
    r = len(family.columns)
    return ExponentialDensity(
        n_columns=r,
        n_statistics=2 * r,
        log_peaks=np.zeros(n_slots),
        hazards=np.ones((n_slots, r)),
        score=score,
    )


@inline
def set_peak(density: ExponentialDensity, slot: int) -> None:
    """The density is highest at zero, and a missing cell's is one."""
    density.log_peaks[slot] = 0.0
    for hazard in density.hazards[slot]:
        density.log_peaks[slot] += max(math.log(hazard), 0.0)


@entry
def score(density: ExponentialDensity, block: Block, strip: int, first: int, last: int) -> None:
    for position in range(first, last):
        for j in range(density.n_columns):
            hazard = density.hazards[block.mixture.order[position], j]
            for lane in range(LANES):
                time = cell(block.rows, strip * LANES + lane, density.first_column + j)
                if not math.isnan(time):
                    block.scores[position, lane] += math.log(hazard) - hazard * time


@entry
def add_row(density: ExponentialDensity, block: Block, row: int, slot: int, weight: float) -> None:
    for j in range(density.n_columns):
        time = cell(block.rows, row, density.first_column + j)
        if not math.isnan(time):
            block.tally[slot, density.offset + j] += weight * time
            block.tally[slot, density.offset + density.n_columns + j] += weight


@entry
def add_batch(density: ExponentialDensity, block: Block, strip: int, n_strips: int) -> None:
    for position in range(block.mixture.n_active):
        for i in range(n_strips * LANES):
            share = block.shares[position, share_column(block, strip) + i]
            add_row(density, block, strip * LANES + i, block.mixture.order[position], share)
