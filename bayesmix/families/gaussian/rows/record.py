"""The Gaussian family's record, shared by its dense and diagonal kernels."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from bayesmix.compiled.records import NO_HOOK, Cube, Matrix
from bayesmix.compiled.rows import Density

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class Gaussian(Density):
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
    factorise: Callable[[Self, int], None] = NO_HOOK  # derive the root first, from the precision


def new_gaussian(n_slots: int, block_shape: tuple[int, int], **hooks: Any) -> Gaussian:
    n_rows, n_variables = block_shape
    return Gaussian(
        first_column=0,
        n_columns=n_variables,
        offset=1,
        n_statistics=n_variables * (1 + n_rows),
        log_peaks=np.zeros(n_slots),
        means=np.zeros((n_slots, n_variables)),
        precisions=np.zeros((n_slots, *block_shape)),
        roots=np.zeros((n_slots, *block_shape)),
        shifts=np.zeros((n_slots, n_variables)),
        anchors=np.zeros((n_slots, n_variables)),
        **hooks,
    )
