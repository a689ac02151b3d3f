"""Simulations with known clusters."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

Seed = int | np.random.Generator | None

# Cluster, weight, mean, and (first variance, covariance, second variance) of each Gaussian.
_SHAPES = (
    ("triangle", 1 / 12, (6, 1.5), (4.84, 0, 2.89)),
    ("triangle", 1 / 12, (4, 6), (3.61, 5.05, 14.44)),
    ("triangle", 1 / 12, (8, 6), (3.61, -5.05, 14.44)),
    ("L", 1 / 8, (22.5, 1.5), (12.25, 0, 3.24)),
    ("L", 1 / 8, (20, 8), (3.24, 0, 12.25)),
    ("cross", 1 / 8, (22, 31), (14.44, 0, 2.25)),
    ("cross", 1 / 8, (22, 31), (2.25, 0, 17.64)),
    ("ellipse", 1 / 4, (6.5, 29), (2.25, 4.2, 16)),
)


def slides_simulation(n_rows: int = 1000, random_seed: Seed = None) -> pd.DataFrame:
    """Four equally likely unit Gaussians at (±2, ±2), with two more variables of pure noise.

    The design is that of Malsiner-Walli, Frühwirth-Schnatter & Grün, from Grün's 2014 slides.

    Parameters
    ----------
    n_rows : int
    random_seed : int or numpy.random.Generator, optional

    Returns
    -------
    pandas.DataFrame
        Columns `x0` to `x3`, and `label`: "A" at (-2, -2), "B" at (-2, 2), "C" at (2, 2) and
        "D" at (2, -2).
    """
    means = [(-2, -2, 0, 0), (-2, 2, 0, 0), (2, 2, 0, 0), (2, -2, 0, 0)]
    return _draw(list("ABCD"), [0.25] * 4, means, [np.eye(4)] * 4, n_rows, random_seed)


def four_shapes(n_rows: int = 800, random_seed: Seed = None) -> pd.DataFrame:
    """Four equally likely clusters in the plane: a triangle, an L, a cross and an ellipse.

    After the example for mixtures of mixtures by Malsiner-Walli, Frühwirth-Schnatter & Grün.

    Parameters
    ----------
    n_rows : int
    random_seed : int or numpy.random.Generator, optional

    Returns
    -------
    pandas.DataFrame
        Columns `x0`, `x1` and `label`, the name of the shape.
    """
    labels, weights, means, spreads = zip(*_SHAPES, strict=True)
    covariances = [[[first, both], [both, second]] for first, both, second in spreads]
    return _draw(labels, weights, means, covariances, n_rows, random_seed)


def _draw(
    labels: Sequence[str],
    weights: Sequence[float],
    means: ArrayLike,
    covariances: ArrayLike,
    n_rows: int,
    random_seed: Seed,
) -> pd.DataFrame:
    if not isinstance(n_rows, int | np.integer) or n_rows < 1:
        raise ValueError(f"n_rows must be a positive integer, not {n_rows!r}.")
    rng = np.random.default_rng(random_seed)
    source = rng.choice(len(labels), size=n_rows, p=weights)
    rows = np.asarray(means, dtype=float)[source]
    noise = rng.normal(size=rows.shape)
    for k, root in enumerate(np.linalg.cholesky(np.asarray(covariances, dtype=float))):
        rows[source == k] += noise[source == k] @ root.T
    return pd.DataFrame(rows).add_prefix("x").assign(label=np.array(labels, dtype=object)[source])
