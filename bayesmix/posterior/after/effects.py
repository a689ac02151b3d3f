"""How covariates change the odds of each cluster."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular

from bayesmix.data.frames import require_distinct
from bayesmix.data.table import Table
from bayesmix.posterior.after import outside
from bayesmix.posterior.after.estimates import About, cluster_index, symmetric
from bayesmix.posterior.after.evidence import Counts, Evidence, FirstStep
from bayesmix.posterior.after.logit import fit_logit
from bayesmix.support.arrays import Floats
from bayesmix.support.wording import joined

INTERCEPT = "intercept"
_MOST_LEVELS, _MOST_COEFFICIENTS = 100, 2000
_COLLINEAR = 1e-6
# The prior has this share where about one row is all that bounds a coefficient.
_NOTABLE_PRIOR = 0.08


def membership_effects(
    first: FirstStep, table: Table, counts: Counts, covariates: Any, probability: float
) -> pd.DataFrame:
    n_clusters = first.clusters.n_clusters
    if n_clusters == 1:
        raise ValueError("There is one cluster, so membership_effects has no odds to explain.")
    variables, rows, counts, notes = outside.match(
        covariates, table, counts, "covariates", outside.read
    )
    terms = list(map(_terms, variables))
    names = [name for each in terms for name in each]
    require_distinct([INTERCEPT, *names])
    if len(names) >= len(rows) or len(names) * (n_clusters - 1) > _MOST_COEFFICIENTS:
        raise ValueError(
            f"{len(names):,} covariates and levels are too many for {len(rows):,} rows in "
            f"{n_clusters} clusters. Use fewer, or merge rare levels."
        )
    values = np.array([column for each in terms for column in each.values()], dtype=float)
    _require_independent(names, values)
    centres, scales = np.transpose([_centre_and_scale(each, counts.weights) for each in values])
    evidence = Evidence.of(first, table, rows, counts)
    model = fit_logit(evidence, (values - centres[:, None]) / scales[:, None])

    to_units = np.diag([1, *1 / scales])
    to_units[0, 1:] = -centres / scales
    to_units = np.kron(np.eye(n_clusters - 1), to_units)
    variances = np.einsum("ij,ij->i", to_units @ model.covariance, to_units)
    found = symmetric(to_units @ model.coefficients.ravel(), variances, probability)
    terms_index = pd.Index([INTERCEPT, *names], name="covariate")
    index = _product(cluster_index(n_clusters, 1), terms_index)
    notes += _separations(index[model.prior_shares > _NOTABLE_PRIOR])
    title, quantity = "Who is in each cluster", "log odds against cluster 0"
    n_rows = round(counts.copies.sum())
    about = About(title, quantity, first.names, probability, n_rows, True, outside.announced(notes))
    return found.table(index, about)


def _product(outer: pd.Index, inner: pd.Index) -> pd.MultiIndex:
    """With levels in order of appearance, which keeps `.loc` free of sorting warnings."""
    codes = np.divmod(np.arange(len(outer) * len(inner)), len(inner))
    return pd.MultiIndex([outer, inner], codes, names=[outer.name, inner.name])


def _terms(variable: outside.Outside) -> dict[str, Any]:
    """The numbers, or an indicator of each level but the first."""
    name, values, levels = variable.name, variable.values, variable.levels
    if np.ptp(values) == 0:
        raise ValueError(f"The covariate {name!r} is the same in every row that is used. Drop it.")
    if levels is None:
        return {name: values}
    if len(levels) > min(_MOST_LEVELS, max(len(values) / 2, 2)):
        raise ValueError(
            f"The covariate {name!r} has {len(levels):,} levels in {len(values):,} rows, too many "
            "to estimate. Drop it, or merge its levels."
        )
    return {f"{name}={level}": values == code for code, level in enumerate(levels) if code}


def _require_independent(names: list[str], values: Floats) -> None:
    centred = values - values.mean(axis=1, keepdims=True)
    triangle: Any = np.linalg.qr((centred / np.linalg.norm(centred, axis=1, keepdims=True)).T, "r")
    for at in np.flatnonzero(np.abs(np.diag(triangle)) < _COLLINEAR)[:1]:
        slopes = solve_triangular(triangle[:at, :at], triangle[:at, at])
        others = joined(repr(names[j]) for j in np.flatnonzero(np.abs(slopes) > _COLLINEAR))
        raise ValueError(
            f"The covariates are collinear: {names[at]!r} follows from {others}, so their effects "
            "cannot be told apart. Drop one of them."
        )


def _centre_and_scale(values: Floats, weights: Floats) -> tuple[float, float]:
    """By quantiles: were an outlier to set the scale, the prior would flatten the effect."""
    order = values.argsort()
    ends = weights[order].cumsum()
    low, centre, high = values[order[ends.searchsorted(ends[-1] * np.array([0.16, 0.5, 0.84]))]]
    if high > low and len(np.unique(values)) > 2:
        return centre, (high - low) / 2
    return centre, np.median(np.abs(values - centre)[values != centre])


def _separations(unbounded: pd.Index) -> list[str]:
    clusters: dict[str, list[str]] = {}
    for cluster, name in unbounded:
        clusters.setdefault(name, []).append(str(cluster))
    named = joined(f"{name!r} in cluster {joined(each)}" for name, each in clusters.items())
    note = (
        f"The rows hardly bound the effect of {named}: a covariate separates the clusters, or a "
        "cluster has few rows. The size of these effects comes partly from a weak prior."
    )
    return [note] * bool(clusters)
