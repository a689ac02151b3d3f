"""Distributions of the weights, their concentration and the number of components."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from scipy.special import softmax

from bayesmix.families.base.pymc import RoleDistribution, Shape, log_dirichlet


class LogDirichlet(RoleDistribution):
    """x = log(w) with w ~ Dirichlet(g) over the first n entries of the last axis, -inf after.

    The density is that of the log-ratios, Gamma(n g) / Gamma(g)^n exp(g sum(x)): the Dirichlet's
    times the Jacobian prod(w). A dynamic mixture has g = concentration / n.
    """

    label = "LogDirichlet"

    def _terms(self, concentration: Any, n_components: Any) -> tuple[Any, Any]:
        n = self.support_shape[-1] if n_components is None else n_components
        return (concentration / n if self.layout.dynamic else concentration), n

    def draw(self, rng: Any, shape: Shape, concentration: Any, n_components: Any = None) -> Any:
        g, n = self._terms(concentration, n_components)
        return log_dirichlet(rng, g, shape, used=np.arange(shape[-1]) < n)

    def log_density(self, value: Any, concentration: Any, n_components: Any = None) -> Any:
        g, n = self._terms(concentration, n_components)
        used = pt.arange(self.support_shape[-1]) < n
        density = pt.gammaln(n * g) - n * pt.gammaln(g) + g * pt.where(used, value, 0).sum(axis=-1)
        on_simplex = pt.abs(pt.where(used, pt.exp(value), 0).sum(axis=-1) - 1) < 1e-8
        density = pt.where(on_simplex, density, -np.inf).sum()
        return check_parameters(density, concentration > 0, msg="concentration > 0")

    def typical_value(self, concentration: Any, n_components: Any = None) -> Any:
        n = pt.as_tensor(self._terms(concentration, n_components)[1]).astype("float64")
        return pt.where(pt.arange(self.support_shape[-1]) < n, -pt.log(n), -np.inf)


class Concentration(RoleDistribution):
    """Density proportional to x^(a-1) exp(-bx) (1 + x/d)^-c: Gamma if c = 0, and F if b = 0."""

    label = "GammaOrF"

    def draw(self, rng: Any, shape: Shape, prior: Any) -> Any:
        a, b, c, d = prior
        return rng.gamma(a, size=shape) / (rng.gamma(c - a, size=shape) / d if c else b)

    def log_density(self, value: Any, prior: Any) -> Any:
        a, b, c, d = (prior[term] for term in range(4))
        normaliser = pt.where(
            c > 0, pt.gammaln(c) - pt.gammaln(c - a) - a * pt.log(d), a * pt.log(b)
        )
        kernel = (a - 1) * pt.log(value) - b * value - c * pt.log1p(value / d)
        return pt.where(value > 0, kernel + normaliser - pt.gammaln(a), -np.inf)

    def typical_value(self, prior: Any) -> Any:
        a, b, c, d = (prior[term] for term in range(4))
        return a / pt.where(c > 0, (c - a) / d, b)


class ComponentCount(RoleDistribution):
    """A number from 1 to `max_clusters`, with probabilities proportional to exp(log_prior)."""

    label = "ComponentCount"

    def draw(self, rng: Any, shape: Shape, log_prior: Any) -> Any:
        return 1 + rng.choice(len(log_prior), shape, p=softmax(log_prior))

    def log_density(self, value: Any, log_prior: Any) -> Any:
        chosen = pt.eq(pt.arange(1, self.layout.max_clusters + 1), value)
        return pt.where(chosen, log_prior, -np.inf).max() - pt.log(pt.exp(log_prior).sum())

    def typical_value(self, log_prior: Any) -> Any:
        return 1 + pt.argmax(log_prior)
