"""Row kernels for a regression. A row with any NaN is skipped."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesmix.compiled.jit import entry, inline, kernel
from bayesmix.compiled.lanes import LANES, load, store, where
from bayesmix.compiled.records import Indices, Matrix, Vector
from bayesmix.compiled.rows import Block, Density, Rows, cell, share_column
from bayesmix.compiled.vectors import add_scaled
from bayesmix.families.regression.spec import Regression
from bayesmix.support.arrays import Floats


class LineDensity(Density):
    """The statistics are the lower triangle of the sum of t t', with t = (1, terms, response)."""

    lines: Matrix  # centred
    precisions: Vector
    blur: Vector  # one entry: a row's score is its mean log density under this much noise
    columns: Indices  # these three are by term, with the response first
    codes: Vector
    centres: Vector

    def load(self, parameters: Mapping[str, Floats]) -> float:
        self.lines[:] = parameters["coefficients"].reshape(self.lines.shape)
        self.lines[:, 0] += self.lines[:, 1:] @ self.centres[1:] - self.centres[0]
        self.precisions[:] = parameters["noise_precisions"].ravel()
        return 0.0

    def allow_adding(self) -> None:
        self.add_row, self.add_batch = add_row, add_batch


def new_density(family: Regression, n_slots: int) -> LineDensity:
    n_terms = len(family.terms)
    return LineDensity(
        n_columns=len(family.columns),
        n_statistics=(n_terms + 1) * (n_terms + 2) // 2,
        log_peaks=np.zeros(n_slots),
        lines=np.zeros((n_slots, n_terms)),
        precisions=np.full(n_slots, 1 / family.spreads[0] ** 2),
        blur=np.zeros(1),
        columns=family.term_columns.astype(np.int64),
        codes=family.term_codes,
        centres=family.centres,
        score=score,
    )


@inline
def log_height(density: LineDensity, slot: int) -> float:
    return 0.5 * math.log(density.precisions[slot] / (2 * math.pi))


@inline
def _terms(density: LineDensity, block: Block, strip: int, j: int) -> Any:
    x = load(block.rows.values[strip, density.first_column + density.columns[j]], 0)
    if density.codes[j] > 0.0:
        x = where(x == x, where(x == density.codes[j], 1.0, 0.0), x)
    return x - density.centres[j]


@entry
def score(density: LineDensity, block: Block, strip: int, first: int, last: int) -> None:
    for position in range(first, last):
        slot = block.mixture.order[position]
        line = density.lines[slot]
        residuals = _terms(density, block, strip, 0) - line[0]
        for j in range(1, len(line)):
            residuals -= _terms(density, block, strip, j) * line[j]
        squares = residuals * residuals + density.blur[0] ** 2
        logs = squares * (-0.5 * density.precisions[slot]) + log_height(density, slot)
        logs = where(residuals == residuals, logs, 0.0)
        store(block.scores, position * LANES, load(block.scores, position * LANES) + logs)


@kernel
def read_terms(density: LineDensity, rows: Rows, row: int, out: Vector) -> bool:
    """Set `out` to (1, terms, response), unless the row is incomplete."""
    n_terms = len(density.centres)
    for j in range(n_terms):
        x = cell(rows, row, density.first_column + density.columns[j])
        if math.isnan(x):
            return False
        if density.codes[j] > 0.0:
            x = 1.0 if x == density.codes[j] else 0.0
        out[j] = x - density.centres[j]
    out[n_terms], out[0] = out[0], 1.0
    return True


@kernel
def _add_products(density: LineDensity, block: Block, slot: int, weight: float) -> None:
    terms, start = block.scratch[0], density.offset
    for i in range(len(density.centres) + 1):
        add_scaled(block.tally[slot, start:], weight * terms[i], terms, i + 1)
        start += i + 1


@entry
def add_row(density: LineDensity, block: Block, row: int, slot: int, weight: float) -> None:
    if read_terms(density, block.rows, row, block.scratch[0]):
        _add_products(density, block, slot, weight)


@entry
def add_batch(density: LineDensity, block: Block, strip: int, n_strips: int) -> None:
    column, mixture = share_column(block, strip), block.mixture
    for step in range(n_strips * LANES):
        if read_terms(density, block.rows, strip * LANES + step, block.scratch[0]):
            for position in range(mixture.n_active):
                share = block.shares[position, column + step]
                if share > 0.0:
                    _add_products(density, block, mixture.order[position], share)
