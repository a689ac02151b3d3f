"""Categorical columns in a PyMC model."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters

from bayesmix.data.table import Table
from bayesmix.families.base import pymc as base
from bayesmix.families.base.pymc import Hierarchy, Prior, RoleDistribution, Shape, log_dirichlet
from bayesmix.families.categorical.spec import Categorical
from bayesmix.support.arrays import Floats


class Declaration(base.Declaration[Categorical]):
    hints: ClassVar = dict.fromkeys(
        ("common_probabilities", *base.pooling_priors("category_pooling")),
        "needs pooled_categories=True",
    )

    def priors(self, table: Table, choices: dict[str, Any]) -> Hierarchy:
        flat = Prior(LevelProbabilities, concentration="category_concentration")
        if not self.family.pooled_categories:
            return {"probabilities": flat, "category_concentration": 1.0}
        parents = {"common": "common_probabilities", "pooling": "category_pooling"}
        return {
            "probabilities": Prior(PooledProbabilities, **parents),
            "common_probabilities": flat,
            "category_concentration": 1.0,
        } | base.pooling_priors("category_pooling")

    def log_densities(self, cells: Any, seen: Any, given: Mapping[str, Any]) -> Any:
        levels = cells.astype("int64") + np.array([at.start for at in self.family.level_slices])
        return pt.where(seen, pt.log(given["probabilities"])[:, levels], 0).sum(axis=-1)

    def requirement(self, role: str, value: Floats) -> str | None:
        totals = (value[..., at].sum(axis=-1) for at in self.family.level_slices)
        is_ours = role in ("probabilities", "common_probabilities")
        if is_ours and not all(np.allclose(total, 1) for total in totals):
            return "sum to one over each column's levels"
        return None


class _Dirichlets(RoleDistribution):
    """One for each column, side by side. `alphas` gives their parameters, over the levels."""

    label = "Dirichlet"

    def alphas(self, library: Any, **parents: Any) -> Any:
        raise NotImplementedError

    def draw(self, rng: Any, shape: Shape, **parents: Any) -> Any:
        alphas = np.broadcast_to(self.alphas(np, **parents), shape)
        columns = (alphas[..., at] for at in self.family.level_slices)
        logs = [log_dirichlet(rng, each, each.shape) for each in columns]
        return np.maximum(np.exp(np.concatenate(logs, axis=-1)), np.finfo(float).tiny)

    def log_density(self, value: Any, **parents: Any) -> Any:
        n, alphas = self.family.n_levels, self.alphas(pt, **parents)
        by_column = np.repeat(np.eye(len(n)), n, axis=0)
        normaliser = pt.gammaln(alphas @ by_column).sum() - pt.gammaln(alphas).sum()
        density = np.prod(self.support_shape[:-1]) * normaliser
        density += ((alphas - 1) * pt.log(value)).sum()
        is_valid = (value > 0).all() & (pt.abs(value @ by_column - 1) < 1e-8).all()
        return check_parameters(
            pt.where(is_valid, density, -np.inf), alphas > 0, msg="concentration > 0"
        )

    def typical_value(self, **parents: Any) -> Any:
        n = np.array(self.family.n_levels)
        return np.repeat(1 / n, n)


class LevelProbabilities(_Dirichlets):
    def alphas(self, library: Any, **parents: Any) -> Any:
        return parents["concentration"] * np.ones(sum(self.family.n_levels))


class PooledProbabilities(_Dirichlets):
    """About the common probabilities, and the closer the larger a column's pooling."""

    can_be_observed = False

    def alphas(self, library: Any, **parents: Any) -> Any:
        n = self.family.n_levels
        rows = base.prior_rows(parents["pooling"], library)
        return rows[..., np.repeat(np.arange(len(n)), n)] * parents["common"]
