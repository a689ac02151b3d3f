"""Categorical columns in a PyMC model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters

from bayesmix.data.table import Table
from bayesmix.families.base import pymc as base
from bayesmix.families.base.pymc import Hierarchy, Prior, RoleDistribution, Shape, log_dirichlet
from bayesmix.families.categorical.spec import Categorical
from bayesmix.support.arrays import Floats


class Declaration(base.Declaration[Categorical]):
    def priors(self, table: Table, choices: dict[str, Any]) -> Hierarchy:
        return {
            "probabilities": Prior(LevelProbabilities, concentration="category_concentration"),
            "category_concentration": 1.0,
        }

    def log_densities(self, cells: Any, seen: Any, given: Mapping[str, Any]) -> Any:
        levels = cells.astype("int64") + np.array([at.start for at in self.family.level_slices])
        return pt.where(seen, pt.log(given["probabilities"])[:, levels], 0).sum(axis=-1)

    def requirement(self, role: str, value: Floats) -> str | None:
        totals = (value[:, at].sum(axis=1) for at in self.family.level_slices)
        if role == "probabilities" and not all(np.allclose(total, 1) for total in totals):
            return "sum to one over each column's levels"
        return None


class LevelProbabilities(RoleDistribution):
    """Per component, one Dirichlet(concentration) for each column, side by side."""

    label = "Dirichlet"

    def draw(self, rng: Any, shape: Shape, concentration: Any) -> Any:
        logs = [log_dirichlet(rng, concentration, (*shape[:-1], n)) for n in self.family.n_levels]
        return np.maximum(np.exp(np.concatenate(logs, axis=-1)), np.finfo(float).tiny)

    def log_density(self, value: Any, concentration: Any) -> Any:
        n = np.array(self.family.n_levels)
        normaliser = (pt.gammaln(n * concentration) - n * pt.gammaln(concentration)).sum()
        density = self.layout.max_clusters * normaliser + (concentration - 1) * pt.log(value).sum()
        totals = value @ np.repeat(np.eye(len(n)), n, axis=0)
        density = pt.where((value > 0).all() & (pt.abs(totals - 1) < 1e-8).all(), density, -np.inf)
        return check_parameters(density, concentration > 0, msg="concentration > 0")

    def typical_value(self, concentration: Any) -> Any:
        n = np.array(self.family.n_levels)
        return np.repeat(1 / n, n)
