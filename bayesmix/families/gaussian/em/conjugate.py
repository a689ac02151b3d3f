"""The conjugate prior of MAP-EM."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmix.families.gaussian.structures import Structure
from bayesmix.support.arrays import Floats


@dataclass(frozen=True, eq=False)
class Prior:
    """The prior of MAP-EM on continuous columns. Whatever is left as None is scaled to the data.

    A covariance is inverse Wishart(`degrees_of_freedom`, `scale`), and a mean is
    Normal(`mean`, covariance / `mean_strength`). A diagonal or spherical covariance has an inverse
    Gamma(`degrees_of_freedom` / 2, `scale` / 2) for each free variance. Weights are uniform.

    Attributes
    ----------
    mean : array of shape (variables,)
    mean_strength : float
        How many rows' worth of belief `mean` carries.
    degrees_of_freedom : float
    scale : array
        Shaped like one covariance: a matrix, a vector if diagonal, a number if spherical.
    """

    mean: Any = None
    mean_strength: Any = None
    degrees_of_freedom: Any = None
    scale: Any = None

    def with_defaults(self, defaults: "Prior") -> "Prior":
        """Fill in what is None, and check the rest."""
        parts = vars(defaults).items()
        prior = Prior(**{name: _checked(name, getattr(self, name), to) for name, to in parts})
        order = len(prior.scale) if np.ndim(prior.scale) == 2 else 1
        if prior.mean_strength <= 0:
            raise ValueError("The prior's mean_strength must be positive.")
        if prior.degrees_of_freedom <= order - 1:
            raise ValueError(f"The prior's degrees_of_freedom must exceed {order - 1}.")
        if self.scale is not None and not is_covariance(prior.scale):
            raise ValueError("The prior's scale must be symmetric and positive definite.")
        return prior


def prior_rows(prior: Prior, structure: Structure, n_variables: int) -> float:
    """What the prior adds to the rows by which the M step divides a scatter."""
    order = n_variables if structure.dense else 1
    return (prior.degrees_of_freedom + order + 1) / (n_variables if structure.isotropic else 1)


def is_covariance(matrix: Floats) -> bool:
    """Whether a matrix, or the variances that stand for one, is symmetric positive definite."""
    variances = np.diag(matrix) if np.ndim(matrix) == 2 else np.asarray(matrix)
    if np.ndim(matrix) < 2 or not (variances > 0).all():
        return bool((variances > 0).all())
    correlation = matrix / np.outer(np.sqrt(variances), np.sqrt(variances))
    return np.allclose(correlation, correlation.T) and np.linalg.eigvalsh(correlation)[0] > 0


def _checked(name: str, value: Any, default: Any) -> Any:
    if value is None:
        return default
    array = np.array(value, dtype=np.float64)
    if array.shape != np.shape(default) or not np.isfinite(array).all():
        raise ValueError(f"The prior's {name} must be finite and of shape {np.shape(default)}.")
    return array if array.ndim else float(array)
