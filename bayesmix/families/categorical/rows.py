"""Row kernels for categorical columns, independent within a component. NaN is skipped."""

import math
from typing import Any

import numpy as np

from bayesmix.compiled.jit import entry
from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.records import Indices, Matrix
from bayesmix.compiled.rows import Block, Density, cell, share_column


class Categorical(Density):
    """The columns' levels lie side by side, in parameters and statistics (counts) alike."""

    log_probabilities: Matrix
    level_starts: Indices  # one per column, and then the total


def new_categorical(
    n_slots: int, n_levels: tuple[int, ...], first_column: int, offset: int, **hooks: Any
) -> Categorical:
    return Categorical(
        first_column=first_column,
        n_columns=len(n_levels),
        offset=offset,
        n_statistics=sum(n_levels),
        log_peaks=np.zeros(n_slots),
        log_probabilities=np.zeros((n_slots, sum(n_levels))),
        level_starts=np.cumsum((0, *n_levels), dtype=np.int64),
        score=score,
        **hooks,
    )


@entry
def score(density: Categorical, block: Block, strip: int, first: int, last: int) -> None:
    columns, scores, order = block.rows.values[strip], block.scores, block.mixture.order
    log_probabilities = density.log_probabilities
    for j in range(density.n_columns):
        codes, start = columns[density.first_column + j], density.level_starts[j]
        for lane in range(LANES):
            if not math.isnan(codes[lane]):
                level = start + int(codes[lane])
                for position in range(first, last):
                    scores[position, lane] += log_probabilities[order[position], level]


@entry
def add_row(density: Categorical, block: Block, row: int, slot: int, weight: float) -> None:
    for j in range(density.n_columns):
        code = cell(block.rows, row, density.first_column + j)
        if not math.isnan(code):
            block.tally[slot, density.offset + density.level_starts[j] + int(code)] += weight


@entry
def add_batch(density: Categorical, block: Block, strip: int, n_strips: int) -> None:
    tally, shares, order = block.tally, block.shares, block.mixture.order
    column = share_column(block, strip)
    for j in range(density.n_columns):
        start = density.offset + density.level_starts[j]
        for step in range(n_strips * LANES):
            code = cell(block.rows, strip * LANES + step, density.first_column + j)
            if not math.isnan(code):
                for position in range(block.mixture.n_active):
                    tally[order[position], start + int(code)] += shares[position, column + step]
