"""A regression in a PyMC model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters

from bayesmix.data.table import Table
from bayesmix.families.base import pymc as base
from bayesmix.families.base.pymc import Gamma, Hierarchy, Prior, RoleDistribution, Shape
from bayesmix.families.regression.spec import Regression


class Declaration(base.Declaration[Regression]):
    any_sign = ("coefficients", "coefficient_mean")
    zero_allowed = ("response_blur",)

    @property
    def constants(self) -> tuple[str, ...]:
        return ("response_blur",)

    def priors(self, table: Table, choices: dict[str, Any]) -> Hierarchy:
        return self.family.default_prior | {
            "coefficients": Prior(Lines, mean="coefficient_mean", sd="coefficient_sd"),
            "noise_precisions": Prior(Gamma, a="noise_shape", rate="noise_rate"),
            "noise_rate": Prior(Gamma, a="noise_hypershape", rate="noise_hyperrate"),
        }

    def log_densities(self, cells: Any, seen: Any, given: Mapping[str, Any]) -> Any:
        codes, own = self.family.term_codes[1:], cells[:, self.family.term_columns[1:]]
        terms = pt.where(codes > 0, pt.eq(own, codes), own)
        coefficients, precisions = given["coefficients"], given["noise_precisions"][:, None]
        residuals = cells[:, 0] - coefficients[:, :1] - coefficients[:, 1:] @ terms.T
        squares = residuals**2 + given["response_blur"] ** 2
        logs = (pt.log(precisions / (2 * np.pi)) - precisions * squares) / 2
        return pt.where(seen.all(axis=1), logs, 0)


class Lines(RoleDistribution):
    """Independent normal slopes, and in the intercept's place the height at the terms' centres."""

    label = "Lines"

    @property
    def _to_intercept(self) -> Any:
        """Times this, (height, slopes) become (intercept, slopes). Its determinant is 1."""
        matrix = np.eye(len(self.family.terms))
        matrix[1:, 0] = -self.family.centres[1:]
        return matrix

    def draw(self, rng: Any, shape: Shape, mean: Any, sd: Any) -> Any:
        return rng.normal(mean, sd, shape) @ self._to_intercept

    def log_density(self, value: Any, mean: Any, sd: Any) -> Any:
        lines = pt.set_subtensor(value[..., 0], self.family.heights(value))
        density = -(((lines - mean) / sd) ** 2 + np.log(2 * np.pi)) / 2 - pt.log(sd)
        return check_parameters(density.sum(), sd > 0, msg="sd > 0")

    def typical_value(self, mean: Any, sd: Any) -> Any:
        return mean @ self._to_intercept
