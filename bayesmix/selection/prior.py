"""The conjugate prior of MAP-EM, and how its default is scaled to the data."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import eigh

from bayesmix.kernels.structures import Structure
from bayesmix.selection.rows import Floats, Prepared

MEAN_STRENGTH = 0.1
SCALE_FACTOR = 1.0
# The scale may exceed the covariance within k-means cells by this factor at most.
SLACK = 2.0
_ROWS_PER_CELL = 3
_CELLS_WITH_SPIKE = 4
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
    scale, contraction = _default_scale(rows, structure, cells)
    order = r if structure.dense else 1
    defaults = {
        "mean": rows.origin,
        "mean_strength": MEAN_STRENGTH * contraction,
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


def _default_scale(rows: Prepared, structure: Structure, cells: Floats) -> tuple[Floats, float]:
    """Fraley and Raftery's scale, cut down in any direction where clusters are far narrower.

    Left as it is, one distant cluster would widen the prior until it blurred the near ones. Also
    returns the harmonic mean of the cuts, by which the means' prior widens to make up for them.
    """
    n_cells, r = len(cells), rows.n_variables
    # A spike is as tall as the prior lets it be, so a scale that fell with K would reward large K.
    share = SCALE_FACTOR / (_CELLS_WITH_SPIKE if rows.has_spike.any() else n_cells) ** (2 / r)
    spread = np.sqrt(rows.variance)
    residuals = rows.sample.residuals(cells)
    n_free = len(residuals) - n_cells
    measurable = n_cells > 1 and len(residuals) >= _ROWS_PER_CELL * n_cells
    rounding = rows.rounding / rows.variance
    if structure.dense and n_free > 2 * r:
        correlation = rows.covariance / np.outer(spread, spread)
        within = residuals.T @ residuals / n_free + np.diag(rounding)
        narrowness, axes = eigh(within, correlation, check_finite=False)
        # Few rows bias the smallest eigenvalues down to the Marchenko-Pastur edge.
        narrowness /= (1 - math.sqrt(r / n_free)) ** 2
        cuts = _cuts(narrowness / share, measurable and not rows.has_spike.any())
        loadings = spread[:, None] * (correlation @ axes) * np.sqrt(share * cuts)
        return loadings @ loadings.T, r / (1 / cuts).sum()
    narrowness = np.square(residuals).sum(axis=0) / max(n_free, 1) + rounding
    cuts = _cuts(narrowness / share, measurable & ~rows.has_spike)
    variances = share * cuts * rows.variance
    return np.diag(variances) if structure.dense else variances, r / (1 / cuts).sum()


def _cuts(narrowness: Floats, allowed: Any) -> Floats:
    return np.where(allowed & (narrowness > _TIED_VALUES), np.minimum(SLACK * narrowness, 1), 1)
