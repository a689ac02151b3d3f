"""Functions of many precision matrices, which work equally well in any units."""

import numpy as np

from bayesmix.support.arrays import Floats

# A far outlier or an empty component can leave a precision singular in floating point.
_NEAR_ZERO = 1e-14
_ENTRIES_AT_ONCE = 1_000_000


def diagonals(matrices: Floats) -> Floats:
    return np.einsum("...jj->...j", matrices)


def matrix_root(precisions: Floats, inverse: bool = False) -> Floats:
    """R with R R' equal to each matrix, or to its inverse. Unlike Cholesky's, it cannot fail."""
    scale = np.sqrt(diagonals(precisions))[..., None]
    values, vectors = np.linalg.eigh(precisions / (scale * scale.swapaxes(-1, -2)))
    lengths = scale * np.sqrt(np.maximum(values, _NEAR_ZERO))[..., None, :]
    return vectors / lengths if inverse else vectors * lengths


def invert(matrices: Floats, jitter: float = _NEAR_ZERO) -> Floats:
    """A few along the first axis at a time, which keeps the temporary arrays small."""
    result, step = np.empty(matrices.shape), max(1, _ENTRIES_AT_ONCE // matrices[0].size)
    for start in range(0, len(matrices), step):
        some = matrices[start : start + step]
        scale = diagonals(some) ** -0.5
        outer = scale[..., None] * scale[..., None, :]
        inverse = np.linalg.inv(some * outer + jitter * np.eye(some.shape[-1]))
        result[start : start + step] = (inverse + inverse.swapaxes(-1, -2)) * (0.5 * outer)
    return result


def widened(precisions: Floats, extra: Floats) -> Floats:
    """(Q^-1 + diag(extra))^-1, without inverting Q."""
    diagonal = diagonals(precisions)
    outer = np.sqrt(diagonal[..., None] * diagonal[..., None, :])
    unit = precisions / outer
    result = np.linalg.solve(np.eye(len(extra)) + unit * (extra * diagonal)[..., None, :], unit)
    return (result + result.swapaxes(-1, -2)) * (0.5 * outer)
