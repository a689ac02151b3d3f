"""Counts in the results."""

from typing import ClassVar

import numpy as np
from scipy.special import betaln, gammaln, xlogy

from bayesmix.families.base.draws import Clusters, DiscreteDraws, Parameters, pooling_forms
from bayesmix.families.base.spec import Dims
from bayesmix.families.counts.spec import size_of
from bayesmix.support.arrays import Floats, Integers

# Above about 9e18 NumPy refuses to draw a Poisson count.
_LARGEST_RATE = 1e18


class CountDraws(DiscreteDraws):
    mean_name = "rate"
    priors: ClassVar = {
        "rates": "Gamma({count_shape}, {count_rate})",
        "count_rate": "Gamma({count_hypershape}, {count_hyperrate})",
        "rates, pooled": "beta prime with mean {common_rates}, worth exp({count_pooling}) - 1 rows",
        "common_rates": "Gamma({count_hypershape}, {count_hyperrate})",
        "dispersions": "Gamma({dispersion_shape}, {dispersion_rate})",
    } | pooling_forms("count_pooling")

    @property
    def description(self) -> str:
        return f"independent and {'negative binomial' if self.family.overdispersed else 'Poisson'}"

    def means(self, parameters: Parameters) -> Floats:
        return parameters["rates"]

    def variances(self, parameters: Parameters) -> Floats:
        rates = parameters["rates"]
        if not self.family.overdispersed:
            return rates
        return rates + np.square(rates) / size_of(parameters["dispersions"])

    def densities(self, parameters: Parameters, column: int, grid: Floats) -> Floats:
        rates = parameters["rates"][..., column, None]
        if not self.family.overdispersed:
            return np.exp(xlogy(grid, rates) - rates - gammaln(grid + 1))
        r = size_of(parameters["dispersions"][..., column, None])
        logs = xlogy(grid, rates / (rates + r)) - r * np.log1p(rates / r)
        return np.exp(logs - betaln(r, grid + 1)) / (grid + r)

    def simulate(self, parameters: Parameters, sizes: Integers, rng: np.random.Generator) -> Floats:
        rates = parameters["rates"].repeat(sizes, axis=0)
        if self.family.overdispersed:
            r = size_of(parameters["dispersions"]).repeat(sizes, axis=0)
            rates = rates * rng.gamma(r) / r
        return rng.poisson(np.minimum(rates, _LARGEST_RATE)).astype(float)

    def centres(self, parameters: Parameters) -> Floats:
        if not self.family.overdispersed:
            return super().centres(parameters)
        r = size_of(parameters["dispersions"])
        return 2 * np.sqrt(r) * np.arcsinh(np.sqrt(parameters["rates"] / r))

    def further_summaries(self, clusters: Clusters) -> dict[str, Floats]:
        if not self.family.overdispersed:
            return {}
        return {"spread": np.sqrt(self.cluster_variances(clusters))}

    def exported(self, clusters: Clusters) -> dict[str, tuple[Dims, Floats]]:
        """The dispersions belong to no one cluster."""
        return {"rates": (("count_feature",), self.cluster_means(clusters))}

    def impute(self, parameters: Parameters, rows: Floats, shares: Floats) -> Floats:
        return np.rint(super().impute(parameters, rows, shares))


DRAWS = CountDraws
