"""Row kernels for known labels. NaN is skipped."""

import math
from collections.abc import Mapping

import numpy as np

from bayesmix.compiled.jit import entry
from bayesmix.compiled.lanes import LANES, load, store, where
from bayesmix.compiled.records import Vector
from bayesmix.compiled.rows import Block, Density, cell, share_column
from bayesmix.families.known_labels.spec import MISMATCH, KnownLabels
from bayesmix.support.arrays import Floats

ANY_CLASS = -1.0


class ClassDensity(Density):
    """The statistics are the labelled rows of each class."""

    classes: Vector

    def load(self, parameters: Mapping[str, Floats]) -> float:
        self.classes[:] = parameters["classes"].ravel()
        return 0.0

    def allow_adding(self) -> None:
        self.add_row, self.add_batch = add_row, add_batch


def new_density(family: KnownLabels, n_slots: int) -> ClassDensity:
    return ClassDensity(
        n_columns=1,
        n_statistics=family.n_classes,
        log_peaks=np.zeros(n_slots),
        classes=np.zeros(n_slots),
        score=score,
    )


@entry
def score(density: ClassDensity, block: Block, strip: int, first: int, last: int) -> None:
    codes = load(block.rows.values[strip, density.first_column], 0)
    penalties = where(codes == codes, MISMATCH, 0.0)
    for position in range(first, last):
        own = density.classes[block.mixture.order[position]]
        if own != ANY_CLASS:
            logs = where(codes == own, 0.0, penalties)
            store(block.scores, position * LANES, load(block.scores, position * LANES) + logs)


@entry
def add_row(density: ClassDensity, block: Block, row: int, slot: int, weight: float) -> None:
    code = cell(block.rows, row, density.first_column)
    if not math.isnan(code):
        block.tally[slot, density.offset + int(code)] += weight


@entry
def add_batch(density: ClassDensity, block: Block, strip: int, n_strips: int) -> None:
    column, mixture = share_column(block, strip), block.mixture
    for step in range(n_strips * LANES):
        code = cell(block.rows, strip * LANES + step, density.first_column)
        if not math.isnan(code):
            for position in range(mixture.n_active):
                share = block.shares[position, column + step]
                block.tally[mixture.order[position], density.offset + int(code)] += share
