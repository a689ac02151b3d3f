"""The Gaussian family's record, shared by its dense and diagonal kernels."""

import math
from collections.abc import Callable
from typing import Self

from bayesmix.compiled.records import Cube, Matrix
from bayesmix.compiled.rows import Density

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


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
    prepare: Callable[[Self, int], None]  # derive a slot's `shifts` and `log_peaks` from its root
    factorise: Callable[[Self, int], None]  # derive the root first, from the precision
