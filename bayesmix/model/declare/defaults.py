"""The default priors, scaled to the data. docs/models.md gives their formulas and sources."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import betaln

from bayesmix.data.scales import Scales, measure
from bayesmix.data.table import Table
from bayesmix.model.declare.component_priors import (
    CorrelatedNormal,
    Gamma,
    LevelProbabilities,
    Normal,
    Wishart,
)
from bayesmix.model.declare.hierarchy import Exponential, Hierarchy, prior
from bayesmix.model.declare.layout import Layout
from bayesmix.model.declare.likelihood import Mixture
from bayesmix.model.declare.shares import default_between_share
from bayesmix.model.declare.values import shaped_value
from bayesmix.model.declare.weight_priors import ComponentCount, Concentration, LogDirichlet

_CONCENTRATION = prior(Concentration, prior="concentration_prior")
_F_6_3 = (3.0, 0.0, 4.5, 0.5)


def likelihood(table: Table, layout: Layout) -> Hierarchy:
    """The rows' distribution, over the roles that this table's columns need."""
    roles = ["weights"]
    roles += ["subweights"] if layout.nested else []
    roles += ["means", "precisions", "resolution"] if layout.n_continuous else []
    roles += ["probabilities"] if layout.n_levels else []
    roles += ["rates"] if layout.n_counts else []
    roles += ["row_weights"] if table.weights is not None else []
    given = {
        "weights": Exponential("log_weights"),
        "subweights": Exponential("log_subweights"),
        "resolution": table.schema.resolution,
        "row_weights": table.weights,
    }
    return {"y": prior(Mixture, **{role: role for role in roles})} | {
        role: rule for role, rule in given.items() if role in roles
    }


def sparse_weights(table: Table, layout: Layout, learn_concentration: bool) -> Hierarchy:
    # For rows of one or two measurements a surplus component costs so little evidence that the
    # usual Gamma(10, 10 K) finds two or three clusters in a normal sample.
    n_measured = np.isfinite(table.values[:, : layout.n_continuous]).sum(axis=1)
    shape, rate = (1, 20) if np.average(n_measured <= 2, weights=table.weights) > 0.02 else (10, 10)
    # At the published 0.001, a mixture of mixtures opens extra clusters in skewed groups' tails.
    fixed = 1e-8 if layout.nested else 0.001
    return {
        "log_weights": prior(LogDirichlet, concentration="concentration"),
        "concentration": _CONCENTRATION if learn_concentration else fixed,
        "concentration_prior": (shape, rate * layout.max_clusters, 0, 1),
    }


def finite_weights(layout: Layout, learn_concentration: bool) -> Hierarchy:
    """K - 1 ~ BetaNegativeBinomial(1, 4, 3), whose mass at k is B(5, 3 + k) / B(4, 3)."""
    log_prior = betaln(5, 3 + np.arange(layout.max_clusters))
    return {
        "log_weights": prior(
            LogDirichlet, concentration="concentration", n_components="n_components"
        ),
        "n_components": prior(ComponentCount, log_prior="component_log_prior"),
        "component_log_prior": log_prior - np.logaddexp.reduce(log_prior),
        "concentration": _CONCENTRATION if learn_concentration else 1.0,
        "concentration_prior": _F_6_3,
    }


def flat_gaussians(
    table: Table, layout: Layout, shrinkage: bool, choices: Mapping[str, Any]
) -> Hierarchy:
    if not layout.n_continuous:
        return {}
    scales = measure(table)
    c0, g0 = _wishart_shapes(layout, choices)
    squared_range, floor = scales.range**2, _floor(scales, c0)
    if layout.structure.isotropic:
        # Ties in one column cannot collapse a variance that all columns share.
        floor = floor.min()
    scale = squared_range.mean() if layout.structure.isotropic else squared_range
    hyperrate = 100 * g0 / c0 / scale
    hierarchy = _precisions(c0, g0, hyperrate, floor) | {
        "means": prior(Normal, centre="mean_centre", variance="mean_variance"),
        "mean_centre": scales.median,
        "mean_variance": squared_range,
    }
    if shrinkage:
        hierarchy |= _shrunken_means(Normal, 0.5, scales.median, 100 * squared_range)
    return hierarchy


def nested_gaussians(
    table: Table, layout: Layout, between: float | None, within: float, choices: Mapping[str, Any]
) -> Hierarchy:
    scales, r = measure(table), layout.n_continuous
    c0, g0 = _wishart_shapes(layout, choices)
    if c0 <= (r + 1) / 2 and choices.get("precision_hyperrate") is None:
        raise ValueError(
            f"precision_shape must exceed (variables + 1) / 2 = {(r + 1) / 2:g} for the shares of "
            "variance to exist. Raise it, or give precision_hyperrate too."
        )
    if between is None:
        between = default_between_share(table, scales)
    subcomponent_variance = (1 - within) * (1 - between) * scales.variance
    hyperrate = g0 / ((c0 - (r + 1) / 2) * subcomponent_variance)
    return {
        "log_subweights": prior(LogDirichlet, concentration="subconcentration"),
        "subconcentration": np.ceil(r * (r + 3) / 4 + 1) + 2,
        "mean_variance": within * (1 - between) * scales.variance,
        **_shrunken_means(CorrelatedNormal, 10, scales.midrange, _centre_covariance(table, scales)),
        **_precisions(c0, g0, hyperrate, np.maximum(_floor(scales, c0), 1e-4 * scales.variance)),
    }


def discrete_columns(table: Table, layout: Layout) -> Hierarchy:
    hierarchy: Hierarchy = {}
    if layout.n_levels:
        hierarchy["probabilities"] = prior(
            LevelProbabilities, concentration="category_concentration"
        )
        hierarchy["category_concentration"] = 1.0
    if layout.n_counts:
        counts = np.ma.masked_invalid(table.values[:, -layout.n_counts :])
        mean = np.ma.filled(np.ma.average(counts, axis=0, weights=table.weights), 0)
        hierarchy |= {
            "rates": prior(Gamma, a="count_shape", rate="count_rate"),
            "count_shape": 0.1,
            "count_rate": prior(Gamma, a="count_hypershape", rate="count_hyperrate"),
            "count_hypershape": 0.5,
            "count_hyperrate": 5 * np.where(mean > 0, mean, 1),
        }
    return hierarchy


def _centre_covariance(table: Table, scales: Scales) -> Any:
    """Wide enough for a gross outlier's cluster to lie at the outlier.

    Held among the other clusters, its idle subcomponents would take their rows.
    """
    ends = np.array([np.nanmin(table.values, axis=0), np.nanmax(table.values, axis=0)])
    beyond = np.abs(ends - ends.clip(scales.lowest, scales.highest)).max(axis=0)
    return 10 * scales.covariance + np.diag(beyond**2)


def _shrunken_means(centres: Any, strength: float, mean: Any, covariance: Any) -> Hierarchy:
    return {
        "means": prior(
            Normal, centre="mean_centre", variance="mean_variance", shrinkage="shrinkage"
        ),
        "shrinkage": prior(Gamma, a="shrinkage_shape", rate="shrinkage_rate"),
        "shrinkage_shape": strength,
        "shrinkage_rate": strength,
        "mean_centre": prior(centres, centre="centre_mean", variance="centre_covariance"),
        "centre_mean": mean,
        "centre_covariance": covariance,
    }


def _precisions(c0: float, g0: float, hyperrate: Any, floor: Any) -> Hierarchy:
    return {
        "precisions": prior(
            Wishart, c="precision_shape", rate="precision_rate", floor="precision_floor"
        ),
        "precision_shape": c0,
        "precision_floor": floor,
        "precision_rate": prior(Wishart, c="precision_hypershape", rate="precision_hyperrate"),
        "precision_hypershape": g0,
        "precision_hyperrate": hyperrate,
    }


def _wishart_shapes(layout: Layout, choices: Mapping[str, Any]) -> tuple[float, float]:
    """c0 and g0. The default hyperrate follows them where a user has fixed them."""
    offset = (layout.n_continuous - 1) / 2 if layout.structure.dense else 0

    def chosen(role: str, default: float) -> float:
        value = choices.get(role)
        is_number = isinstance(value, Real | np.ndarray)
        return float(shaped_value(role, value, layout)) if is_number else default + offset

    return chosen("precision_shape", 2.5), chosen("precision_hypershape", 0.5)


def _floor(scales: Scales, c0: float) -> Any:
    """Without a floor under the Wishart's rate, tied values make the posterior improper."""
    against_ties = np.where(scales.has_spike, 1e-4, 1e-14) * scales.range**2
    # Where rows come in copies, each row and its copies would otherwise become a cluster.
    return np.maximum(against_ties, 4 * c0 * scales.copy_scatter)
