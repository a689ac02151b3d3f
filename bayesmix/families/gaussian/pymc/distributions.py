"""Distributions of the Gaussians' means and precisions, and of their hyperparameters."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters

from bayesmix.families.base.pymc import RoleDistribution, Shape, gamma_log_density
from bayesmix.families.gaussian.draws.matrices import matrix_root
from bayesmix.support.arrays import Floats

LOG_TWO_PI = np.log(2 * np.pi)


def half_log_determinant(cholesky_factors: Any) -> Any:
    return pt.log(pt.diagonal(cholesky_factors, axis1=-2, axis2=-1)).sum(axis=-1)


class Normal(RoleDistribution):
    """Vectors from N(centre, diag(shrinkage * variance)); a cluster's members share its centre."""

    label = "Normal"

    def _moments(self, centre: Any, variance: Any, shrinkage: Any = None) -> tuple[Any, Any]:
        variance = variance if shrinkage is None else variance * shrinkage
        if self.layout.nested:
            return centre[..., None, :], variance[..., None, :]
        return centre, variance

    def draw(self, rng: Any, shape: Shape, **parameters: Any) -> Any:
        centre, variance = self._moments(**parameters)
        return rng.normal(centre, np.sqrt(variance), size=shape)

    def log_density(self, value: Any, **parameters: Any) -> Any:
        centre, variance = self._moments(**parameters)
        density = -0.5 * (LOG_TWO_PI + pt.log(variance) + (value - centre) ** 2 / variance)
        return check_parameters(density.sum(), variance > 0, msg="variance > 0")

    def typical_value(self, **parameters: Any) -> Any:
        # At the centre itself, a first NUTS step would drive a user's variance toward zero.
        centre, variance = self._moments(**parameters)
        return centre + pt.sqrt(variance)


class CorrelatedNormal(RoleDistribution):
    """Vectors from N(centre, variance), where the variance is a matrix."""

    label = "MvNormal"

    def draw(self, rng: Any, shape: Shape, centre: Any, variance: Any) -> Any:
        return centre + rng.normal(size=shape) @ np.linalg.cholesky(variance).T

    def log_density(self, value: Any, centre: Any, variance: Any) -> Any:
        factor = pt.linalg.cholesky(variance)
        whitened = pt.linalg.solve_triangular(factor, (value - centre).T, lower=True)
        n_vectors = self.support_shape[0]
        return -0.5 * (LOG_TWO_PI + whitened**2).sum() - n_vectors * half_log_determinant(factor)

    def typical_value(self, centre: Any, variance: Any) -> Any:
        return centre


class Wishart(RoleDistribution):
    """Matrices X ~ W(c, C) with C = rate + diag(floor), for any real c > (r - 1) / 2.

    The density is det(C)^c / Gamma_r(c) det(X)^(c - (r+1)/2) exp(-tr(C X)). Diagonal and
    spherical matrices have independent Gamma(c, C) entries.
    """

    label = "Wishart"

    def _full_rate(self, rate: Any, floor: Any) -> Any:
        if floor is None:
            return rate
        if self.family.structure.dense:
            floor = floor * np.eye(self.support_shape[-1])
        # A cluster's subcomponents share its rate.
        return (rate + floor)[:, None] if self.layout.nested else rate + floor

    def draw(self, rng: Any, shape: Shape, c: Any, rate: Any, floor: Any = None) -> Any:
        rate = self._full_rate(rate, floor)
        if self.family.structure.dense:
            return draw_wishart(rng, c, rate, shape)
        return rng.gamma(c, size=shape) / rate

    def log_density(self, value: Any, c: Any, rate: Any, floor: Any = None) -> Any:
        rate = self._full_rate(rate, floor)
        if not self.family.structure.dense:
            return gamma_log_density(value, c, rate)
        r = self.support_shape[-1]
        log_gamma = r * (r - 1) / 4 * np.log(np.pi) + pt.gammaln(c - np.arange(r) / 2).sum()
        density = (
            2 * c * half_log_determinant(pt.linalg.cholesky(rate))
            + (2 * c - r - 1) * half_log_determinant(pt.linalg.cholesky(value))
            - (rate * value).sum(axis=(-2, -1))
            - log_gamma
        ).sum()
        density = pt.where(pt.isnan(density), -np.inf, density)
        return check_parameters(density, c > (r - 1) / 2, msg="shape > (variables - 1) / 2")

    def typical_value(self, c: Any, rate: Any, floor: Any = None) -> Any:
        rate = self._full_rate(rate, floor)
        if not self.family.structure.dense:
            return c / rate
        # The rate's diagonal is enough for a start, and needs no factorisation.
        diagonal = pt.diagonal(rate, axis1=-2, axis2=-1)
        return c / diagonal[..., None] * np.eye(self.support_shape[-1])


def draw_wishart(rng: np.random.Generator, c: float, rate: Floats, shape: Shape) -> Floats:
    """Draws of W(c, rate) by Bartlett's decomposition, for any real c > (r - 1) / 2."""
    diagonal = np.arange(shape[-1])
    bartlett = np.tril(rng.normal(scale=np.sqrt(0.5), size=shape), -1)
    bartlett[..., diagonal, diagonal] = np.sqrt(rng.gamma(c - diagonal / 2, size=shape[:-1]))
    root = matrix_root(rate, inverse=True) @ bartlett
    return root @ root.swapaxes(-1, -2)
