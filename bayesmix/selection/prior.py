"""The conjugate prior of MAP-EM, and how its default is scaled to the data."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import eigh

from bayesmix.kernels.structures import Structure
from bayesmix.selection.rows import Floats, Prepared

# These were chosen on the tuning data sets of benchmarks/criteria.py.
MEAN_STRENGTH = 0.25
SCALE_FACTOR = 3.0
# Beside the covariance within k-means cells, the scale is at most SCALE_SLACK times as large, and
# a typical mean's distance from the centre adds at most MEAN_SLACK times as much to a scatter.
SCALE_SLACK = 4.0
MEAN_SLACK = 2.0
_ROWS_PER_CELL = 3
_NARROWNESS_WITH_SPIKE = 0.025
_TIED_VALUES = 1e-14


@dataclass(frozen=True, eq=False)
class Prior:
    """The prior of MAP-EM. Whatever is left as None is scaled to the data.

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


def resolve(given: Prior, rows: Prepared, structure: Structure, cells: Floats) -> Prior:
    """Fill in the defaults and check the rest. `cells` is a k-means partition of the sample."""
    r = rows.n_variables
    scale, narrowness = _default_scale(rows, structure, cells)
    order = r if structure.dense else 1
    defaults = {
        "mean": rows.origin,
        "mean_strength": min(MEAN_STRENGTH, MEAN_SLACK * r / float((1 / narrowness).sum())),
        "degrees_of_freedom": order + 2.0,
        "scale": scale.mean() if structure.isotropic else scale,
    }
    values = {name: _checked(name, getattr(given, name), to) for name, to in defaults.items()}
    prior = Prior(**values)
    if prior.mean_strength <= 0:
        raise ValueError("The prior's mean_strength must be positive.")
    if prior.degrees_of_freedom <= order - 1:
        raise ValueError(f"The prior's degrees_of_freedom must exceed {order - 1}.")
    if given.scale is not None and not is_covariance(prior.scale):
        raise ValueError("The prior's scale must be symmetric and positive definite.")
    return prior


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


def _default_scale(rows: Prepared, structure: Structure, cells: Floats) -> tuple[Floats, Floats]:
    """Fraley and Raftery's scale, cut down along any axis where the cells are far narrower.

    Left as it is, one distant cluster would widen the prior until it blurred the near ones. Also
    returns each axis's narrowness: its variance within the cells over its whole variance.
    """
    n_cells, r = len(cells), rows.n_variables
    if rows.has_spike.any():
        # A spike is as tall as the prior lets it be, so a scale that fell with K would reward K.
        whole = rows.covariance if structure.dense else rows.variance
        return SCALE_SLACK * _NARROWNESS_WITH_SPIKE * whole, np.full(r, _NARROWNESS_WITH_SPIKE)
    share = SCALE_FACTOR / n_cells ** (2 / r)
    residuals, rounding = rows.sample.residuals(cells), rows.rounding / rows.variance
    n_free = len(residuals) - n_cells
    measurable = n_cells > 1 and len(residuals) >= _ROWS_PER_CELL * n_cells
    rotated = structure.dense and n_free > 2 * r
    if rotated:
        spread = np.sqrt(rows.variance)
        correlation = rows.covariance / np.outer(spread, spread)
        within = residuals.T @ residuals / n_free + np.diag(rounding)
        narrowness, axes = eigh(within, correlation, check_finite=False)
        # Few rows bias the smallest eigenvalues down to the Marchenko-Pastur edge.
        narrowness /= (1 - math.sqrt(r / n_free)) ** 2
    else:
        narrowness = np.square(residuals).sum(axis=0) / max(n_free, 1) + rounding
    trusted = (narrowness > _TIED_VALUES) & measurable
    shares = np.where(trusted, np.minimum(share, SCALE_SLACK * narrowness), share)
    if rotated:
        loadings = spread[:, None] * (correlation @ axes) * np.sqrt(shares)
        scale = loadings @ loadings.T
    else:
        scale = np.diag(shares * rows.variance) if structure.dense else shares * rows.variance
    return scale, np.where(trusted, narrowness, 1.0)
