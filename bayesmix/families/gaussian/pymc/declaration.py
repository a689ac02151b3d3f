"""The Gaussians' default priors and checks. docs/models.md gives the formulas and their sources."""

import warnings
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from bayesmix.data.scales import Scales, measure
from bayesmix.data.table import Table
from bayesmix.families.base import pymc as base
from bayesmix.families.base.pymc import Gamma, Hierarchy, Prior
from bayesmix.families.gaussian.pymc import indirect, pooling, row_densities
from bayesmix.families.gaussian.pymc.between_share import default_between_share
from bayesmix.families.gaussian.pymc.blur import default_blur
from bayesmix.families.gaussian.pymc.distributions import CorrelatedNormal, Normal, Wishart
from bayesmix.families.gaussian.spec import Gaussian
from bayesmix.support.arrays import Floats

_HINTS = {
    "needs shrinkage=True": (
        "shrinkage_shape",
        "shrinkage_rate",
        "centre_mean",
        "centre_covariance",
    ),
    "needs tails='student'": pooling.student_tails(),
    "needs covariance='pooled'": pooling.pooled_precisions(np.ones(1)),
    "does not apply to pooled covariances": (
        "precision_shape",
        "precision_rate",
        "precision_floor",
        "precision_hypershape",
        "precision_hyperrate",
    ),
    "is an argument of sparse_mixture": ("tails", "blur"),
}
# Beyond this, 1 + distance / nu loses the distance's digits.
_MOST_DEGREES = 1e8


class Declaration(base.Declaration[Gaussian]):
    """A column rounded to a step h adds h^2 / 12 to its variance in every component."""

    any_sign = ("means", "mean_centre", "centre_mean")
    zero_allowed = ("precision_floor", "resolution", "blur")
    hints = {role: hint for hint, roles in _HINTS.items() for role in roles}  # noqa: RUF012

    @property
    def constants(self) -> tuple[str, ...]:
        return ("resolution", *["blur"] * self.family.blurred)

    @property
    def has_gradient(self) -> bool:
        return not self.family.indirect

    def priors(self, table: Table, choices: dict[str, Any]) -> Hierarchy:
        scales = measure(table)
        c0 = self._shape(choices.get("precision_shape"), 2.5)
        # With the published shape, a small table cannot pay for a rate in each of its clusters.
        is_firmer = self.layout.nested and not choices.pop("published")
        g0 = self._shape(choices.get("precision_hypershape"), 4.5 if is_firmer else 0.5)
        if self.layout.nested:
            hierarchy = _nested(table, scales, c0, g0, choices)
        else:
            hierarchy = self._precisions(scales, c0, g0) | _means(scales, choices)
        if self.family.is_student:
            hierarchy |= pooling.student_tails()
        if self.family.blurred:
            is_default = choices.get("blur") is True and choices.pop("blur")
            is_exact = isinstance(step := choices.get("resolution"), Real) and step == 0
            hierarchy["blur"] = default_blur(table, scales, not is_exact) if is_default else 0.0
        return hierarchy | {"resolution": self.family.resolution}

    def _precisions(self, scales: Scales, c0: float, g0: float) -> Hierarchy:
        """The roles behind a flat mixture's precisions, for its covariance structure."""
        if self.family.is_pooled:
            return pooling.pooled_precisions(scales.variance)
        squared_range, floor = scales.range**2, _floor(scales, c0)
        if self.family.structure.isotropic:
            # Ties in one column cannot collapse a variance that all columns share.
            squared_range, floor = squared_range.mean(), floor.min()
        return _wisharts(c0, g0, 100 * g0 / c0 / squared_range, floor)

    @property
    def _least_shape(self) -> float:
        return (len(self.family.columns) - 1) / 2 if self.family.structure.dense else 0

    def _shape(self, chosen: Any, excess: float) -> float:
        """A Wishart's shape. The default hyperrate follows one that a user has fixed."""
        is_number = isinstance(chosen, Real | np.ndarray) and not getattr(chosen, "ndim", 0)
        is_valid = is_number and self._least_shape < chosen < np.inf
        return float(chosen) if is_valid else excess + self._least_shape

    def log_densities(self, cells: Any, seen: Any, given: Mapping[str, Any]) -> Any:
        if self.family.indirect:
            return indirect.log_densities(self.family, cells, seen, given)
        structure, precisions = self.family.structure, given["precisions"]
        if structure.shared:
            precisions = precisions[None]
        elif structure.isotropic:
            precisions = precisions[:, None]
        parts = row_densities.dense if structure.dense else row_densities.diagonal
        residuals = (cells - given["means"][:, None]) * seen
        log_peaks, distances = parts(residuals, seen, precisions, given["resolution"])
        if self.family.blurred:
            distances += (precisions.diagonal(0, -2, -1) @ given["blur"] ** 2)[:, None]
        if self.family.is_student:
            return log_peaks + row_densities.student(distances, seen, given["degrees_of_freedom"])
        return log_peaks - 0.5 * distances

    def with_constants(self, given: Mapping[str, Floats]) -> Gaussian:
        return self.family.with_steps(given.get("resolution", self.family.resolution))

    def requirement(self, role: str, value: Floats) -> str | None:
        if role in ("precision_shape", "precision_hypershape") and value <= self._least_shape:
            return f"exceed (variables - 1) / 2 = {self._least_shape:g}"
        if role == "degrees_of_freedom" and value <= 2:
            return "exceed 2, for a component to have a covariance"
        if role == "degrees_of_freedom" and value > _MOST_DEGREES:
            return f"be at most {_MOST_DEGREES:g} (for no tails, use tails='gaussian')"
        if role == "degrees_rate" and value < 1 / _MOST_DEGREES:
            return f"be at least {1 / _MOST_DEGREES:g}"
        if role == "volumes" and np.ptp(value):
            return "be equal in all components, or left to the sweep"
        return None

    def review(self, cells: Floats, given: Mapping[str, Floats]) -> None:
        for column in np.flatnonzero(given["resolution"]).tolist():
            step, sample = given["resolution"][column], cells[:2000, column]
            gaps = np.diff(np.sort(sample[~np.isnan(sample)])) / step
            if len(gaps) and np.mean((gaps > 0.01) & (gaps < 0.9)) > 0.5:
                warnings.warn(
                    f"The model takes {self.family.columns.names[column]!r} as rounded to steps of "
                    f"{step:g}, but its data are finer. After pm.set_data, set `resolution` too "
                    "(0 for exact).",
                    stacklevel=5,
                )


def _means(scales: Scales, choices: dict[str, Any]) -> Hierarchy:
    hierarchy = {
        "means": Prior(Normal, centre="mean_centre", variance="mean_variance"),
        "mean_centre": scales.median,
        "mean_variance": scales.range**2,
    }
    if "shrinkage" not in choices:
        return hierarchy
    if choices["shrinkage"] is True:
        del choices["shrinkage"]
    return hierarchy | _shrunken_means(Normal, 0.5, scales.median, 100 * scales.range**2)


def _nested(
    table: Table, scales: Scales, c0: float, g0: float, choices: dict[str, Any]
) -> Hierarchy:
    least = (len(scales.variance) + 1) / 2
    if c0 <= least and choices.get("precision_hyperrate") is None:
        raise ValueError(
            f"precision_shape must exceed (variables + 1) / 2 = {least:g} for the shares of "
            "variance to exist. Raise it, or give precision_hyperrate too."
        )
    within = choices.pop("within_share")
    between = choices.pop("between_share") or default_between_share(table, scales)
    subcomponent_variance = (1 - within) * (1 - between) * scales.variance
    hyperrate = g0 / ((c0 - least) * subcomponent_variance)
    return {
        "mean_variance": within * (1 - between) * scales.variance,
        **_shrunken_means(CorrelatedNormal, 10, scales.midrange, _centre_covariance(table, scales)),
        **_wisharts(c0, g0, hyperrate, np.maximum(_floor(scales, c0), 1e-4 * scales.variance)),
    }


def _centre_covariance(table: Table, scales: Scales) -> Any:
    """Wide enough for a gross outlier's cluster to lie at the outlier.

    Held among the other clusters, its idle subcomponents would take their rows.
    """
    ends = np.array([np.nanmin(table.values, axis=0), np.nanmax(table.values, axis=0)])
    beyond = np.abs(ends - ends.clip(scales.lowest, scales.highest)).max(axis=0)
    return 10 * scales.covariance + np.diag(beyond**2)


def _shrunken_means(centres: Any, strength: float, mean: Any, covariance: Any) -> Hierarchy:
    return {
        "means": Prior(
            Normal, centre="mean_centre", variance="mean_variance", shrinkage="shrinkage"
        ),
        "shrinkage": Prior(Gamma, a="shrinkage_shape", rate="shrinkage_rate"),
        "shrinkage_shape": strength,
        "shrinkage_rate": strength,
        "mean_centre": Prior(centres, centre="centre_mean", variance="centre_covariance"),
        "centre_mean": mean,
        "centre_covariance": covariance,
    }


def _wisharts(c0: float, g0: float, hyperrate: Any, floor: Any) -> Hierarchy:
    return {
        "precisions": Prior(
            Wishart, c="precision_shape", rate="precision_rate", floor="precision_floor"
        ),
        "precision_shape": c0,
        "precision_floor": floor,
        "precision_rate": Prior(Wishart, c="precision_hypershape", rate="precision_hyperrate"),
        "precision_hypershape": g0,
        "precision_hyperrate": hyperrate,
    }


def _floor(scales: Scales, c0: float) -> Any:
    """Without a floor under the Wishart's rate, tied values make the posterior improper."""
    against_ties = np.where(scales.has_spike, 1e-4, 1e-14) * scales.range**2
    # Where rows come in copies, each row and its copies would otherwise become a cluster.
    return np.maximum(against_ties, 4 * c0 * scales.copy_scatter)
