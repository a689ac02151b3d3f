"""The simulated tables that the speed benchmarks share."""

import numpy as np
from scipy.stats import wishart

# name: rows, variables, true clusters, components given to a sampler, spread of the means
_SHAPES = {
    "S": (1_000, 4, 4, 15, None),
    "M": (10_000, 10, 6, 20, 1.5),
    "L": (200_000, 10, 6, 20, 1.5),
    "W": (2_000, 50, 4, 10, 1.0),
}
NAMES = tuple(_SHAPES)


def workload(
    name: str, seed: int = 0, n_rows: int | None = None
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the values, the true labels and the number of components that a sampler is given.

    S is the simulation of Grün's slides: unit Gaussians at the corners of a square, and two noise
    variables. The others have normal means and Wishart(4r, I/4r) covariances. Weights are equal.
    """
    usual_rows, r, n_clusters, n_components, spread = _SHAPES[name]
    n_rows = n_rows or usual_rows
    rng = np.random.default_rng(seed)
    if spread is None:
        means = np.array([[-2.0, -2, 0, 0], [-2, 2, 0, 0], [2, 2, 0, 0], [2, -2, 0, 0]])
        covariances = [np.eye(r)] * n_clusters
    else:
        means = rng.normal(scale=spread, size=(n_clusters, r))
        covariances = wishart(4 * r, np.eye(r) / (4 * r)).rvs(n_clusters, random_state=rng)
    labels = rng.integers(n_clusters, size=n_rows)
    values = rng.normal(size=(n_rows, r))
    for k, (mean, covariance) in enumerate(zip(means, covariances, strict=True)):
        values[labels == k] = mean + values[labels == k] @ np.linalg.cholesky(covariance).T
    return values, labels, n_components
