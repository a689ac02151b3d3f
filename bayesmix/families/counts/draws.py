"""Poisson rates in the results."""

from typing import ClassVar

import numpy as np
from scipy.special import gammaln, xlogy

from bayesmix.families.base.draws import DiscreteDraws, Parameters
from bayesmix.support.arrays import Floats, Integers

# Above about 9e18 NumPy refuses to draw a Poisson count.
_LARGEST_RATE = 1e18


class CountDraws(DiscreteDraws):
    mean_name = "rate"
    priors: ClassVar = {
        "rates": "Gamma({count_shape}, {count_rate})",
        "count_rate": "Gamma({count_hypershape}, {count_hyperrate})",
    }

    def means(self, parameters: Parameters) -> Floats:
        return parameters["rates"]

    variances = means

    def densities(self, parameters: Parameters, column: int, grid: Floats) -> Floats:
        rates = parameters["rates"][..., column, None]
        return np.exp(xlogy(grid, rates) - rates - gammaln(grid + 1))

    def simulate(self, parameters: Parameters, sizes: Integers, rng: np.random.Generator) -> Floats:
        rates = np.minimum(parameters["rates"], _LARGEST_RATE)
        return rng.poisson(rates.repeat(sizes, axis=0)).astype(float)

    def impute(self, parameters: Parameters, rows: Floats, shares: Floats) -> Floats:
        return np.rint(super().impute(parameters, rows, shares))


DRAWS = CountDraws
