"""Row kernels for categorical columns, independent within a component. NaN is skipped."""

import math
from collections.abc import Mapping

import numpy as np

from bayesmix.compiled.jit import entry
from bayesmix.compiled.lanes import LANES, load, splat, store, total, where
from bayesmix.compiled.records import Indices, Matrix
from bayesmix.compiled.rows import Block, Density, cell, share_column
from bayesmix.families.categorical.spec import Categorical
from bayesmix.support.arrays import Floats

# Up to here, comparing a whole strip with each level beats looking up each row's own.
_FEW_LEVELS = 12


class CategoricalDensity(Density):
    """The columns' levels lie side by side, in parameters and statistics (counts) alike."""

    log_probabilities: Matrix
    level_starts: Indices  # one per column, and then the total

    def load(self, parameters: Mapping[str, Floats]) -> float:
        self.log_probabilities[:] = np.log(parameters["probabilities"]).reshape(
            -1, self.n_statistics
        )
        return 0.0

    def allow_adding(self) -> None:
        self.add_row, self.add_batch = add_row, add_batch


def new_density(family: Categorical, n_slots: int) -> CategoricalDensity:
    return CategoricalDensity(
        n_columns=len(family.columns),
        n_statistics=sum(family.n_levels),
        log_peaks=np.zeros(n_slots),
        log_probabilities=np.zeros((n_slots, sum(family.n_levels))),
        level_starts=np.cumsum((0, *family.n_levels), dtype=np.int64),
        score=score,
    )


@entry
def score(density: CategoricalDensity, block: Block, strip: int, first: int, last: int) -> None:
    columns, scores, order = block.rows.values[strip], block.scores, block.mixture.order
    log_probabilities = density.log_probabilities
    for j in range(density.n_columns):
        codes, start = columns[density.first_column + j], density.level_starts[j]
        n_levels = density.level_starts[j + 1] - start
        if n_levels <= _FEW_LEVELS:
            x = load(codes, 0)
            for position in range(first, last):
                own, logs = log_probabilities[order[position]], splat(0.0)
                for level in range(n_levels):
                    logs = where(x == splat(level), own[start + level], logs)
                store(scores, position * LANES, load(scores, position * LANES) + logs)
            continue
        for lane in range(LANES):
            if not math.isnan(codes[lane]):
                level = start + int(codes[lane])
                for position in range(first, last):
                    scores[position, lane] += log_probabilities[order[position], level]


@entry
def add_row(density: CategoricalDensity, block: Block, row: int, slot: int, weight: float) -> None:
    for j in range(density.n_columns):
        code = cell(block.rows, row, density.first_column + j)
        if not math.isnan(code):
            block.tally[slot, density.offset + density.level_starts[j] + int(code)] += weight


@entry
def add_batch(density: CategoricalDensity, block: Block, strip: int, n_strips: int) -> None:
    tally, shares, order = block.tally, block.shares, block.mixture.order
    column = share_column(block, strip)
    for j in range(density.n_columns):
        start = density.offset + density.level_starts[j]
        n_levels = density.level_starts[j + 1] - density.level_starts[j]
        if n_levels <= _FEW_LEVELS:
            for position in range(block.mixture.n_active):
                for level in range(n_levels):
                    seen = splat(0.0)
                    for step in range(n_strips):
                        x = load(block.rows.values[strip + step, density.first_column + j], 0)
                        share = load(shares[position], column + step * LANES)
                        seen = seen + where(x == splat(level), share, 0.0)
                    tally[order[position], start + level] += total(seen)
            continue
        for step in range(n_strips * LANES):
            code = cell(block.rows, strip * LANES + step, density.first_column + j)
            if not math.isnan(code):
                for position in range(block.mixture.n_active):
                    tally[order[position], start + int(code)] += shares[position, column + step]
