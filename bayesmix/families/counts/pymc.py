"""Count columns in a PyMC model."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters

from bayesmix.data.table import Table
from bayesmix.families.base import pymc as base
from bayesmix.families.base.pymc import Gamma, Hierarchy, Prior, RoleDistribution, Shape
from bayesmix.families.counts.spec import Counts, size_of

_OF_DISPERSION = {
    "dispersions": Prior(Gamma, a="dispersion_shape", rate="dispersion_rate"),
    "dispersion_shape": 0.4,
    "dispersion_rate": 0.2,
}


class Declaration(base.Declaration[Counts]):
    zero_allowed = ("dispersions",)
    hints: ClassVar = dict.fromkeys(
        ("common_rates", *_OF_DISPERSION, *base.pooling_priors("count_pooling")),
        "needs overdispersed=True",
    ) | dict.fromkeys(("count_shape", "count_rate"), "needs overdispersed=False")

    def priors(self, table: Table, choices: dict[str, Any]) -> Hierarchy:
        counts = np.ma.masked_invalid(table.values[:, self.family.columns.span])
        mean = np.ma.filled(np.ma.average(counts, axis=0, weights=table.weights), 0)
        mean = np.where(mean > 0, mean, 1)
        hyperprior = Prior(Gamma, a="count_hypershape", rate="count_hyperrate")
        if not self.family.overdispersed:
            return {
                "rates": Prior(Gamma, a="count_shape", rate="count_rate"),
                "count_shape": 0.1,
                "count_rate": hyperprior,
                "count_hypershape": 0.5,
                "count_hyperrate": 5 * mean,
            }
        rates = Prior(
            PooledRates, common="common_rates", pooling="count_pooling", dispersions="dispersions"
        )
        common = {"common_rates": hyperprior, "count_hypershape": 1.0, "count_hyperrate": 1 / mean}
        return {"rates": rates} | common | _OF_DISPERSION | base.pooling_priors("count_pooling")

    def log_densities(self, cells: Any, seen: Any, given: Mapping[str, Any]) -> Any:
        rates = given["rates"][:, None]
        if self.family.overdispersed:
            r = size_of(given["dispersions"])
            logs = cells * (pt.log(rates) - pt.log(rates + r)) - r * pt.log1p(rates / r)
            logs += pt.gammaln(cells + r) - pt.gammaln(r)
        else:
            logs = cells * pt.log(rates) - rates
        return pt.where(seen, logs - pt.gammaln(cells + 1), 0).sum(axis=-1)


class PooledRates(RoleDistribution):
    """rate / (rate + r) ~ Beta(a m, a r + 1), as in `counts.overdispersed`."""

    label = "BetaPrime"
    can_be_observed = False

    def draw(self, rng: Any, shape: Shape, common: Any, pooling: Any, dispersions: Any) -> Any:
        rows, r = base.prior_rows(pooling), size_of(dispersions)
        odds = rng.gamma(rows * common, size=shape) / rng.gamma(rows * r + 1, size=shape)
        return np.maximum(r * odds, np.finfo(float).tiny)

    def log_density(self, value: Any, common: Any, pooling: Any, dispersions: Any) -> Any:
        rows, r = base.prior_rows(pooling, pt), size_of(dispersions)
        a, b = rows * common, rows * r + 1
        density = a * pt.log(value / r) - (a + b) * pt.log1p(value / r) - pt.log(value)
        density = pt.where(value > 0, density + _log_rising(b, a) - pt.gammaln(a), -np.inf).sum()
        return check_parameters(density, a > 0, b > 1, msg="common rates > 0, pooling > 0")

    def typical_value(self, common: Any, pooling: Any, dispersions: Any) -> Any:
        return common


def _log_rising(x: Any, n: Any) -> Any:
    """log Gamma(x + n) - log Gamma(x). An idle column near Poisson has x up to 1e15."""
    stirling = (x - 0.5) * pt.log1p(n / x) + n * (pt.log(x + n) - 1) - n / (12 * x * (x + n))
    return pt.where(x > 1e4, stirling, pt.gammaln(x + n) - pt.gammaln(x))
