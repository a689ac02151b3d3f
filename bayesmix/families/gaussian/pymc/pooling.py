"""The distributions and default priors of pooled covariances and of Student tails."""

from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayesmix.families.base.pymc import Gamma, Hierarchy, Prior, RoleDistribution, Shape
from bayesmix.families.gaussian.pymc.distributions import (
    Wishart,
    draw_wishart,
    half_log_determinant,
)
from bayesmix.support.arrays import Floats


def _wishart_shape(r: int, variation: Any) -> Any:
    return (r + 1 + 1 / variation) / 2


class _Reparametrised(RoleDistribution):
    """The next distribution in the class's bases, at parameters that `natural` derives."""

    def natural(self, **parameters: Any) -> tuple[Any, Any]:
        raise NotImplementedError

    def draw(self, rng: Any, shape: Shape, **parameters: Any) -> Any:
        return super().draw(rng, shape, *self.natural(**parameters))

    def log_density(self, value: Any, **parameters: Any) -> Any:
        return super().log_density(value, *self.natural(**parameters))

    def typical_value(self, **parameters: Any) -> Any:
        return super().typical_value(*self.natural(**parameters))


class PooledPrecisions(_Reparametrised, Wishart):  # type: ignore[misc]
    """Q_k ~ W(c, c v_k Psi), of mean (v_k Psi)^-1, with c = (r + 1 + 1 / shape variation) / 2."""

    can_be_observed = False

    def natural(self, **given: Any) -> tuple[Any, Any]:
        c = _wishart_shape(self.support_shape[-1], given["variations"][0])
        return c, c * given["volumes"][:, None, None] * given["covariance"]


class PooledCovariance(RoleDistribution):
    """Matrix F: Psi ~ W(g, g H), with H ~ W(g, g D) integrated out and D = diag(1 / h).

    Here g = (r + 1 + 1 / correlation variation) / 2. Unlike a Wishart, it allows a few strong
    common factors beside an otherwise diagonal matrix.
    """

    label = "MatrixF"

    def _terms(self, precisions: Any, variations: Any) -> tuple[Any, Any]:
        r = self.support_shape[-1]
        return _wishart_shape(r, variations[2]), np.eye(r) / precisions

    def draw(self, rng: Any, shape: Shape, **given: Any) -> Any:
        g, diagonal = self._terms(**given)
        return draw_wishart(rng, g, g * draw_wishart(rng, g, g * diagonal, shape), shape)

    def log_density(self, value: Any, **given: Any) -> Any:
        (g, diagonal), r = self._terms(**given), self.support_shape[-1]
        halves = np.arange(r) / 2
        density = (pt.gammaln(2 * g - halves) - 2 * pt.gammaln(g - halves)).sum()
        density -= r * (r - 1) / 4 * np.log(np.pi) + g * pt.log(given["precisions"]).sum()
        density += (2 * g - r - 1) * half_log_determinant(pt.linalg.cholesky(value))
        density -= 4 * g * half_log_determinant(pt.linalg.cholesky(value + diagonal))
        return pt.where(pt.isnan(density), -np.inf, density)

    def typical_value(self, **given: Any) -> Any:
        return self._terms(**given)[1]


class Volumes(_Reparametrised, Gamma):  # type: ignore[misc]
    """Gamma entries of mean 1, whose variance is the volume variation."""

    can_be_observed = False

    def natural(self, **given: Any) -> tuple[Any, Any]:
        return 1 / given["variations"][1], 1 / given["variations"][1]


class DegreesOfFreedom(Gamma):
    """2 + Gamma(a, rate), so that a component has a covariance."""

    def draw(self, rng: Any, shape: Shape, a: Any, rate: Any) -> Any:
        return np.maximum(2 + super().draw(rng, shape, a, rate), np.nextafter(2, 3))

    def log_density(self, value: Any, a: Any, rate: Any) -> Any:
        return super().log_density(value - 2, a, rate)

    def typical_value(self, a: Any, rate: Any) -> Any:
        return 2 + a / rate


def pooled_precisions(variances: Floats) -> Hierarchy:
    """A priori, the common shape counts for about 4 (r + 5) rows in each component's."""
    r = len(variances)
    return {
        "precisions": Prior(
            PooledPrecisions,
            covariance="pooled_covariance",
            volumes="volumes",
            variations="variations",
        ),
        "volumes": Prior(Volumes, variations="variations"),
        "pooled_covariance": Prior(
            PooledCovariance, precisions="pooled_precisions", variations="variations"
        ),
        "pooled_precisions": Prior(Gamma, a="pooled_precision_shape", rate="pooled_precision_rate"),
        # Nearly flat on the log scale, down to clusters 10,000 times tighter than the table.
        "pooled_precision_shape": 0.05,
        "pooled_precision_rate": 1e-8 * variances,
        "variations": Prior(Gamma, a="variation_shape", rate="variation_rate"),
        "variation_shape": (2.0, 1.0, 1.0),
        "variation_rate": (8.0 * (r + 5), 3.0, r),
    }


def student_tails() -> Hierarchy:
    return {
        "degrees_of_freedom": Prior(DegreesOfFreedom, a="degrees_shape", rate="degrees_rate"),
        "degrees_shape": 1.5,
        "degrees_rate": 0.03,
    }
