"""Poisson columns in a PyMC model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayesmix.data.table import Table
from bayesmix.families.base import pymc as base
from bayesmix.families.base.pymc import Gamma, Hierarchy, Prior
from bayesmix.families.counts.spec import Counts


class Declaration(base.Declaration[Counts]):
    def priors(self, table: Table, choices: dict[str, Any]) -> Hierarchy:
        counts = np.ma.masked_invalid(table.values[:, self.family.columns.span])
        mean = np.ma.filled(np.ma.average(counts, axis=0, weights=table.weights), 0)
        return {
            "rates": Prior(Gamma, a="count_shape", rate="count_rate"),
            "count_shape": 0.1,
            "count_rate": Prior(Gamma, a="count_hypershape", rate="count_hyperrate"),
            "count_hypershape": 0.5,
            "count_hyperrate": 5 * np.where(mean > 0, mean, 1),
        }

    def log_densities(self, cells: Any, seen: Any, given: Mapping[str, Any]) -> Any:
        rates = given["rates"][:, None]
        return pt.where(seen, cells * pt.log(rates) - rates - pt.gammaln(cells + 1), 0).sum(axis=-1)
