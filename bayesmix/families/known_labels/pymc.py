"""Known labels in a PyMC model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayesmix.data.table import Table
from bayesmix.families.base import pymc as base
from bayesmix.families.base.pymc import Hierarchy, Prior, RoleDistribution, Shape
from bayesmix.families.known_labels.spec import MISMATCH, KnownLabels
from bayesmix.support.arrays import Floats


class Declaration(base.Declaration[KnownLabels]):
    zero_allowed = ("classes",)

    def priors(self, table: Table, choices: dict[str, Any]) -> Hierarchy:
        n_classes, n_components = self.family.n_classes, self.layout.max_clusters
        if n_classes > n_components:
            raise ValueError(
                f"known_labels has {n_classes:,} classes, and each needs a component, but the "
                f"model may have only {n_components:,}."
            )
        return {"classes": Prior(Classes)}

    def log_densities(self, cells: Any, seen: Any, given: Mapping[str, Any]) -> Any:
        return MISMATCH * (seen[:, 0] & pt.neq(cells[:, 0], given["classes"][:, None])).astype(
            float
        )

    def requirement(self, role: str, value: Floats) -> str | None:
        if role == "classes" and set(value.tolist()) != set(range(self.family.n_classes)):
            return f"hold each code from 0 to {self.family.n_classes - 1}, and no other"
        return None


class Classes(RoleDistribution):
    """Independent uniform codes."""

    label = "UniformClass"

    def draw(self, rng: Any, shape: Shape) -> Any:
        return rng.integers(self.family.n_classes, size=shape).astype(float)

    def log_density(self, value: Any) -> Any:
        n = self.family.n_classes
        is_code = pt.eq(value, pt.clip(pt.round(value), 0, n - 1))
        return pt.where(is_code, -np.log(n), -np.inf).sum()

    def typical_value(self) -> Any:
        return np.arange(self.layout.max_clusters) % self.family.n_classes
