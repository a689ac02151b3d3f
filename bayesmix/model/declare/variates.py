"""Random draws that stay finite at the priors' extremes."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax

Array = NDArray[np.float64]


def log_dirichlet(
    rng: np.random.Generator,
    concentration: ArrayLike,
    shape: tuple[int, ...],
    used: ArrayLike = True,
) -> Array:
    """Logarithms of Dirichlet draws over the `used` entries of the last axis; -inf elsewhere.

    log G(a) = log G(a + 1) + log(U) / a, because G(a) itself underflows for a tiny a.
    """
    a = np.asarray(concentration)
    log_gamma = np.log(rng.gamma(a + 1, size=shape)) - rng.exponential(size=shape) / a
    return log_softmax(np.where(used, log_gamma, -np.inf), axis=-1)


def inverse_root(matrices: Array) -> Array:
    """F with F F' = inverse(matrix), even where rounding has made the matrix singular."""
    scale = np.sqrt(np.diagonal(matrices, axis1=-2, axis2=-1))[..., None]
    values, vectors = np.linalg.eigh(matrices / scale / scale.swapaxes(-1, -2))
    values = np.maximum(values, np.finfo(float).eps * values[..., -1:])
    return vectors / np.sqrt(values)[..., None, :] / scale


def wishart(rng: np.random.Generator, c: float, rate: Array, shape: tuple[int, ...]) -> Array:
    """Draws of W(c, rate) by Bartlett's decomposition, for any real c > (r - 1) / 2."""
    diagonal = np.arange(shape[-1])
    bartlett = np.tril(rng.normal(scale=np.sqrt(0.5), size=shape), -1)
    bartlett[..., diagonal, diagonal] = np.sqrt(rng.gamma(c - diagonal / 2, size=shape[:-1]))
    root = inverse_root(rate) @ bartlett
    return root @ root.swapaxes(-1, -2)


def categories(
    rng: np.random.Generator, weights: Array, shape: tuple[int, ...]
) -> NDArray[np.intp]:
    """Indices drawn in proportion to the weights along the last axis."""
    edges = np.cumsum(weights, axis=-1)
    return (edges <= rng.random((*shape, 1)) * edges[..., -1:]).sum(axis=-1)
