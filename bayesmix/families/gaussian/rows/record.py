"""The Gaussian family's record, shared by its dense and diagonal kernels."""

import math
from collections.abc import Callable
from typing import Self

from bayesmix.compiled.jit import inline
from bayesmix.compiled.records import Cube, Indices, Matrix, Record, Vector
from bayesmix.compiled.rows import Density

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class Filter(Record):
    """What `rows.indirect` works with. Columns go by their *place* in `order`.

    The first `n_plain` are plain, and the first `n_exact` may have exact cells.
    """

    order: Indices
    n_plain: int
    n_exact: int
    limits: Matrix  # (place, side): a cell here or beyond is at the limit
    ends: Matrix  # of such a cell's interval
    steps: Vector
    periods: Vector
    starts: Indices  # where each place's entries start in the next two
    edges: Vector  # between the cells of one answer and the next
    cuts: Vector
    stride: int  # between the rows of the covariance; 0 if it is diagonal
    factor: Matrix  # of the precision of the cells that are taken in turn
    inverse: Matrix  # of that factor
    # As lanes.
    means: Matrix
    covariances: Matrix
    column: Matrix
    news: Matrix
    totals: Matrix


class GaussianDensity(Density):
    """Gaussian columns, which come first in a table. Matrices are blocks: see `Structure`.

    The statistics are the sums of d and of d d', where d is a row less the slot's anchor: a point
    near the slot's rows, so that a tight cluster far from the origin loses no digits. An anchor
    may move only while its tally is zero. Entry (i, j) of a dense d d' is the sum of the two
    stored at (i, j) and (j, i), so that one changed cell is an update along one row.
    """

    means: Matrix
    precisions: Cube
    roots: Cube  # lower triangular or diagonal, with precision = root' root
    shifts: Matrix  # root @ mean
    anchors: Matrix
    blur: Vector  # per column, a variance: a row's log density is its mean over that much noise
    blur_distances: Vector  # per slot, tr(Q blur), which that adds to every squared distance
    degrees: Vector  # per slot, of Student tails
    filter: Filter  # without columns, unless some are ordinal, limited or circular
    is_blurred: bool
    is_student: bool
    prepare: Callable[[Self, int], None]  # derive a slot's `shifts` and `log_peaks` from its root
    factorise: Callable[[Self, int], None]  # derive the root first, from the precision


@inline
def mass(density: GaussianDensity, tally: Matrix, slot: int) -> float:
    """The total weight in a slot's sums: its rows, or under Student tails the sum of their u."""
    return tally[slot, density.offset + density.n_statistics - 1 if density.is_student else 0]
