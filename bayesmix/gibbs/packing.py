"""A problem's rows, laid out for the row pass. Chains share this unless they draw cells."""

from dataclasses import dataclass

import numpy as np

from bayesmix.compiled.lanes import LANES
from bayesmix.compiled.records import Cube, Indices, Matrix, Vector, aligned_zeros
from bayesmix.compiled.rows import to_strips
from bayesmix.families.categorical import gibbs as categorical
from bayesmix.families.counts import gibbs as poisson
from bayesmix.families.gaussian.gibbs import part as gaussian
from bayesmix.families.gaussian.gibbs.latent import LatentCells, find_latent_cells
from bayesmix.gibbs.problem import Problem

_ROWS_FOR_SCALES = 2048
_NUMBERS_IN_A_BARE_CHAIN = 8000

FAMILIES = (gaussian, categorical, poisson)


@dataclass(frozen=True)
class Layout:
    """The sweep measures continuous columns from `origin`, the middle of the data."""

    strips: Cube
    n_rows: int
    origin: Vector
    spread: Vector  # a rough scale per column, for starting values
    latent: LatentCells | None

    @property
    def has_missing(self) -> bool:
        """Whether any continuous cell is missing."""
        return self.latent is not None and self.latent.n_incomplete > 0

    def recorded_rows(self, rows: Indices) -> Matrix:
        return self.strips[rows // LANES, :, rows % LANES] + self.origin

    def working_strips(self, rng: np.random.Generator) -> Cube:
        """With a starting value in every latent cell."""
        if (cells := self.latent) is None:
            return self.strips
        strips = aligned_zeros(*self.strips.shape)
        strips[:] = self.strips
        rows, noise = (
            np.repeat(cells.rows, np.diff(cells.starts)),
            rng.uniform(-1, 1, len(cells.columns)),
        )
        strips[rows // LANES, cells.columns, rows % LANES] = np.where(
            np.isnan(cells.recorded),
            0.1 * self.spread[cells.columns] * noise,
            cells.recorded + cells.half_widths[cells.columns] * noise,
        )
        return strips


def lay_out(problem: Problem) -> Layout:
    """A row of weight w becomes w rows: each has an allocation and latent cells of its own."""
    values, r = problem.rows, problem.n_continuous
    if problem.row_weights is not None:
        values = np.repeat(values, problem.row_weights, axis=0)
    sample = values[:: max(len(values) // _ROWS_FOR_SCALES, 1)]
    origin, spread = _middle_and_spread(sample)
    origin[r:] = 0.0
    resolution = np.zeros(r) if problem.resolution is None else problem.resolution
    latent = find_latent_cells(values[:, :r], origin, resolution)
    return Layout(to_strips(values, origin), len(values), origin, spread, latent)


def memory_needed(problem: Problem, n_chains: int) -> int:
    """In bytes, before any draw is kept."""
    weights, (n_rows, n_columns) = problem.row_weights, problem.rows.shape
    n_rows = n_rows if weights is None else int(weights.sum())
    is_coarse = problem.resolution is not None and problem.resolution.any()
    per_row = (6 if is_coarse else 2) * n_columns + n_chains * ((1 + is_coarse) * n_columns + 5)
    rows_per_matrix = problem.structure.block_shape(problem.n_continuous)[0]
    per_chain = _NUMBERS_IN_A_BARE_CHAIN + 12 * problem.n_slots * rows_per_matrix * n_columns
    return 8 * (n_rows * per_row + n_chains * per_chain)


def _middle_and_spread(values: Matrix) -> tuple[Vector, Vector]:
    """Each column's median, and a positive scale like a standard deviation without outliers."""
    ordered, n_seen = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
    places = np.outer([0.0, 0.05, 0.5, 0.95, 1.0], np.maximum(n_seen - 1, 0)).round().astype(int)
    least, low, middle, high, most = np.nan_to_num(np.take_along_axis(ordered, places, axis=0))
    width = np.where(high > low, high - low, most - least)
    return middle, np.where(width > 0, width / 3.3, 1.0)
